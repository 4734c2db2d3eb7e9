"""`Ranking`, the result of a comparison as Python's users get it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from rarescore.files.output import Document
from rarescore.ranking import margin_wording, wording
from rarescore.ranking.document import ranking_document
from rarescore.ranking.model import Findings
from rarescore.ranking.non_inferiority import MarginTest
from rarescore.ranking.pairs import Difference
from rarescore.ranking.readers import with_shown_name
from rarescore.ranking.text import ranking_text
from rarescore.ranking.winner import Winner

if TYPE_CHECKING:
    from pandas import DataFrame

_HasReason = TypeVar("_HasReason", Difference, MarginTest, Winner)


@dataclass(frozen=True, repr=False)
class Ranking(Findings):
    """Submissions best first. Whatever has one item per submission follows that order.

    Attributes
    ----------
    names : list of str
        The submissions, best first. `entries` has each one's `name` and `result`.
    winner : object or None
        The first's `name`, whether it is a `clear` winner, the `p_value` or else a `reason`, and
        the `contenders`, which are all that could truly be the best. `who_won` says it in words.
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

    Examples
    --------
    >>> import rarescore
    >>> ranking = rarescore.compare([0, 0, 1, 1], {"a": [4, 3, 2, 1], "b": [1, 2, 3, 4]})
    >>> ranking.names, ranking.winner.clear, ranking.pairs[0].distinguishable
    (['b', 'a'], False, None)
    """

    @property
    def who_won(self) -> str:
        """Whether the first submission is better than all the others, in words."""
        return wording.who_won(self)

    @property
    def sentence(self) -> str | None:
        """The verdict on two submissions, in words."""
        return wording.verdict_on_two(self)

    @property
    def non_inferiority_sentences(self) -> list[str]:
        """For each submission but the reference, its verdict in words."""
        return margin_wording.sentences(self)

    @property
    def cautions(self) -> list[str]:
        """What a reader must know of the paired tests."""
        return [*wording.cautions(self), *wording.notes_on_pairs(self)]

    @property
    def methods(self) -> str:
        """The comparison, for a paper's methods."""
        return f"{wording.methods(self)} {margin_wording.methods(self)}".strip()

    def warnings(self) -> list[wording.SharedWarning]:
        """Each distinct warning, after ' for' and the names unless it holds for all."""
        return wording.shared_warnings(self)

    def to_dict(self) -> Document:
        """The document of `compare --json`."""
        return ranking_document(self)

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
        return ranking_text(self)


def renamed(ranking: Ranking, shown: Mapping[str, str]) -> Ranking:
    """The same ranking with other names for the submissions that could be scored."""

    def reworded(found: _HasReason) -> _HasReason:
        return (
            replace(found, reason=with_shown_name(found.reason, shown)) if found.reason else found
        )

    winner, margin = ranking.winner, ranking.margin
    if winner:
        contenders = tuple(shown[name] for name in winner.contenders)
        winner = replace(reworded(winner), name=shown[winner.name], contenders=contenders)
    if margin:
        margin = replace(margin, reference=shown[margin.reference])
    pairs = tuple(
        replace(
            pair,
            a=shown[pair.a],
            b=shown[pair.b],
            difference=reworded(pair.difference),
            others={metric: reworded(other) for metric, other in pair.others.items()},
        )
        for pair in ranking.pairs
    )
    non_inferiority = tuple(
        replace(
            each,
            name=shown[each.name],
            by_metric={metric: reworded(test) for metric, test in each.by_metric.items()},
        )
        for each in ranking.non_inferiority
    )
    return replace(
        ranking,
        entries=tuple(replace(entry, name=shown[entry.name]) for entry in ranking.entries),
        pairs=pairs,
        winner=winner,
        margin=margin,
        non_inferiority=non_inferiority,
        borderline_readers=tuple(
            with_shown_name(each, shown) for each in ranking.borderline_readers
        ),
    )
