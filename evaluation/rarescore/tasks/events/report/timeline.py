"""Truth above prediction for each label along a video: as a figure, and as a viewer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.resources import files

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.display import figure, printable
from rarescore.metrics.events import Spans, merged
from rarescore.report.charts import (
    BLUE,
    ORANGE,
    beside,
    label_of,
    layer,
    number,
    plot,
    records,
)
from rarescore.report.drawing import shortened
from rarescore.report.parts import Figure, Section, Spec, Viewer, score_text
from rarescore.tasks.events.matching import HIT_IOU, MatchedEvents, off_axis
from rarescore.tasks.events.result import EventResult, EventRow

CAPTION = (
    "For each label, the truth is the upper lane and the prediction the lower. A true event is "
    f"found if a predicted one matches it with an IoU of {HIT_IOU} or more. A thin gap parts "
    "adjacent events. Short events are widened to stay visible, so they may overlap."
)
_STATES = {
    "true, found": "#b0b0b0",
    "true, missed": "#000000",
    "predicted, matched": BLUE,
    "predicted, false": ORANGE,
}
_LEADERS = 3
_MOST_MARKS = 5000
_NARROWEST_MARK, _GAP_AFTER_MARK = 0.4, 0.6  # points


@dataclass(frozen=True)
class Timelines:
    """One submission beside the truth."""

    team: str
    matched: MatchedEvents
    result: EventResult

    @property
    def worst_first(self) -> list[EventRow]:
        """The videos by the ranked mAP, or without one by their missed and false events."""
        settings = self.result.settings
        if settings.is_pooled:
            return sorted(self.result.per_video, key=lambda row: -sum(counts_of(row)[1:]))
        return sorted(self.result.per_video, key=lambda row: row.mean_ap[settings.ranked_place])

    def events(self, video: str) -> tuple[Spans, Ints]:
        """Both sides' spans in one video, with labels for cells, and their places in `_STATES`."""
        truth, taken = self.matched.truth, self.matched.taken
        sides = truth.spans, self.matched.predicted.spans
        true, predicted = (self._in_video(side, video) for side in sides)
        cell, start, end = (np.r_[a[true], b[predicted]] for a, b in zip(*sides, strict=True))
        missed = ~np.isin(true, taken[predicted])
        spans = Spans(cell % len(truth.label_names), start, end)
        return spans, np.r_[missed, 2 + (taken[predicted] < 0)]

    def listed(self, video: str) -> list[list[int | str]]:
        """A row for each of the `events`. A prediction's ends with its score, if that counts."""
        spans, state = self.events(video)
        rows: list[list[int | str]] = np.column_stack([*spans, state]).tolist()
        if self._scores is not None:
            scores = self._scores[self._in_video(self.matched.predicted.spans, video)].tolist()
            for row, score in zip(rows[len(rows) - len(scores) :], scores, strict=True):
                row.append(score_text(score))
        return rows

    @cached_property
    def _scores(self) -> Floats | None:
        predicted = self.matched.predicted
        counts = self.result.settings.is_pooled and predicted.score is not None
        return predicted.span_scores if counts else None

    def _in_video(self, spans: Spans, video: str) -> Ints:
        labels = len(self.matched.truth.label_names)
        first = labels * self.matched.truth.videos.index(video)
        return np.arange(*spans.cell.searchsorted([first, first + labels]))


def counts_of(row: EventRow) -> tuple[int, int, int]:
    """The true events, those that were missed, and the false ones."""
    return row.true_events, row.true_events - row.hits, row.predicted_events - row.hits


