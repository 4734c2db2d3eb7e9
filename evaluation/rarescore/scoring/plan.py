"""What is scored: the metrics that the settings define, and the Score that they make."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from rarescore.arrays import Floats
from rarescore.display import first_few, printable, quoted, suggestion
from rarescore.files.output import Document
from rarescore.metrics.metric import Metric
from rarescore.settings import Settings
from rarescore.version import __version__

SCORE_KEY = "Score"
SIGNER = "rarescore:"
"""How every signature starts."""
FEWEST_CASES = 2
"""Of each class, in a cohort or group. With one, a public figure would tell of a single case."""

EstimateKind = Literal["auto", "draws", "full-set"]
Weight = Annotated[float, Field(ge=-1e9, le=1e9)]
RankingRule = Literal["score", "mean-rank"]
M = TypeVar("M", bound=Metric, covariant=True)


class WeightedScore(NamedTuple):
    """The metrics that make the Score, and the Score's direction."""

    weights: Mapping[str, float]
    """Under each metric's key."""
    higher_is_better: bool

    @classmethod
    def of(cls, weights: Mapping[str, float], metrics: Sequence[Metric]) -> "WeightedScore":
        """The sum, if improving any one of its metrics improves it. Otherwise a `ValueError`."""
        is_gain = {each.name: each.higher_is_better for each in metrics if each.name in weights}
        if all(weights[name] > 0 if gain else weights[name] < 0 for name, gain in is_gain.items()):
            return cls(weights, higher_is_better=True)
        if all(weights[name] > 0 and not gain for name, gain in is_gain.items()):
            return cls(weights, higher_is_better=False)
        raise ValueError(
            "score has weights under which a better metric need not give a better Score. Give "
            "positive weights to metrics where higher is better and negative weights to losses, "
            "or sum losses alone, with positive weights."
        )

    @property
    def is_sum(self) -> bool:
        """Whether the Score is a figure of its own, and not simply one of the metrics."""
        return list(self.weights.values()) != [1]

    @property
    def title(self) -> str:
        """The sum in words, such as '0.5 x AUROC - 2 x Brier'."""
        (first, weight), *others = self.weights.items()
        words = [f"{weight:g} x {first}"]
        words += [f"{'+' if w > 0 else '-'} {abs(w):g} x {name}" for name, w in others]
        return " ".join(words)

    @property
    def signature(self) -> str:
        """The Score as a metric's name, or as a sum such as `0.5*AUROC+0.5*F1`."""
        (first, weight), *others = self.weights.items()
        opening = first if weight == 1 else f"{plain(weight)}*{first}"
        return "+".join([opening, *(f"{plain(w)}*{name}" for name, w in others)])

    def total(self, values: Mapping[str, Floats]) -> Floats:
        """The weighted sum of arrays of one shape, which stand under the metrics' keys."""
        total: Floats = np.sum([w * values[name] for name, w in self.weights.items()], axis=0)
        return total


@dataclass(frozen=True, eq=False)
class ScoringPlan(Generic[M]):
    """What a challenge measures and publishes. Its settings build it once."""

    metrics: Sequence[M]
    """Those of the Score come first."""
    score: WeightedScore
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Under each target's name, the keys of the metrics that have a value for that target."""
    estimate: EstimateKind = "full-set"
    """Where it is `auto`, the size of each set of cases decides."""
    diagnostics: Sequence[Metric] = ()
    """Statistics on the same bootstrap samples that are not ranked."""
    further_keys: Callable[[Any], Document] | None = None
    """From a `Result`, the keys of metrics.json that the challenge has beside its metrics'."""
    with_full_set: bool = False
    """Whether each metric has a further key, for its value on the full set. Each cohort then says
    which `estimate` its first key has."""
    fewest_in_a_group: int = FEWEST_CASES
    """The cases of each class that a group of `--by` needs for a value."""
    shows_titles: bool = False
    """Whether people see each metric under its title, and not under its key."""
    short_name: str | None = None
    """What stands for the first metric in a leaderboard's narrow columns, if not its key."""

    @property
    def keys(self) -> list[str]:
        """The key of each figure, the Score's first."""
        names = [metric.name for metric in self.metrics]
        return [SCORE_KEY, *names] if self.score.is_sum else names

    def label(self, key: str, title: str) -> str:
        """What people see a metric called."""
        return title if self.shows_titles else key


