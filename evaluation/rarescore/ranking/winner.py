"""Who won, and the ranks that each submission could have, counted from the table of pairs.

"Is the first better than all the others?" is one question. A wrong yes needs a wrong rejection
against the true best, so the first's own tests need no adjustment (an intersection-union test).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rarescore.files.output import Document
from rarescore.ranking.pairs import Obstacle, Pair, PairedOutcome
from rarescore.ranking.stability import RankRange


@dataclass(frozen=True)
class Winner(PairedOutcome):
    """The verdict on the first submission of the leaderboard."""

    name: str
    """Of several that share first place, the one with the best tested value."""
    clear: bool
    """Whether it beats every other submission."""
    p_value: float | None
    """The largest `p_adjusted` of its pairs. A `reason` says why there is none, or no win."""
    contenders: tuple[str, ...]
    """The submissions that no other beats, in the order of the leaderboard."""

    def to_dict(self) -> Document:
        """The key `winner` of `compare --json`."""
        return {
            "name": self.name,
            "clear": self.clear,
            "p_value": self.p_value,
            "contenders": list(self.contenders),
            "reason": self.reason,
        }


def settle_first(first: str, pairs: Sequence[Pair]) -> tuple[Pair, ...]:
    """The final table. If each of the first's tests rejects in its favour, none is adjusted."""
    unadjusted = [pair.unadjusted() if first in pair.names else pair for pair in pairs]
    wins_all = all(pair.better == first for pair in unadjusted if first in pair.names)
    return tuple(unadjusted if wins_all else pairs)


def rank_confidence(names: Sequence[str], pairs: Sequence[Pair]) -> tuple[RankRange, ...]:
    """Each submission ranks below all that beat it, and above all that it beats."""
    wins, losses = Counter(pair.better for pair in pairs), Counter(pair.worse for pair in pairs)
    return tuple(RankRange(best=1 + losses[name], worst=len(names) - wins[name]) for name in names)


def find_winner(first: str, names: Sequence[str], pairs: Sequence[Pair]) -> Winner:
    """The verdict on `first`, from the table that `settle_first` gives."""
    beaten = {pair.worse for pair in pairs}
    contenders = tuple(name for name in names if name not in beaten)
    own = [pair for pair in pairs if first in pair.names]
    if obstacle := _why_no_verdict(own):
        return Winner(first, clear=False, p_value=None, contenders=contenders, obstacle=obstacle)
    p_value = max(pair.p_adjusted for pair in own if pair.p_adjusted is not None)
    if first in beaten:
        obstacle = "It ranks first, but the paired test finds another submission better."
    clear = all(pair.better == first for pair in own)
    return Winner(first, clear=clear, p_value=p_value, contenders=contenders, obstacle=obstacle)


def _why_no_verdict(own: Sequence[Pair]) -> Obstacle | None:
    if not own:
        return "There is no other submission to compare it with."
    return next((pair.difference.obstacle for pair in own if pair.reason), None)
