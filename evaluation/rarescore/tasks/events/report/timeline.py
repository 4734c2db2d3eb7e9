"""Truth above prediction for each label along a video."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rarescore.arrays import Ints
from rarescore.display import counted, figure, first_few, printable, quoted
from rarescore.errors import UsageError
from rarescore.remarks import Remarks
from rarescore.report.charts import BLUE, ORANGE, footnote, label_of, layer, number, records, render
from rarescore.report.page import page_text
from rarescore.report.parts import Figure, Section, Spec
from rarescore.tasks.events.metrics.cuts import merged
from rarescore.tasks.events.metrics.matching import match
from rarescore.tasks.events.model import Events, Spans
from rarescore.tasks.events.result import EventResult, Row
from rarescore.tasks.events.scoring import HIT_IOU

CAPTION = (
    "For each label the truth is the upper lane and the prediction the lower. A hit has IoU "
    f"{HIT_IOU} or more. An event is drawn at least a pixel wide."
)
_STATES = {
    "true, found": "#b0b0b0",
    "true, missed": "#000000",
    "predicted, hit": BLUE,
    "predicted, false": ORANGE,
}
_WIDTH = 800
_MOST_IN_A_PICTURE = 10


def lanes(truth: Events, predicted: Events) -> tuple[Spans, Ints]:
    """Both sides' spans in one video, and each one's place in `_STATES`."""
    taken = match(truth.spans, predicted.spans, HIT_IOU)
    missed = ~np.isin(np.arange(len(truth.spans.cell)), taken)
    both = Spans(*map(np.concatenate, zip(truth.spans, predicted.spans, strict=True)))
    return both, np.concatenate([missed, 2 + (taken < 0)])


def timeline(
    truth: Events, predicted: Events, row: Row, result: EventResult, prefix: str = ""
) -> Spec:
    """One video. Labels that neither side has are left out."""
    spans, state = lanes(truth.of_videos([row.name]), predicted.of_videos([row.name]))
    labels, lane = np.unique(spans.cell, return_inverse=True)
    first, last = int(spans.start.min()), int(spans.end.max()) + 1
    # Events of one state that share a pixel are drawn as one.
    pixel = max(1, (last - first) // (2 * _WIDTH))
    drawn = merged(Spans(state * len(labels) + lane, spans.start // pixel, spans.end // pixel))
    state, lane = np.divmod(drawn.cell, len(labels))
    top = lane + np.where(state < 2, -0.38, 0.03)
    end = np.maximum((drawn.end + 1) * pixel, drawn.start * pixel + (last - first) / _WIDTH)
    rows = records(
        x=drawn.start * pixel,
        to=end,
        y=top,
        bottom=top + 0.35,
        state=np.array(list(_STATES))[state],
    )
    x = number(
        "x",
        "Frame",
        ",d",
        domain=[first // pixel * pixel, float(end.max())],
        nice=False,
        zero=False,
    )
    x["axis"] |= {"tickMinStep": 1, "tickCount": 8}
    y = number("y", None, domain=[-0.5, len(labels) - 0.5], reverse=True, nice=False)
    names = label_of([truth.labels[label] for label in labels])
    y["axis"] |= {
        "values": list(range(len(labels))),
        "tickCount": len(labels),
        "labelExpr": names,
        "ticks": False,
        "labelPadding": 6,
        "labelOverlap": False,
        "minExtent": 110,
    }
    scale = {"domain": list(_STATES), "range": list(_STATES.values())}
    colour = {
        "field": "state",
        "type": "nominal",
        "scale": scale,
        "legend": {"title": None, "orient": "top"},
    }
    scores = ", ".join(
        f"{name} {figure(value)}" for name, value in zip(result.map_names, row.mean_ap, strict=True)
    )
    return {
        "title": printable(f"{prefix}Video {row.name}: {scores}"),
        "data": {"values": rows},
        "width": _WIDTH,
        "height": 26 * len(labels),
        **layer("rect", x=x, x2={"field": "to"}, y=y, y2={"field": "bottom"}, color=colour),
    }


def worst_first(result: EventResult) -> list[Row]:
    """The videos by the ranked mAP."""
    place = result.settings.ranked_place
    return sorted(result.per_video, key=lambda row: row.mean_ap[place])


def draw_timelines(
    truth: Events,
    predicted: Events,
    result: EventResult,
    path: Path,
    videos: Sequence[str] | None,
    remarks: Remarks,
) -> bytes:
    """The content of `score --timeline`, in the format that the path's extension names."""
    kind = path.suffix.lower()[1:]
    if kind not in ("html", "svg", "png", "pdf"):
        raise UsageError(
            f"{path}: a timeline is written as .html, .svg, .png or .pdf. Change the name."
        )
    rows = worst_first(result)
    if videos:
        known = {row.name: row for row in rows}
        if unknown := [video for video in videos if video not in known]:
            raise UsageError(
                f"--video {quoted(unknown[0])} is not a scored video. They are "
                f"{first_few(list(known), 10)}."
            )
        rows = [known[video] for video in dict.fromkeys(videos)]
    elif kind != "html" and len(rows) > _MOST_IN_A_PICTURE:
        remarks.note(
            f"{path}: it shows the {_MOST_IN_A_PICTURE} lowest-scoring of "
            f"{counted(len(rows), 'video')}. "
            "Choose others with --video, or write .html for all."
        )
        rows = rows[:_MOST_IN_A_PICTURE]
    specs = [timeline(truth, predicted, row, result) for row in rows]
    if kind != "html":
        return render({"title": footnote(CAPTION), "vconcat": specs, "spacing": 24}, kind)
    figures = [Figure(f"video-{number}", "", spec) for number, spec in enumerate(specs)]
    drawn = {each.name: render(each.spec, "svg") for each in figures}
    return page_text(
        "Timelines", [], [Section("", [CAPTION, *figures])], drawn, linked=False
    ).encode()
