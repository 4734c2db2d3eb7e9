"""The settings that the engine reads, whatever the task."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from rarescore.display import first_few, quoted, suggestion
from rarescore.metrics.metric import Metric
from rarescore.scoring.results import key_of
from rarescore.scoring.weighted_score import WeightedScore
from rarescore.settings import Settings

Weight = Annotated[float, Field(ge=-1e9, le=1e9)]
RankingRule = Literal["score", "mean-rank"]


class ScoringSettings(Settings):
    """docs/reference/settings.md describes each key. A task's validator calls `check_score`."""

    score: str | dict[str, Weight] | None = None
    ranking: RankingRule | None = None
    cohort_column: str | None = None
    score_cohort: str | None = None

    SCORING = Settings.SCORING | {"score", "ranking"}

    @property
    @abstractmethod
    def default_score(self) -> str:
        """The name of the metric that is the Score where `score` is not set."""

    @property
    @abstractmethod
    def reported(self) -> Sequence[Metric]:
        """The metrics, those of the Score first."""

    @property
    def weights(self) -> dict[str, float]:
        """The metrics whose weighted sum is the Score, by key."""
        score = self.score or self.default_score
        weights = {score: 1.0} if isinstance(score, str) else score
        return {key_of(name): weight for name, weight in weights.items()}

    @property
    def weighted_score(self) -> WeightedScore:
        """The Score, with its direction."""
        return WeightedScore.of(self.weights, self.reported)

    @property
    def by_mean_rank(self) -> bool:
        """Whether teams are ranked by the mean of their ranks on each metric."""
        return self.ranking == "mean-rank"

    def check_score(self, metrics: Sequence[Metric]) -> None:
        """Raise a `ValueError` unless the metrics' keys differ, and `score` is a sum of some."""
        names = [metric.name for metric in metrics]
        require_distinct_keys("metrics", names)
        if unknown := [name for name in self.weights if name not in names]:
            name = unknown[0]
            raise ValueError(
                f"score names {quoted(name)}, but the metrics are {first_few(names)}."
                f"{suggestion(name, names) or ' Choose among those.'}"
            )
        WeightedScore.of(self.weights, metrics)

    def check_cohort_column(self) -> None:
        """Raise a `ValueError` if `score_cohort` is set with no column to find it in."""
        if self.score_cohort is not None and self.cohort_column is None:
            raise ValueError("score_cohort needs cohort_column. Name the column that holds it.")


def require_distinct_keys(setting: str, names: Sequence[str]) -> None:
    """Raise a `ValueError` if two names would be one key of metrics.json."""
    if len(set(map(key_of, names))) < len(names):
        raise ValueError(f"{setting} has a name twice; a dot counts as an underscore. Rename one.")
