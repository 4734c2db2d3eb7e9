"""What a run's models say of the images that they have not seen.

out-of-fold.csv is for `score` and `compare`, and for the user to edit. out-of-fold.json keeps each
model's own logits, which an ensemble pools anew.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rarescore_baseline.scorer import Floats, LabelsError, Stored, csv_text, first_few, write_file
from rarescore_baseline.stills.pooling import Pool, pooled

TABLE, LOGITS = "out-of-fold.csv", "out-of-fold.json"


class OutOfFold(Stored):
    """out-of-fold.json."""

    format_version: Literal[1, 2]
    kind: Literal["out-of-fold"] = "out-of-fold"
    ids: list[str]
    positive: list[bool]
    columns: dict[str, list[str]]
    """The fold, the group, and the patient and centre if they are known."""
    logits: list[list[float]] = Field(min_length=1)
    """Recalibrated, with a row for each of the models that a fold has."""
    on_validation_set: bool = False
    """From format 2 on: whether the images also stopped and recalibrated some of those models."""

    @classmethod
    def of_run(cls, folder: Path) -> Self:
        """Read the file in a run's folder."""
        return cls.read(folder / LOGITS, "rarescore baseline train` or `finetune")

    @model_validator(mode="after")
    def _one_value_per_image(self) -> Self:
        lists: list[Sequence[object]] = [self.positive, *self.columns.values(), *self.logits]
        if set(map(len, lists)) != {len(self.ids)}:
            raise ValueError("its lists differ in length")
        return self

    def scores(self, pool: Pool) -> Floats:
        """Each image's pooled probability."""
        return pooled(np.array(self.logits), pool)

    def write(self, folder: Path, pool: Pool, extra: Mapping[str, Floats] = {}) -> None:
        """Write both files. The table comes last, and so says that a run is finished."""
        columns: dict[str, Sequence[object]] = {
            "filename": self.ids,
            "label": list(map(int, self.positive)),
            "score": self.scores(pool).tolist(),
            **{name: cells for name, cells in self.columns.items() if name == "fold"},
            **{name: values.tolist() for name, values in extra.items()},
            **self.columns,
        }
        write_file(folder / LOGITS, self.to_json(), force=True)
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        write_file(folder / TABLE, csv_text(rows), force=True)


def join_runs(folders: Sequence[Path]) -> OutOfFold:
    """All models of these runs. Their folds may differ, since no model scores what it has seen."""
    first, *others = tables = list(map(OutOfFold.of_run, folders))
    logits, columns = list(first.logits), dict(first.columns)
    for folder, other in zip(folders[1:], others, strict=True):
        ours, theirs = (set(zip(run.ids, run.positive, strict=True)) for run in (first, other))
        if odd := sorted({name for name, _ in ours ^ theirs}):
            raise LabelsError(
                f"{folder} and {folders[0]} differ in the images or labels of {first_few(odd)}. "
                "Train every run on the same label table. A run of --validation pools only with "
                "runs of `finetune` that have the same one."
            )
        place = {name: row for row, name in enumerate(other.ids)}
        rows = [place[name] for name in first.ids]
        logits += np.array(other.logits)[:, rows].tolist()
        for name, cells in other.columns.items():
            ordered = [cells[row] for row in rows]
            if name == "group":
                columns[name] = _joint_groups(columns.get(name, ordered), ordered)
            elif name in columns and columns[name] != ordered:
                del columns[name]
    return OutOfFold(
        format_version=2,
        ids=first.ids,
        positive=first.positive,
        columns=columns,
        logits=logits,
        on_validation_set=any(table.on_validation_set for table in tables),
    )


def _joint_groups(ours: list[str], theirs: list[str]) -> list[str]:
    """Images are in one group if either run says so. It takes the first of its names in `ours`."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(ours)
    first_of: dict[str, str] = {}
    for own, other in zip(ours, theirs, strict=True):
        joined.merge(first_of.setdefault(other, own), own)
    names: dict[str, str] = {}
    return [names.setdefault(joined[own], own) for own in ours]
