"""The event sections: results per label and per video, and timelines."""

from collections.abc import Sequence

from rarescore.display import natural
from rarescore.report.charts import heatmap
from rarescore.report.parts import Cell, Figure, Section, Table
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.report.timeline import CAPTION, timeline, worst_first
from rarescore.tasks.events.result import EventResult, Row

_TEAMS_WITH_TIMELINES = 3


def event_sections(
    teams: list[str], truth: Events, submissions: Sequence[Events], results: Sequence[EventResult]
) -> list[Section]:
    """What the headline hides, both breakdowns, and the leaders' timelines."""
    names = results[0].map_names
    header = [
        "submission",
        *(f"{name}, {what}" for what in ("present only", "cut per label") for name in names),
        "event precision",
        "event recall",
        "event F1",
        "frame F1",
    ]
    rows: list[list[Cell]] = [
        [
            team,
            *r.present_only,
            *r.per_label_cut,
            r.event_precision,
            r.event_recall,
            r.event_f1,
            r.frame_f1,
        ]
        for team, r in zip(teams, results, strict=True)
    ]
    caption = (
        f"An empty submission scores {results[0].empty_baseline:.4f}. 'Present only' leaves out "
        "the labels that a video does not have."
    )
    ordered = [row.name for row in worst_first(results[0])]
    chosen = dict.fromkeys([ordered[0], ordered[len(ordered) // 2], ordered[-1]])
    figures = [
        Figure(
            f"timeline-{number}-{team + 1}",
            "",
            timeline(truth, submissions[team], row, result, f"{teams[team]}. "),
        )
        for number, video in enumerate(chosen, 1)
        for team, result in enumerate(results[:_TEAMS_WITH_TIMELINES])
        for row in result.per_video
        if row.name == video
    ]
    lead = (
        f"The worst, middle and best video of {teams[0]}, for up to {_TEAMS_WITH_TIMELINES} "
        f"leading submissions. The command rarescore score --timeline draws any other. {CAPTION}"
    )
    return [
        Section("Behind the headline", [Table("diagnostics", caption, header, rows)]),
        _breakdown("label", teams, [result.per_label for result in results], results[0]),
        _breakdown("video", teams, [result.per_video for result in results], results[0]),
        Section("Timelines", [lead, *figures]),
    ]


def _breakdown(
    noun: str, teams: list[str], parts: list[tuple[Row, ...]], first: EventResult
) -> Section:
    ranked = first.settings.ranked_name
    place = first.settings.ranked_place
    if noun == "video":  # numbers in their own order
        parts = [tuple(sorted(rows, key=lambda row: natural(row.name))) for rows in parts]
    values = [[row.mean_ap[place] for row in rows] for rows in parts]
    table: list[list[Cell]] = [
        [
            team,
            row.name,
            *row.mean_ap,
            row.present_only[place] if row.present_only else None,
            row.true_events,
            row.predicted_events,
            row.hits,
        ]
        for team, rows in zip(teams, parts, strict=True)
        for row in rows
    ]
    header = [
        "submission",
        noun,
        *first.map_names,
        f"{ranked}, present only",
        "true",
        "predicted",
        "hits",
    ]
    spec = heatmap([row.name for row in parts[0]], teams, values, ranked)
    return Section(
        f"Results per {noun}",
        [
            Figure(
                f"per-{noun}",
                f"{ranked} per {noun}. A label that is rightly absent from a video scores 1 there.",
                spec,
            ),
            Table(f"per-{noun}", "Hits are at IoU 0.5.", header, table, 20),
        ],
    )