def timeline_section(teams: Sequence[Timelines]) -> Section:
    """The leaders in the viewer, and three videos of the first as figures."""
    leaders = [(own, own.worst_first) for own in teams[:_LEADERS]]
    ordered = [row for row in teams[0].worst_first if row.true_events or row.predicted_events]
    by = ", by its missed and false events" if teams[0].result.settings.is_pooled else ""
    chosen = {ordered[-1]: "best", ordered[len(ordered) // 2]: "middle", ordered[0]: "worst"}
    figures = [
        Figure(
            f"timeline-{which}",
            f"The {which} video of {teams[0].team}{by}.",
            partial(chart, [(teams[0], row)]),
        )
        for row, which in reversed(chosen.items())
    ]
    others = (
        f" The viewer holds the first {_LEADERS} submissions; score --timeline shows any other."
    )
    lead = CAPTION + others * (len(teams) > _LEADERS)
    return Section("Timelines", [lead, viewer(leaders), *figures])


def viewer(teams: Sequence[tuple[Timelines, Sequence[EventRow]]]) -> Viewer:
    """Every event of each submission's listed videos, to be zoomed into and listed."""

    def described(own: Timelines, rows: Sequence[EventRow]) -> list[Spec]:
        matched = own.matched  # among pooled videos, a false alarm may lie far from the findings
        is_plausible = own.result.settings.is_pooled and matched.counts.hits.any()
        off = [] if is_plausible else off_axis(matched.truth, matched.predicted)
        return [
            {
                "name": printable(row.name),
                "cells": [*map(figure, row.mean_ap), *counts_of(row)],
                "offAxis": row.name in off,
                "events": own.listed(row.name),
            }
            for row in rows
        ]

    first = teams[0][0]
    maps = [] if first.result.settings.is_pooled else first.result.map_names
    data = {
        "labels": list(map(printable, first.matched.truth.label_names)),
        "states": list(_STATES.items()),
        "header": ["video", *maps, "true events", "missed", "false"],
        "teams": [{"name": printable(t.team), "videos": described(t, rows)} for t, rows in teams],
    }
    markup, script = (files(__package__) / f"viewer.{kind}" for kind in ("html", "js"))
    return Viewer(markup.read_text("utf-8"), script.read_text("utf-8"), data)


def chart(videos: Sequence[tuple[Timelines, EventRow]], width: float) -> Spec:
    """Videos one below the other."""
    return {"vconcat": [_panel(own, row, width) for own, row in videos], "spacing": 12}


def _panel(own: Timelines, row: EventRow, width: float) -> Spec:
    """One video. Labels that neither side has are left out."""
    spans, state = own.events(row.name)
    labels, lane = np.unique(spans.cell, return_inverse=True)
    names = own.matched.truth.label_names
    room = beside(names, width) - 4
    first, last = (int(spans.start.min()), int(spans.end.max()) + 1) if len(state) else (0, 1)
    frames_per_point = (last - first) / room
    least = _NARROWEST_MARK * frames_per_point
    true, missed, false = counts_of(row)
    counts = [f"Missed: {missed:,} of {true:,} true events. False: {false:,}."]
    if len(state) > _MOST_MARKS:
        reach = Spans(state * len(labels) + lane, spans.start, spans.end + int(least))
        spans = merged(reach)
        spans = spans._replace(end=spans.end - int(least))
        state, lane = np.divmod(spans.cell, len(labels))
        counts.append("Events too close to tell apart share a mark.")
    order = np.argsort(state % 2, kind="stable")  # errors are drawn last, over the rest
    spans, state, lane = Spans(*(each[order] for each in spans)), state[order], lane[order]
    top = lane + np.where(state < 2, -0.4, 0.03)
    end = np.maximum(spans.end + 1 - _GAP_AFTER_MARK * frames_per_point, spans.start + least)
    rows = records(
        x=spans.start, to=end, y=top, bottom=top + 0.37, state=np.array([*_STATES])[state]
    )
    x = number(
        "x", "Frame", ",d", domain=[first, float(end.max(initial=last))], nice=False, zero=False
    )
    x["axis"] |= {"tickMinStep": 1, "tickCount": int(room / 50)}
    y = number("y", None, domain=[-0.5, len(labels) - 0.5], reverse=True, nice=False)
    y["axis"] |= {
        "values": list(range(len(labels))),
        "tickCount": len(labels),
        "labelExpr": label_of([names[label] for label in labels]),
        "ticks": False,
        "labelPadding": 4,
        "labelOverlap": False,
    }
    colour = {
        "field": "state",
        "type": "nominal",
        "scale": {"domain": list(_STATES), "range": list(_STATES.values())},
        "legend": {"title": None, "columns": 4 if width > 330 else 2},
    }
    title, settings = f"Video {shortened([row.name], width - 100)[0]}", own.result.settings
    if row.mean_ap:
        title += f": {settings.ranked_name} {figure(row.mean_ap[settings.ranked_place])}"
    heading = {"text": title, "fontWeight": "bold", "subtitle": counts, "subtitleFontSize": 7}
    marks = layer("rect", x=x, x2={"field": "to"}, y=y, y2={"field": "bottom"}, color=colour)
    if not rows:  # a video with no event has only its heading
        x["axis"] = y["axis"] = None
    return {"title": heading, **plot(rows, room, max(1, 12 * len(labels)), marks)}
