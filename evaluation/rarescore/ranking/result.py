"""`Ranking`, the result of a comparison: its figures, as JSON and as text."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rarescore.display import aligned, figure, printable, span, wrapped
from rarescore.files.output import Document
from rarescore.messages import note_lines
from rarescore.ranking.non_inferiority import MarginVerdicts, NonInferiority
from rarescore.ranking.pairs import Pair
from rarescore.ranking.stability import RankRange, Stability, ties_note
from rarescore.ranking.verdicts import Verdicts
from rarescore.ranking.winner import Winner
from rarescore.scoring.estimate import WORDING
from rarescore.scoring.result import Result, rounded

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_WARNINGS_ALIKE = 3


@dataclass(frozen=True)
class ScoredSubmission:
    """One submission that could be scored."""

    name: str
    result: Result
    matched: Any = field(compare=False, repr=False)
    """Its predictions beside the labels, as the task matches them."""


class Rejection(NamedTuple):
    """One submission that could not be scored."""

    name: str
    reason: str


class SharedWarning(NamedTuple):
    """A warning that one or more submissions have."""

    whom: str
    """Such as ' for ant, bee'. It is empty where all have the warning."""
    text: str


@dataclass(frozen=True, repr=False)
class Ranking:
    """Submissions best first. Whatever has one item per submission follows that order.

    Attributes
    ----------
    names : list of str
        The submissions, best first. `entries` has each one's `name` and `result`.
    winner : object or None
        The first's `name`, whether it is a `clear` winner, the `p_value` or else a `reason`, and
        the `contenders`, which are those that no other beats. `who_won` says it in words.
    rank_confidence : tuple
        The `best` and `worst` rank that each submission could truly have, at 95%.
    pairs : tuple
        Each has `a`, `b`, `difference`, `p_value`, `p_adjusted`, `distinguishable` and `reason`.
    sentence : str or None
        The verdict in words, where there are two submissions.
    non_inferiority : tuple
        With a reference and a margin, each other submission's `name`, whether it is `non_inferior`
        in the Score, and `by_metric`: each metric's `difference`, `interval` and `non_inferior`.
    rejected : tuple
        The `name` and `reason` of each submission that could not be scored.
    notes : tuple of str
        What was chosen or passed over in reading the labels and the submissions. `str(ranking)`
        starts with them, and `to_text()` is the rest.

    Examples
    --------
    >>> import rarescore
    >>> ranking = rarescore.compare([0, 0, 1, 1], {"a": [4, 3, 2, 1], "b": [1, 2, 3, 4]})
    >>> ranking.names, ranking.winner.clear, ranking.pairs[0].distinguishable
    (['b', 'a'], False, None)
    """

    entries: tuple[ScoredSubmission, ...] = ()
    stability: tuple[Stability, ...] = ()
    """One per metric, the Score first."""
    by_mean_rank: Stability | None = None
    mean_ranks: tuple[float, ...] = ()
    verdicts: Verdicts = field(default_factory=Verdicts)
    margin_verdicts: MarginVerdicts | None = None
    """`None` unless there is a reference and a margin."""
    rejected: tuple[Rejection, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """The submissions, best first."""
        return [entry.name for entry in self.entries]

    @property
    def overall(self) -> Stability:
        """The leaderboard's ranks: by the mean rank if the settings say so, else by the Score."""
        return self.by_mean_rank or self.stability[0]

    @property
    def winner(self) -> Winner | None:
        """The verdict on the first submission. `None` where no submission could be scored."""
        return self.verdicts.winner

    @property
    def rank_confidence(self) -> tuple[RankRange, ...]:
        """The best and worst rank that each submission could truly have, at 95%."""
        return self.verdicts.rank_confidence

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """Every two submissions, with their paired test."""
        return self.verdicts.pairs

    @property
    def who_won(self) -> str:
        """Whether the first submission is better than all the others, in words."""
        return self.verdicts.who_won()

    @property
    def sentence(self) -> str | None:
        """The verdict on two submissions, in words."""
        return self.verdicts.verdict_on_two()

    @property
    def non_inferiority(self) -> tuple[NonInferiority, ...]:
        """With a margin, each submission but the reference."""
        return self.margin_verdicts.submissions if self.margin_verdicts else ()

    @property
    def cautions(self) -> list[str]:
        """What a reader must know of the paired tests."""
        return list(filter(None, [*self.verdicts.cautions(), self.verdicts.holm_note()]))

    @property
    def methods(self) -> str:
        """The comparison, for a paper's methods."""
        of_margin = self.margin_verdicts.methods() if self.margin_verdicts else ""
        return f"{self.verdicts.methods()} {of_margin}".strip()

    def warnings(self, where: str = "in each submission's own warnings") -> list[SharedWarning]:
        """Each distinct warning once.

        Many that differ only in their closing figure become one, which says `where` those are.
        """
        holders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for entry in self.entries:
            for warning in (each for each in entry.result.messages if each.level == "warning"):
                holders[warning.before_figure or str(warning)][str(warning)].append(entry.name)
        found = []
        for opening, names_by_text in holders.items():
            if len(names_by_text) > _MOST_WARNINGS_ALIKE:
                merged = f"{opening}{where}."
                names_by_text = {merged: list(chain.from_iterable(names_by_text.values()))}
            for text, names in names_by_text.items():
                whom = "" if len(names) == len(self.entries) else f" for {', '.join(names)}"
                found.append(SharedWarning(whom=whom, text=text))
        return found

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same ranking, with a display name for each submission that could be scored."""
        return replace(
            self,
            entries=tuple(replace(entry, name=shown[entry.name]) for entry in self.entries),
            verdicts=self.verdicts.renamed(shown),
            margin_verdicts=self.margin_verdicts and self.margin_verdicts.renamed(shown),
        )

    def to_dict(self) -> Document:
        """The document of `compare --json`, whose keys docs/guides/comparing.md lists."""
        stabilities = filter(None, [*self.stability, self.by_mean_rank])
        return {
            "format_version": 1,
            "submissions": [self._submission_keys(place) for place in range(len(self.entries))],
            "winner": self.winner and self.winner.to_dict(),
            "pairs": [pair.to_dict() for pair in self.pairs],
            "rejected": [{"name": each.name, "reason": each.reason} for each in self.rejected],
            "stability": {each.metric: each.to_dict(self.names) for each in stabilities},
            "tested": self.verdicts.tested,
            "resampled_by": self.verdicts.unit,
            "summary": self.sentence,
            **(self.margin_verdicts.to_dict() if self.margin_verdicts else {}),
        }

    def _submission_keys(self, place: int) -> Document:
        entry, standing = self.entries[place], self.overall.standings[place]
        return {
            "name": entry.name,
            "rank": standing.rank,
            **({"mean_rank": self.mean_ranks[place]} if self.mean_ranks else {}),
            **entry.result.to_dict(),
            "first_place_share": standing.first_place_share,
            "rank_interval": list(standing.interval),
            "rank_confidence": list(self.rank_confidence[place]),
        }

    def to_frame(self) -> "DataFrame":
        """The leaderboard as a pandas DataFrame, with a row per submission, best first.

        Examples
        --------
        >>> import rarescore
        >>> ranking = rarescore.compare([0, 0, 1, 1], {"a": [1, 3, 2, 4], "b": [1, 2, 3, 4]})
        >>> float(ranking.to_frame().loc["a", "AUROC Full Dataset"])
        0.75
        """
        from pandas import json_normalize

        return (
            json_normalize(self.to_dict()["submissions"] or {"name": None})
            .dropna(subset="name")
            .set_index("name")
        )

    def __repr__(self) -> str:
        return f"Ranking({self.names!r}, rejected={len(self.rejected)})"

    def __str__(self) -> str:
        return "\n".join(filter(None, [note_lines(self.notes), self.to_text()]))

    def to_text(self) -> str:
        """What `rarescore compare` prints below the notes."""
        parts = [self._leaderboard()] if self.entries else []
        if self.margin_verdicts and self.non_inferiority:
            parts.append(self.margin_verdicts.to_text())
        if self.pairs:
            parts.append("\n".join([self.verdicts.to_text(), *map(wrapped, self.cautions)]))
        parts += [
            f"{printable(entry.name)}\n{text}"
            for entry in self.entries
            if (text := entry.result.groups_text())
        ]
        closing = []
        for each in self.rejected:
            first, *others = each.reason.split("\n")  # a plug-in's traceback has several lines
            closing += [f"Rejected {each.name}: {first}", *(f"  {line}" for line in others)]
        warnings = self.warnings(where="in each submission's warnings in --json")
        closing += [f"Warning{each.whom}: {each.text}" for each in warnings]
        closing += [f"Signature: {entry.result.signature}" for entry in self.entries[:1]]
        return "\n\n".join([*parts, "\n".join(map(printable, closing))])

    def _leaderboard(self) -> str:
        first = self.entries[0].result
        _, *other_metrics = first.estimates
        header = ["rank", "submission", *(["mean rank"] if self.mean_ranks else [])]
        header += ["Score", "95% interval", *other_metrics, "first in"]
        header += ["could rank by Score" if self.mean_ranks else "could rank"]
        rows = [self._leaderboard_row(place) for place in range(len(self.entries))]

        legend = [f"Score is {first.ranked.title} ({WORDING[first.method].name})."]
        if tau := self.overall.kendall_tau:
            legend.append(f"Kendall's tau of a sample with this order: median {tau.median:.2f}.")
        if self.mean_ranks:
            legend.append('"Rank" and "first in" follow the mean rank.')
        if self.pairs:
            whose = "true rank by the Score" if self.mean_ranks else "true rank"
            legend.append(f'"Could rank" holds the {whose} with 95% confidence.')
        legend.append(ties_note([self.overall]))
        return f"{aligned([header, *rows], text_columns=2)}\n{wrapped(' '.join(legend))}"

    def _leaderboard_row(self, place: int) -> list[str]:
        entry, standing = self.entries[place], self.overall.standings[place]
        decimals = entry.result.settings.decimals
        score, *others = (
            figure(rounded(e.value, decimals)) for e in entry.result.estimates.values()
        )
        return [
            str(standing.rank),
            entry.name,
            *([f"{self.mean_ranks[place]:.2f}"] if self.mean_ranks else []),
            score,
            span(entry.result.ranked.interval),
            *others,
            f"{standing.first_place_share:.1%}",
            span(self.rank_confidence[place], "d"),
        ]
