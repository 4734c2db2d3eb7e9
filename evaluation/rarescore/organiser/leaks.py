"""What names, order and copies of images give away, and the shuffle that hides the first two.

The hidden order and the public names come from a hash of the shuffle seed and the hidden ids. So
they do not depend on the order of the label sheet or on a library's version, and a guessed seed is
of no use without those ids.
"""

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarescore.arrays import Bools, Ints
from rarescore.display import counted, first_few
from rarescore.files.columns import Column, name_key
from rarescore.inputs.classes import CLASS_WORDS
from rarescore.inputs.order import LEVEL, imbalance, order_faults
from rarescore.organiser.findings import Finding
from rarescore.spelling import value_key

_MOST_COPIES = 20


class LabelledCase(NamedTuple):
    """A case's id, and all that the labels say of it."""

    id: str
    label: Hashable


def digest_of(pixels: NDArray[Any]) -> bytes:
    """What identical images share."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).digest()


def about_copies(images: Iterable[tuple[bytes, LabelledCase]]) -> Iterator[Finding]:
    """The findings on identical images, from the digest of each case's pixels."""
    cases_of: dict[bytes, list[LabelledCase]] = defaultdict(list)
    for digest, case in images:
        cases_of[digest].append(case)
    copies = [cases for cases in cases_of.values() if len(cases) > 1]
    clashing = [cases for cases in copies if len({case.label for case in cases}) > 1]
    agreeing = [cases for cases in copies if len({case.label for case in cases}) == 1]
    if clashing:
        fault = f"Identical images have different labels: {_listed(clashing)}."
        yield Finding("copies", "error", fault, "Keep one of each, under its right label.")
    if agreeing:
        fault = f"Identical images count more than once: {_listed(agreeing)}."
        yield Finding("copies", "warning", fault, "Keep one of each.")


def _listed(copies: Sequence[Sequence[LabelledCase]]) -> str:
    groups = sorted(first_few(sorted(case.id for case in cases), 20) for cases in copies)
    further = len(groups[_MOST_COPIES:])
    return "; ".join(groups[:_MOST_COPIES]) + (f"; and {further:,} more" if further else "")


def about_order(positive: Bools, position: Ints, where: str, remedy: str) -> Finding | None:
    """A finding if the positives, in the order that participants meet them, are not shuffled."""
    if not (faults := order_faults(positive, position)):
        return None
    fault = f"{where}, the positives {' and '.join(faults)}, so position gives labels away."
    return Finding("order", "error", fault, remedy)


def about_names(
    names: Sequence[str], classes: Sequence[str], patients: Column | None, remedy: str
) -> Iterator[Finding]:
    """Public names that spell a usual class, one of `classes`, or their case's patient."""
    words = {word for word in CLASS_WORDS if word.isalpha() and len(word) > 2}
    words |= set(map(name_key, classes))
    spelled = {
        name: frozenset(re.findall(r"[^\W\d_]{3,}", value_key(name))) & words for name in set(names)
    }
    telling = sorted(name for name, found in spelled.items() if found)
    # A word in every name, such as the challenge's own, tells nothing.
    if len(set(spelled.values())) > 1:
        fault = f"A class is spelled out in {counted(len(telling), 'public name')}"
        yield Finding("names", "error", f"{fault}: {first_few(telling, 3)}.", remedy)
    if patients is not None and names:
        pairs = zip(names, patients.text(), strict=True)
        telling = [n for n, patient in pairs if _words(patient) in _words(n) and patient != n]
        if 2 * len(telling) > len(names):
            fault = (
                f"The patient's id is part of the public names, such as {first_few(telling[:1])}."
            )
            yield Finding("names", "error", fault, remedy)


def _words(text: str) -> str:
    """Text in which `in` finds whole words alone, so that patient 1 is not in stack_001."""
    return "_" + re.sub(r"[\W_]+", "_", value_key(text)) + "_"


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
