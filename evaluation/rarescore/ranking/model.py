"""What a comparison found. `wording`, `text` and `document` put it into words and into JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rarescore.challenge.challenge import AnyChallenge
from rarescore.messages import Messages
from rarescore.ranking.non_inferiority import Margin, NonInferiority
from rarescore.ranking.pairs import Pair
from rarescore.ranking.stability import RankRange, Stability
from rarescore.ranking.winner import Winner
from rarescore.scoring.result import Result


@dataclass(frozen=True)
class Entry:
    """One submission that could be scored."""

    name: str
    result: Result
    submission: Any
    """Its checked predictions, kept so that figures need not read them again."""
    matched: Any
    """Those predictions beside the labels, as the task matches them."""

    @classmethod
    def scored(
        cls,
        name: str,
        challenge: AnyChallenge,
        submission: Any,
        messages: Messages,
        by: Sequence[str] = (),
    ) -> "Entry":
        """A submission with its local result."""
        matched = challenge.match(submission)
        return cls(name, challenge.score(matched, messages, by), submission, matched)


class Rejection(NamedTuple):
    """One submission that could not be scored."""

    name: str
    reason: str


@dataclass(frozen=True, repr=False)
class Findings:
    """Submissions best first. Whatever has one item per submission follows that order."""

    entries: tuple[Entry, ...]
    stability: tuple[Stability, ...]
    """One per metric, the Score first."""
    rejected: tuple[Rejection, ...]
    pairs: tuple[Pair, ...] = ()
    tested: str | None = None
    """The metric of the paired tests, in words."""
    unit: str | None = None
    """What a sample of the paired tests takes, such as 'patient'."""
    test_method: str = ""
    """How the pairs were tested, for a paper's methods."""
    by_mean_rank: Stability | None = None
    mean_ranks: tuple[float, ...] = ()
    winner: Winner | None = None
    """`None` where no submission could be scored."""
    rank_confidence: tuple[RankRange, ...] = ()
    """The best and worst rank that each submission could truly have, at 95%."""
    margin: Margin | None = None
    non_inferiority: tuple[NonInferiority, ...] = ()
    """With a `margin`, each submission but the reference."""
    borderline_readers: tuple[str, ...] = ()
    """A caution on each yes-or-no submission that only just reaches the Score's operating point."""
    notes: tuple[str, ...] = ()
    """What was chosen or passed over in reading the labels and the submissions."""

    @property
    def names(self) -> list[str]:
        """The submissions, best first."""
        return [entry.name for entry in self.entries]

    @property
    def overall(self) -> Stability:
        """The leaderboard's ranks: by the mean rank if the settings say so, else by the Score."""
        return self.by_mean_rank or self.stability[0]

    @property
    def leaders(self) -> list[str]:
        """The submissions in first place. There are several on a tie."""
        standings = self.overall.standings if self.entries else ()
        return [name for name, own in zip(self.names, standings, strict=True) if own.rank == 1]

    @property
    def further_reasons(self) -> list[str]:
        """The `reasons` but the winner's, which the verdict on who won already gives."""
        return [each for each in self.reasons if not (self.winner and each == self.winner.reason)]

    @property
    def reasons(self) -> list[str]:
        """Each distinct reason why a pair has no verdict."""
        return list(dict.fromkeys(pair.reason for pair in self.pairs if pair.reason))
