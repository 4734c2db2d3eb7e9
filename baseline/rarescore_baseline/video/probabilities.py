"""Frame probabilities to fuse and decode, and how they are read from any model's tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rarescore_baseline.ordering import seeded_order
from rarescore_baseline.scorer import (
    EventSettings,
    InputError,
    Ints,
    Messages,
    Singles,
    SubmissionError,
    Table,
    UsageError,
    blame,
    first_few,
    label_columns,
    open_files,
    quoted,
    repeated,
    stem,
    tables_of,
    track,
    video_rows,
)
from rarescore_baseline.video.tuning import Video


@dataclass(frozen=True)
class Evidence:
    """Videos whose probabilities can be had one at a time."""

    label_names: Sequence[str]
    members: Mapping[str, Sequence[str]]
    """The names of each backbone's heads."""
    videos: Sequence[str]
    read: Callable[[str], Video]
    heads_id: str | None = None
    trained_on: Sequence[str] = ()
    absent: Sequence[str] = ()
    """The labels for which no table has a column."""

    def each(self, videos: Sequence[str]) -> Iterator[Video]:
        """These videos, one by one."""
        return map(self.read, track(videos, "Videos"))


def evidence_of_tables(
    paths: Sequence[Path], settings: EventSettings, messages: Messages
) -> Evidence:
    """Each path holds the frame tables of one model, which counts as a backbone with one head."""
    names = [stem(path.resolve().name) for path in paths]
    if twice := repeated(names):
        raise UsageError(f"Two inputs are called {quoted(twice[0])}. Name each after its model.")
    absent: set[tuple[str, ...]] = set()
    with blame(SubmissionError):
        first, *others = models = [_read_model(path, settings, absent, messages) for path in paths]
    if len(absent) > 1:
        odd = sorted(set().union(*absent) - set.intersection(*map(set, absent)))
        raise SubmissionError(
            f"{paths[0]}: only some tables have a column for {first_few(odd)}. Give all the same."
        )
    for path, model in zip(paths[1:], others, strict=True):
        odd = sorted(first.keys() ^ model.keys())
        if odd := odd or [v for v in first if not np.array_equal(first[v][0], model[v][0])]:
            raise SubmissionError(
                f"{path} and {paths[0]} differ in the videos or frames of {first_few(odd)}. Give "
                "every model the same frames."
            )
    return Evidence(
        label_names=settings.labels,
        members=dict.fromkeys(names, ("table",)),
        videos=sorted(first, key=seeded_order),
        read=lambda name: Video(name, first[name][0], [model[name][1][None] for model in models]),
        absent=absent.pop(),
    )


def _read_model(
    path: Path, settings: EventSettings, absent: set[tuple[str, ...]], messages: Messages
) -> dict[str, tuple[Ints, Singles]]:
    if path.is_dir() and any(path.glob("*.npy")):
        raise UsageError(f"{path}: these look like features, not tables. Add --heads.")
    found = {}
    for source in track(open_files(path).data(messages), "Reading tables"):
        for table in tables_of(source, settings, messages):
            videos = list(video_rows(table, messages))
            values, missing = _values(table, settings.labels, messages)
            absent.add(missing)
            for name, frames, rows in videos:
                if name in found:
                    raise InputError(f"{table.name}: {quoted(name)} comes twice. Keep one table.")
                found[name] = frames, values.take(rows, axis=1)
    return found


def _values(
    table: Table, label_names: Sequence[str], messages: Messages
) -> tuple[Singles, tuple[str, ...]]:
    values = np.zeros((len(label_names), len(table.rows)), dtype=np.float32)
    columns = label_columns(table, label_names, messages)
    for label, column in columns.items():
        numbers = column.numbers()
        if len(wrong := np.flatnonzero(~((numbers >= 0) & (numbers <= 1)))):
            raise InputError(
                f"{table.place(int(wrong[0]))}: {quoted(column.name)} is "
                f"{quoted(column.text()[wrong[0]])}. Write probabilities from 0 to 1; pass logits "
                "through a sigmoid first."
            )
        values[label] = numbers
    return values, tuple(name for label, name in enumerate(label_names) if label not in columns)
