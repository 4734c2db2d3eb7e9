"""The hidden order of the cases, and public names that tell nothing.

Both come from a hash of the shuffle seed and the hidden ids. So they do not depend on the order of
the label sheet or on a library's version, and a guessed seed is of no use without those ids.
"""

import hashlib
import secrets
from collections.abc import Sequence

import numpy as np

from rarescore.arrays import Bools, Ints
from rarescore.inputs.order import LEVEL, imbalance, order_faults


def _digest(seed: int, text: str) -> str:
    return hashlib.sha256(f"{seed}:{text}".encode(errors="surrogatepass")).hexdigest()


def shuffled(ids: Sequence[str], seed: int) -> Ints:
    """The rows in their hidden order."""
    return np.argsort([_digest(seed, name) for name in ids], kind="stable")


def fresh_seed(ids: Sequence[str], positives: Sequence[Bools], frames: int) -> int:
    """A random seed whose order does not, by bad luck, look unshuffled."""
    stack, position = np.divmod(np.arange(len(ids)), frames)
    while True:
        seed = secrets.randbits(63)  # the largest integer of TOML
        if all(
            imbalance(labels, stack) >= LEVEL and not order_faults(labels, position)
            for labels in np.array(positives)[:, shuffled(ids, seed)]
        ):
            return seed


def public_names(word: str, count: int, ids: Sequence[str], seed: int, frames: int) -> list[str]:
    """Numbered names that share a tag, so that one packing cannot pass for another."""
    tag = _digest(seed, "\n".join([f"tag {frames}", *sorted(ids)]))[:6]
    width = max(3, len(str(count)))
    return [f"{word}_{tag}_{number:0{width}}" for number in range(1, count + 1)]
