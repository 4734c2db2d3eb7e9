"""What the results of every task share: estimates, keys and rounding."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rarescore.arrays import Floats
from rarescore.scoring.matched import EstimateMethod
from rarescore.settings import ALL_DECIMALS, Settings

if TYPE_CHECKING:
    from pandas import DataFrame


Document = dict[str, Any]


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

    def entries(self, name: str) -> Document:
        """The metric's keys: its value, both bounds, and its value on the full set."""
        ends = {
            "": self.value,
            " 95% CI Lower Bound": self.lower,
            " 95% CI Upper Bound": self.upper,
        }
        return {name + end: value for end, value in {**ends, " Full Dataset": self.full}.items()}

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval, where there is one."""
        return None if self.lower is None or self.upper is None else (self.lower, self.upper)


class Result(ABC):
    """The outcome of scoring one submission."""

    settings: Settings
    signature: str
    warnings: tuple[str, ...]

    estimates: Mapping[str, Estimate]
    """Each metric under its key. The first is the Score."""
    draws: Mapping[str, Floats]
    """Each metric in the leaderboard's bootstrap samples, which are the same for every team."""

    @property
    def ranked(self) -> Estimate:
        """The Score with its interval."""
        return next(iter(self.estimates.values()))

    @property
    def method(self) -> EstimateMethod:
        """How the Score was estimated."""
        return "full-set"

    @property
    def estimator(self) -> str:
        """How the estimates' values come about, in a few words."""
        return WORDING[self.method].name

    @property
    def score(self) -> float:
        """The number that the leaderboard ranks on."""
        return self.ranked.value

    def interval_of(self, metric: str) -> tuple[float, float] | None:
        """The 95% interval of the metric with this key, where there is one."""
        return self.estimates[metric].interval

    def to_frame(self) -> "DataFrame":
        """The metrics as a pandas DataFrame, with a row for each, the Score first.

        Examples
        --------
        >>> import rarescore
        >>> frame = rarescore.score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).to_frame()
        >>> list(frame.columns), float(frame.loc["AUROC", "full"])
        (['value', 'lower', 'upper', 'full', 'chance'], 0.75)
        """
        from pandas import DataFrame, Index

        rows, names = list(map(vars, self.estimates.values())), Index(self.estimates, name="metric")
        return DataFrame(rows, names, ["value", "lower", "upper", "full", "chance"])

    def groups_text(self) -> str:
        """The table of `--by`, where there is one."""
        return ""

    def to_published(self) -> Document:
        """metrics.json as `evaluate` writes it, which is rounded by default."""
        decimals = self.settings.public_decimals
        return {
            key: value if key == "protocol" else rounded(value, decimals)
            for key, value in self.to_metrics().items()
        }

    @abstractmethod
    def to_metrics(self) -> Document:
        """The keys of metrics.json, rounded only if the settings say so."""

    @abstractmethod
    def to_dict(self) -> Document:
        """The document of `score --json`: metrics.json, and what is safe only locally."""


def key_of(name: str) -> str:
    """A name as a key of metrics.json. The platform splits paths on dots."""
    return name.replace(".", "_")


def plain(value: Any) -> Any:
    """A whole float as an int, so that 100 and 100.0 are written alike."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def percent_name(share: float) -> str:
    """A share as it appears in a key: 0.9 is '90'. The platform splits on dots, so '92_5'."""
    return f"{share * 100:.10f}".rstrip("0").rstrip(".").replace(".", "_")


def rounded(document: Any, decimals: int | None) -> Any:
    """A copy with every float rounded. With `None` or all decimals, the document itself."""
    if decimals in (None, ALL_DECIMALS):
        return document
    if isinstance(document, dict):
        return {key: rounded(value, decimals) for key, value in document.items()}
    if isinstance(document, list):
        return [rounded(value, decimals) for value in document]
    return round(document, decimals) if isinstance(document, float) else document


def closing_lines(warnings: Iterable[str], signature: str) -> str:
    """How every printed result ends."""
    return "\n".join([*(f"Warning: {warning}" for warning in warnings), f"Signature: {signature}"])
