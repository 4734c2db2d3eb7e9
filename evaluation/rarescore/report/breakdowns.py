"""Results on parts of the test set, such as cohorts, groups and targets."""

from collections.abc import Mapping, Sequence
from functools import partial

from rarescore.report.base import AnyReporter
from rarescore.report.charts import heatmap
from rarescore.report.parts import Cell, Figure, Item, Row, Section, Table
from rarescore.scoring.estimate import Estimate
from rarescore.scoring.result import Result, estimates_in_words, rounded

_MOST_DRAWN, _MOST_REASONS = 80, 10


def breakdown_sections(
    reporter: AnyReporter, noun: str, parts: Sequence[Mapping[str, Result]], file_name: str
) -> list[Section]:
    """The section on each submission's figures per cohort or group, if there are any."""
    estimates = [{name: figures.estimates for name, figures in own.items()} for own in parts]
    reasons = reasons_of({name: figures.reason for name, figures in parts[0].items()})
    items = [*reasons, *by_part(reporter, noun, estimates, file_name, estimates_in_words(parts[0]))]
    return [Section(f"Results per {noun}", items)] if items else []


def reasons_of(reason_of_part: Mapping[str, str | None]) -> list[Item]:
    """A sentence for each of the first parts that lack a value."""
    reasons: list[Item] = [f"{name}: {why}" for name, why in reason_of_part.items() if why]
    if more := len(reasons[_MOST_REASONS:]):
        reasons[_MOST_REASONS:] = [
            f"{more:,} more groups lack a value. --json with --by gives each reason."
        ]
    return reasons


def by_part(
    reporter: AnyReporter,
    noun: str,
    parts: Sequence[Mapping[str, Mapping[str, Estimate]]],
    file_name: str,
    how: str,
) -> list[Item]:
    """Each submission's metrics in each cohort, group or target. `how` names the estimator."""
    metrics = list(dict.fromkeys(metric for own in parts[0].values() for metric in own))
    rows: list[Row] = [
        [team, name, metric, *estimate_cells(reporter, estimates.get(metric))]
        for team, own in zip(reporter.teams, parts, strict=True)
        for metric in metrics
        for name, estimates in own.items()
    ]
    if not rows:
        return []
    caption = f"{metrics[0]} per {noun}, as {how}."
    first = [row for row in rows if row[2] == metrics[0]]
    header = ["submission", noun, "metric", "value", "95% lower", "95% upper"]
    return [
        *heatmap_of(file_name, caption, metrics[0], first, 3),
        Table(file_name, f"Each metric is {how}.", header, rows, 24, grouped=1),
    ]


def estimate_cells(reporter: AnyReporter, estimate: Estimate | None) -> list[Cell]:
    """The value and its bounds, rounded as they are published."""
    figures = [estimate.value, estimate.lower, estimate.upper] if estimate else [None] * 3
    return list(rounded(figures, reporter.settings.decimals))


def heatmap_of(
    name: str, caption: str, title: str, rows: Sequence[Row], place: int
) -> list[Figure]:
    """One column of rows that start with a submission and a part, where that is worth drawing."""
    teams, parts = (list(dict.fromkeys(str(row[n]) for row in rows)) for n in (0, 1))
    found = {(row[0], row[1]): float(value) for row in rows if (value := row[place]) is not None}
    if not found or len(parts) > _MOST_DRAWN or (len(teams) == 1 and len(parts) <= 6):
        return []
    values = [[found.get((team, part)) for part in parts] for team in teams]
    blank = " A blank cell has no value." if len(found) < len(rows) else ""
    return [Figure(name, caption + blank, partial(heatmap, parts, teams, values, title))]
