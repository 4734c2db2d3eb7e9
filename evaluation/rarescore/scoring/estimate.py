"""One metric's value with its interval, and how such estimates are shown in the terminal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rarescore.display import aligned, figure, span
from rarescore.scoring.plan import SCORE_KEY
from rarescore.scoring.resampling import EstimateMethod


class Wording(NamedTuple):
    """What people see a method of estimating called."""

    heading: str
    name: str
    phrase: str


WORDING: Mapping[EstimateMethod, Wording] = {
    "draws": Wording("median", "median of bootstrap samples", "the median over bootstrap samples"),
    "weighted": Wording(
        "weighted",
        "full set, weighted to the ratio",
        "the value on all cases, with the classes weighted to the ratio",
    ),
    "full-set": Wording("full set", "full set", "the value on the full set"),
}


@dataclass(frozen=True)
class Estimate:
    """One metric of one submission.

    Examples
    --------
    >>> import rarescore
    >>> auroc = rarescore.score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).estimates["AUROC"]
    >>> auroc.value, auroc.lower < 0.5 < auroc.upper, auroc.chance
    (0.75, True, 0.5)
    """

    value: float
    """The figure that the leaderboard shows: `median`, or the value on all cases."""
    median: float
    """The median over the bootstrap samples."""
    lower: float | None
    """The lower bound of the 95% interval, where there is one."""
    upper: float | None
    full: float
    """The value on the full set, not weighted to RARE25's ratio."""
    title: str
    """The metric in words."""
    chance: float | None = None
    """What a submission earns that knows nothing."""
    higher_is_better: bool = True

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval, where there is one."""
        return None if self.lower is None or self.upper is None else (self.lower, self.upper)


def metrics_table(
    estimates: Mapping[str, Estimate], method: EstimateMethod, label: Callable[[str, str], str]
) -> str:
    """A row per metric, under `label(key, title)`. Other estimates stand beside the full set."""
    rows = [["", WORDING[method].heading, "95% interval", "chance", "full set"]]
    for place, (name, each) in enumerate(estimates.items()):
        shown = label(name, each.title) + (" (ranked)" if place == 0 and name != SCORE_KEY else "")
        rows.append([shown, *estimate_cells(each), figure(each.chance), figure(each.full)])
    return aligned([row[:-1] if method == "full-set" else row for row in rows])


def breakdown(noun: str, parts: Mapping[str, Mapping[str, Estimate]]) -> str:
    """A row for each target or cohort, with every metric's estimate and interval."""
    names = list(dict.fromkeys(name for estimates in parts.values() for name in estimates))
    rows = [[noun, *(cell for name in names for cell in (name, "95% interval"))]]
    for part, estimates in parts.items():
        rows.append([part, *(cell for n in names for cell in estimate_cells(estimates.get(n)))])
    return aligned(rows) if names else ""


def estimate_cells(estimate: Estimate | None) -> list[str]:
    """The value and the interval, or dashes."""
    return [figure(estimate.value), span(estimate.interval)] if estimate else ["-", "-"]
