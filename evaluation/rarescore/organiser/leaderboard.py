"""What an organiser pastes into a phase's leaderboard settings."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from rarescore.files.output import Document
from rarescore.scoring.plan import SCORE, ScoringSettings, key_of
from rarescore.scoring.result import Result
from rarescore.settings import ALL_DECIMALS, PUBLIC_DECIMALS

_LONGEST_TITLE = 32


class ExtraColumn(NamedTuple):
    """A column beside the score. Its path leads through metrics.json."""

    title: str
    path: str
    order: str = "desc"
    exclude_from_ranking: bool = True


class Leaderboard(NamedTuple):
    """The title of the Score, and the other columns."""

    title: str
    columns: Sequence[ExtraColumn] = ()
    order: str = "desc"
    path: str = "Score"
    by_mean_rank: bool = False

    def to_dict(self, decimals: int) -> Document:
        """The phase's fields, under the platform's names. They are those of a blind phase."""
        return {
            "score_title": self.title[:_LONGEST_TITLE],
            "score_jsonpath": self.path,
            "score_default_sort": self.order,
            "score_decimal_places": PUBLIC_DECIMALS if decimals == ALL_DECIMALS else decimals,
            "scoring_method_choice": "avg" if self.by_mean_rank else "abs",
            "extra_results_columns": [column._asdict() for column in self.columns],
            # One result for each participant, since spare ones would shift the mean ranks.
            "result_display_choice": "rec",
            "display_all_metrics": False,
            "auto_publish_new_results": False,
        }


def metric_columns(
    settings: ScoringSettings,
    cohorts: Mapping[str, Result],
    own_columns: Sequence[ExtraColumn] = (),
    short_name: str | None = None,
    measured: Container[str] | None = None,
) -> Leaderboard:
    """Columns for the metrics, for the task's own figures, and for the cohorts that have a value.

    Under mean-rank, each metric ranks once. `short_name` stands for the first metric in titles.
    If some metrics have no value on these labels, `measured` names the others: the platform drops
    every result that lacks a ranked column.
    """
    score, by_rank = settings.plan.score, settings.by_mean_rank
    prefix = "" if settings.score_cohort is None else f"cohorts.{key_of(settings.score_cohort)}."
    rising = {metric.name: metric.higher_is_better for metric in settings.plan.metrics}
    first, *others = (name for name in rising if measured is None or name in measured)
    rising[SCORE] = score.higher_is_better
    order = {name: "desc" if is_rising else "asc" for name, is_rising in rising.items()}

    title, path, columns = first, SCORE, []
    if score.is_sum and by_rank:
        # The platform always ranks on its score column, so under mean-rank that holds a metric.
        path = prefix + first
        columns.append(ExtraColumn(SCORE, SCORE, order[SCORE]))
    elif score.is_sum:
        title, others = SCORE, [first, *others]
    for side in ("Lower", "Upper") if title == first else ():
        bound = f"{short_name or first}, {side.lower()} 95% bound"
        columns.append(ExtraColumn(bound, f"{prefix}{first} 95% CI {side} Bound", order[first]))
    columns += [ExtraColumn(name, prefix + name, order[name], not by_rank) for name in others]
    columns += own_columns
    columns += [
        ExtraColumn(f"{first}, {name}", f"cohorts.{key_of(name)}.{first}", order[first])
        for name, figures in cohorts.items()
        if first in figures.estimates and name != settings.score_cohort
    ]
    return Leaderboard(title, columns, order[title], path, by_rank)
