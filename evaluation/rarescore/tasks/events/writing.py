"""Events written as JSON, as an event table or as frame tables."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rarescore import limits
from rarescore.display import quoted
from rarescore.files.output import csv_text, new_file, new_folder, to_json, write_file
from rarescore.messages import UsageError
from rarescore.metrics.events import extents
from rarescore.tasks.events.model import Events

EVENT_SUFFIXES = (".json", ".csv", ".tsv", ".xlsx")
_SHEET_ROWS = 1_048_576


def write_events(events: Events, path: Path, *, force: bool) -> None:
    """JSON, or one event to a row as CSV, TSV or xlsx, by the path's extension."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_file(path, to_json(events.to_document()), force=force)
        return
    keys = ["start", "end", "label", *([] if events.score is None else ["score"])]
    rows: list[list[object]] = [["video_id", *keys]]
    for video in events.to_document()["videos"]:
        listed = [[*{**event, "label": str(event["label"])}.values()] for event in video["events"]]
        rows += [[video["video_id"], *row] for row in listed or [[""] * len(keys)]]
    if suffix != ".xlsx":
        write_file(path, csv_text(rows, _separator(path)), force=force)
        return
    if len(rows) > _SHEET_ROWS:
        raise UsageError(f"{path}: a sheet holds {_SHEET_ROWS:,} rows at most. Write JSON or CSV.")
    from xlsxwriter import Workbook

    stream = io.BytesIO()
    as_text = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with Workbook(stream, as_text) as book:
        sheet = book.add_worksheet("events")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    write_file(path, stream.getvalue(), force=force)


def write_frames(events: Events, path: Path, *, force: bool) -> None:
    """A row for every frame from each video's first event to its last.

    A path with an extension gets one table with a video_id column, and any other a folder with a
    table per video. A video with no events gets one empty frame, so that it is still named.
    """
    first, last = extents(
        events.spans, events.spans.cell // len(events.label_names), len(events.videos)
    )
    first, last = np.where(last < 0, 0, first), np.maximum(last, 0)
    if (total := sum((last - first + 1).tolist())) > limits.FRAME_ROWS:
        raise UsageError(
            f"{path}: the frames would take {total:,} rows, past the limit of "
            f"{limits.FRAME_ROWS:,}. Write events instead (--to events)."
        )
    header = ["index", *events.label_names]
    ranges = list(zip(events.videos, first.tolist(), last.tolist(), strict=True))
    if path.suffix:
        separator = _separator(path)
        with new_file(path, force=force) as draft, draft.open("w", encoding="utf-8") as stream:
            stream.write(csv_text([["video_id", *header]], separator))
            for name, low, high in ranges:
                prefix = csv_text([[name, ""]], separator).removesuffix("\n")
                stream.writelines(_lines(events.of_videos([name]), low, high, prefix, separator))
        return
    clash = len({name.casefold() for name in events.videos}) < len(ranges)
    for name in events.videos:
        if clash or name.startswith((".", "~$")) or set(name) & set('/\\:*?"<>|\0'):
            raise UsageError(
                f"{path}: the id {quoted(name)} cannot serve as a file's name. Write one table "
                "instead, such as frames.csv."
            )
    with new_folder(path) as draft:
        for name, low, high in ranges:
            with (draft / f"{name}.csv").open("w", encoding="utf-8") as stream:
                stream.write(csv_text([header]))
                stream.writelines(_lines(events.of_videos([name]), low, high, "", ","))


def _separator(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def _lines(video: Events, first: int, last: int, prefix: str, separator: str) -> Iterator[str]:
    runs = video.runs
    edges = np.unique(np.concatenate([[first, last + 1], runs.start, runs.end + 1]))
    flips = np.zeros((len(edges), len(video.label_names)), dtype=np.bool_)
    for frames in (runs.start, runs.end + 1):
        flips[np.searchsorted(edges, frames), runs.cell] = True
    active = np.logical_xor.accumulate(flips, axis=0)
    for low, high, row in zip(edges.tolist(), edges[1:].tolist(), active.tolist(), strict=False):
        marks = "".join(f"{separator}{int(mark)}" for mark in row)
        yield from (f"{prefix}{frame}{marks}\n" for frame in range(low, high))