class ScoringSettings(Settings):
    """The settings that scoring reads, whatever the task. docs/reference/settings.md has them."""

    # A slot is left out of copies and pickles, so changed settings never hold a stale plan.
    __slots__ = ("_plan",)

    score: str | dict[str, Weight] | None = None
    ranking: RankingRule | None = None
    cohort_column: str | None = None
    score_cohort: str | None = None

    SCORING = Settings.SCORING | {"score", "ranking"}

    @abstractmethod
    def make_plan(self) -> ScoringPlan[Metric]:
        """The plan of these settings, as a rule by `plan_for`. A fault is a `ValueError`."""

    @property
    def plan(self) -> ScoringPlan[Metric]:
        """The plan, which is made on first use."""
        if (plan := getattr(self, "_plan", None)) is None:
            object.__setattr__(self, "_plan", plan := self.make_plan())
        return plan

    @property
    def by_mean_rank(self) -> bool:
        """Whether teams are ranked by the mean of their ranks on each metric."""
        return self.ranking == "mean-rank"

    def plan_for(self, metrics: Sequence[M], default_score: str | None = None) -> ScoringPlan[M]:
        """The plain plan for these metrics. Without `score`, the first is the Score by default."""
        names = [metric.name for metric in metrics]
        require_distinct_keys("metrics", names)
        score = self.score or default_score or names[0]
        given = {score: 1.0} if isinstance(score, str) else score
        weights = {key_of(name): weight for name, weight in given.items()}
        if unknown := [name for name in weights if name not in names]:
            raise ValueError(
                f"score names {quoted(unknown[0])}, but the metrics are {first_few(names)}."
                f"{suggestion(unknown[0], names) or ' Choose among those.'}"
            )
        ranked_first = sorted(metrics, key=lambda metric: metric.name not in weights)
        return ScoringPlan(ranked_first, WeightedScore.of(weights, metrics))

    def check_cohorts(self) -> None:
        """Raise a `ValueError` if `score_cohort` is set with no column to find it in."""
        if self.score_cohort is not None and self.cohort_column is None:
            raise ValueError("score_cohort needs cohort_column. Name the column that holds it.")

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        _ = self.plan  # making it checks the metrics and the Score
        self.check_cohorts()
        return self


def require_distinct_keys(setting: str, names: Sequence[str]) -> None:
    """Raise a `ValueError` if two names would be one key of metrics.json."""
    if len(set(map(key_of, names))) < len(names):
        raise ValueError(f"{setting} has a name twice; a dot counts as an underscore. Rename one.")


def key_of(name: str) -> str:
    """A name as a key of metrics.json. The platform splits paths on dots."""
    return name.replace(".", "_")


def plain(value: Any) -> Any:
    """A whole float as an int, so that 100 and 100.0 are written alike."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def percent_name(share: float) -> str:
    """A share as it appears in a key: 0.9 is '90'. The platform splits on dots, so '92_5'."""
    return f"{share * 100:.10f}".rstrip("0").rstrip(".").replace(".", "_")


def sign(settings: Mapping[str, object]) -> str:
    """One line with the version and the given settings, less those that are unset."""
    parts = [f"{key}:{plain(value)}" for key, value in settings.items() if value is not None]
    return printable("|".join([f"{SIGNER}{__version__}", *parts]))


def metric_text(metric: Metric, own_keys: Mapping[str, object] = {}) -> str:
    """A metric as `name=kind(key=value,...)`. `own_keys` are what the task adds to it."""
    keys = {**metric.arguments, "ratio": metric.ratio, **own_keys}
    listed = ",".join(
        f"{key}={_value_text(value)}" for key, value in keys.items() if value is not None
    )
    return f"{metric.name}={metric.kind.name}({listed})"


def _value_text(value: object) -> str:
    return "+".join(map(_value_text, value)) if isinstance(value, list) else str(plain(value))
