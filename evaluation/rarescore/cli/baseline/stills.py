"""What the steps on still images share: labels, folds, runs, and the out-of-fold result."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, get_args

import numpy as np

from rarescore.arrays import Pixels, Singles
from rarescore.baseline.stills.out_of_fold import TABLE, OutOfFold
from rarescore.baseline.stills.pooling import Pool
from rarescore.cases import roles
from rarescore.cli import options
from rarescore.display import counted, first_few, percent, printable, quoted
from rarescore.errors import InputError, LabelsError, UsageError
from rarescore.files.tables.columns import Column
from rarescore.remarks import Remarks
from rarescore.tasks.detection.api import ppv_at_recall
from rarescore.tasks.detection.groups import find_column
from rarescore.tasks.detection.inputs.stills import find_images
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings

if TYPE_CHECKING:
    from rarescore.baseline.stills.labelled import Labelled

FOLDS = 5


def add_folds(parser: ArgumentParser) -> None:
    """How the images are split, and the target of the recalibration."""

    def folds(text: str) -> int | str:
        if text.lstrip("-").isdecimal() and int(text) < 2:
            raise ArgumentTypeError("give 2 or more, or the name of a column")
        return int(text) if text.isdecimal() else text

    def similarity(text: str) -> float:
        if not 0.3 <= float(text) <= 1:
            raise ArgumentTypeError("give a number from 0.3 to 1")
        return float(text)

    group = parser.add_argument_group("folds of stills")
    group.add_argument(
        "--folds",
        type=folds,
        metavar="N|COLUMN",
        help=f"default: the labels' fold column, or {FOLDS}; `centre` leaves one centre out",
    )
    group.add_argument(
        "--similarity",
        type=similarity,
        metavar="S",
        help="from which two images are near-duplicates (default 0.6; 1 for copies alone)",
    )
    options.add_settings(parser, "target of stills", ["ratio", "recall"])


def add_runs(parser: ArgumentParser) -> None:
    """Runs to pool, and a folder to write."""
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="of `finetune`, `train` or `ensemble`"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    add_pool(parser)


def add_pool(parser: _ActionsContainer) -> None:
    """`--pool`."""
    parser.add_argument(
        "--pool", choices=get_args(Pool), help="default: mean, unless every run says noisy-or"
    )


def match_images(
    truth: Truth, labels: Path, folder: Path, paths: Sequence[Path], remarks: Remarks
) -> list[int]:
    """The place in `paths` of each labelled image."""
    if truth.cases.ids is None:
        raise LabelsError(f"{labels}: no column names the images. Give --id-column.")
    found = find_images(truth.cases.ids, folder, paths, remarks)
    if faults := [str(each) for each in found if isinstance(each, InputError)]:
        raise LabelsError(
            f"{labels}: {folder} lacks {counted(len(faults), 'labelled image')}. {faults[0]} Add "
            "the images, or remove their labels."
        )
    place = {path: number for number, path in enumerate(paths)}
    return [place[path] for path in found if isinstance(path, Path)]


def wanted_folds(arguments: Namespace, truth: Truth, usual: int, remarks: Remarks) -> int | Column:
    """The column that --folds names, or the labels' own folds, or else a number."""
    wanted: int | str | None = arguments.folds
    if isinstance(wanted, str):
        if column := find_column(truth.columns, wanted):
            return column
        names = first_few([column.name for column in truth.columns if column.key], 12)
        raise UsageError(f"--folds {printable(wanted)}: the labels have only the columns {names}.")
    own = next((column for column in truth.columns if column.key in roles.FOLD), None)
    if own and wanted in (None, len(set(own.text()))):
        return own
    if own:
        remarks.note(
            f"--folds {wanted} draws new folds, in place of the column {quoted(own.name)}."
        )
    return wanted or usual


def split_images(
    arguments: Namespace,
    truth: Truth,
    settings: DetectionSettings,
    wanted: int | Column,
    looks: Pixels | Singles,
    remarks: Remarks,
) -> "Labelled":
    """The images with their folds. `looks` are thumbnails or, for want of those, features."""
    from rarescore.baseline.stills import folds
    from rarescore.baseline.stills.labelled import Labelled

    ids = list(truth.cases.ids or ())
    if (patient := truth.patient_numbers) is None:
        patient = np.unique(ids, return_inverse=True)[1]
        remarks.note(
            "Patients are unknown. If a patient has several images, the out-of-fold figures are "
            "too good; give a label table with patient_id."
        )
    if looks.dtype == np.uint8:
        pairs = folds.near_duplicates(
            looks.astype(np.uint8), truth.positive, patient, arguments.similarity, remarks
        )
    else:
        pairs = folds.equal_features(looks.astype(np.float32))
        remarks.note(
            "The features come with no thumbnails, so only exact copies of an image are kept "
            "together. `baseline extract` into a new folder writes them."
        )
    made = folds.make_folds(truth.positive, patient, pairs, wanted, settings.seed, remarks)
    columns = {"patient_id": truth.patients, "centre": find_column(truth.columns, "centre")}
    known = {name: column.text() for name, column in columns.items() if column}
    return Labelled(ids, truth.positive, made, known, settings.ratio, settings.recall)


def summary(folder: Path, table: OutOfFold, pool: Pool, ratio: float, recall: float) -> str:
    """The out-of-fold figures of a run, and where to see more."""
    from sklearn.metrics import roc_auc_score

    scores = table.scores(pool)
    return (
        f"Out of fold: AUROC {roc_auc_score(table.positive, scores):.4f}, and a PPV of "
        f"{ppv_at_recall(table.positive, scores, recall, ratio):.4f} at {percent(recall)} recall "
        f"and {ratio:g}:1. See `rarescore score {quote(str(folder / TABLE))}`."
    )
