"""The event sections on what the headline hides, and on each label and video."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from rarescore.display import natural
from rarescore.report.charts import heatmap
from rarescore.report.parts import Cell, Figure, Section, Table
from rarescore.scoring.result import rounded
from rarescore.tasks.events.result import EventResult, EventRow


def counts_of(row: EventRow) -> tuple[int, int, int]:
    """The true events, those that were missed, and the false ones."""
    return row.true_events, row.true_events - row.hits, row.predicted_events - row.hits


def breakdowns(teams: list[str], results: Sequence[EventResult]) -> list[Section]:
    """What the headline hides, and the results per label and per video."""
    names, decimals = results[0].map_names, results[0].settings.decimals
    variants = [f"{name}, {what}" for what in ("present only", "cut per label") for name in names]
    header = ["submission", *variants, "event precision", "event recall", "event F1", "frame F1"]
    pooled = attrgetter("event_precision", "event_recall", "event_f1", "frame_f1")
    rows = [
        [team, *result.present_only, *result.per_label_cut, *pooled(result)]
        for team, result in zip(teams, results, strict=True)
    ]
    caption = (
        "'Present only' leaves out the labels that a video does not have. Precision, recall and F1 "
        "are pooled over the videos and then averaged over the labels."
    )
    return [
        Section(
            "Behind the headline", [Table("diagnostics", caption, header, rounded(rows, decimals))]
        ),
        _breakdown("label", teams, [result.per_label for result in results], results[0]),
        _breakdown("video", teams, [result.per_video for result in results], results[0]),
    ]


def _breakdown(
    noun: str, teams: list[str], parts: list[tuple[EventRow, ...]], first: EventResult
) -> Section:
    ranked, place = first.settings.ranked_name, first.settings.ranked_place
    if noun == "video":  # numbers in their own order
        parts = [tuple(sorted(rows, key=lambda row: natural(row.name))) for rows in parts]
    values = [[row.mean_ap[place] for row in rows] for rows in parts]

    def present(row: EventRow) -> float | None:
        return row.present_only[place] if row.present_only else None

    table: list[list[Cell]] = [
        [
            team,
            row.name,
            *row.mean_ap,
            present(row),
            *counts_of(row),
            row.predicted_events,
            row.hits,
        ]
        for team, rows in zip(teams, parts, strict=True)
        for row in rows
    ]
    header = ["submission", noun, *first.map_names, f"{ranked}, present only"]
    header += ["true", "missed", "false", "predicted", "hits"]
    table, values = rounded([table, values], first.settings.decimals)
    figure = Figure(
        f"per-{noun}",
        f"{ranked} per {noun}. A label that is rightly absent from a video scores 1 there. The "
        "table names every column.",
        partial(heatmap, [row.name for row in parts[0]], teams, values, ranked),
    )
    listing = Table(
        f"per-{noun}", "Events are matched at an IoU of 0.5.", header, table, 20, 1, on_page=-2
    )
    return Section(f"Results per {noun}", [figure, listing])
