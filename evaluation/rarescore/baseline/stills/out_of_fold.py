"""What a run's models say of the images that they have not seen.

out-of-fold.csv is for `score` and `compare`, and for the user to edit. out-of-fold.json keeps each
model's own logits, which an ensemble pools anew.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rarescore.arrays import Floats
from rarescore.baseline.stills.pooling import Pool, pooled
from rarescore.display import first_few
from rarescore.errors import LabelsError
from rarescore.files.output import csv_text, write_file
from rarescore.files.stored import Stored

TABLE, LOGITS = "out-of-fold.csv", "out-of-fold.json"


class OutOfFold(Stored):
    """out-of-fold.json."""

    kind: Literal["out-of-fold"] = "out-of-fold"
    ids: list[str]
    positive: list[bool]
    columns: dict[str, list[str]]
    """The fold, the group, and the patient and centre if they are known."""
    logits: list[list[float]] = Field(min_length=1)
    """Recalibrated, with a row for each of the models that a fold has."""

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
    maker = "rarescore baseline train` or `finetune"
    first, *others = (OutOfFold.read(folder / LOGITS, maker) for folder in folders)
    logits, columns = list(first.logits), dict(first.columns)
    for folder, other in zip(folders[1:], others, strict=True):
        ours, theirs = (set(zip(run.ids, run.positive, strict=True)) for run in (first, other))
        if odd := sorted({name for name, _ in ours ^ theirs}):
            raise LabelsError(
                f"{folder} and {folders[0]} differ in the images or labels of {first_few(odd)}. "
                "Train every run on the same label table."
            )
        place = {name: row for row, name in enumerate(other.ids)}
        rows = [place[name] for name in first.ids]
        logits += np.array(other.logits)[:, rows].tolist()
        for name, cells in other.columns.items():
            if name in columns and columns[name] != [cells[row] for row in rows]:
                del columns[name]
    return first.model_copy(update={"logits": logits, "columns": columns})
