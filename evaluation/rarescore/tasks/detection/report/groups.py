"""The detection section on groups such as centres, with their rates at the operating point."""

from collections.abc import Sequence
from typing import TypeVar

from rarescore.display import listed
from rarescore.report.base import AnyReporter
from rarescore.report.breakdowns import estimate_cells, heatmap_of, reasons_of
from rarescore.report.parts import Row, Section, Table, slug
from rarescore.scoring.result import by_name, estimates_in_words
from rarescore.tasks.detection.result import DetectionResult, rates_at

T = TypeVar("T")
_MOST_COLUMNS = 11


def by_group(reporter: AnyReporter, results: Sequence[DetectionResult]) -> Section:
    """Results per centre, or per value of `--by`."""
    column, (ranked, *others) = str(results[0].grouped_by), results[0].estimates
    header = ["submission", column, "positives", "negatives", "Score", "95% lower", "95% upper"]
    header += ["recall", "false positive rate", *others]
    rows: list[Row] = []
    for team, result in zip(reporter.teams, results, strict=True):
        for group in result.groups:
            own = group.estimates
            score, *rest = (estimate_cells(reporter, own.get(name)) for name in (ranked, *others))
            rates = rates_at(group.group_counts if group.settings.has_one_threshold else None)
            counts = group.positives, group.negatives
            rows.append([team, group.name, *counts, *score, *rates, *(each[0] for each in rest)])
    estimator = estimates_in_words(by_name(results[0].groups))
    how = f"as {estimator}"
    at = "at each submission's operating point on the full set"
    drawn = {4: how, 7: at, 8: at} | ({9: how} if others else {})
    items = reasons_of({group.name: group.reason for group in results[0].groups})
    for place, words in drawn.items():
        title = header[place][0].upper() + header[place][1:]
        caption = f"{title} per {column}, {words}."
        items += heatmap_of(f"groups-{slug(title)}", caption, title, rows, place)
    caption = f"Each metric counts that {column} alone, and is {estimator}."
    if not results[0].settings.has_one_threshold:  # counts and rates would be one target's
        header, rows = _without_counts(header), list(map(_without_counts, rows))
    else:
        caption += f" Recall and false positive rate are {at}."
    if header[_MOST_COLUMNS:]:
        caption += f" The CSV file also has {listed(header[_MOST_COLUMNS:])}."
    table = Table("groups", caption, header, rows, shown=24, grouped=1, on_page=_MOST_COLUMNS)
    has_figures = any(isinstance(cell, int | float) for row in rows for cell in row)
    return Section(f"Results per {column}", [*items, table] if has_figures else items)


def _without_counts(row: Sequence[T]) -> list[T]:
    return [*row[:2], *row[4:7], *row[9:]]
