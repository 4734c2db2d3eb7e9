"""The lesion function of the Python interface."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from rarescore.challenge.opening import open_as_task
from rarescore.files.sources import as_files
from rarescore.inputs.schema import as_column_names
from rarescore.messages import InputError, LabelsError, Messages, SubmissionError, blame
from rarescore.tasks.lesions.inputs.tables import BOX
from rarescore.tasks.lesions.result import LesionResult


def score_lesions(
    truth: Any,
    marks: Any,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    metrics: Mapping[str, Mapping[str, Any]] | None = None,
    threshold: float | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    by: str | Sequence[str] | None = None,
    plugin: str | os.PathLike[str] | None = None,
    images: str | os.PathLike[str] | None = None,
) -> LesionResult:
    """Score points, boxes or detection maps against the lesions.

    Parameters
    ----------
    truth, marks : path, DataFrame, dict of columns or list of rows
        Anything that ``rarescore score`` reads, or such a table or COCO document in memory. Masks,
        maps, YOLO and VOC files are given as folders. A ground-truth folder brings its settings,
        which the other arguments override. Or both are torchvision's lists, with a dict of `boxes`
        as two corners, `labels` and for marks `scores` for each image, in the same order.
    preset : {"luna16", "picai", "midog25-detection", "coco"}, optional
        A published challenge whose settings to start from.
    settings : dict or path, optional
        Any keys of a settings file, such as `hit`, `matching` and `duplicates`.
    metrics : dict, optional
        Each metric's name and definition, as under ``[metrics]`` in a settings file.
    threshold : float, optional
        A threshold that was fixed beforehand. The metrics are then the F1, sensitivity, PPV and
        false positives per case of the marks that score at least this.
    seed, iterations : int, default 0 and 1000
        Of the bootstrap samples of the cases or patients. They affect only the intervals.
    by : str or list, optional
        A column of `truth`, or several, such as the centre. Each group of cases is then scored
        too, and the result's ``to_dict()`` lists them under ``groups``.
    plugin : path, optional
        A Python file with a challenge's own readers. Its code is run.
    images : path, optional
        The folder of the images. It gives their sizes, and beside YOLO or VOC lists the cases.

    Returns
    -------
    LesionResult

    Examples
    --------
    >>> import rarescore
    >>> lesions = {"id": ["a", "b"], "x": [10, None], "y": [10, None], "diameter": [8, None]}
    >>> marks = {"id": ["a", "b"], "x": [11, 50], "y": [12, 50], "score": [0.6, 0.9]}
    >>> rarescore.score_lesions(lesions, marks, metrics={"AP": {"kind": "lesion_ap"}}).score
    0.5
    """
    changes = {
        "preset": preset,
        "settings": settings,
        "metrics": metrics,
        "threshold": threshold,
        "seed": seed,
        "iterations": iterations,
        "plugin": plugin,
        "images": None if images is None else Path(images),
    }
    if _is_by_image(truth) and _is_by_image(marks):
        if len(truth) != len(marks):
            raise SubmissionError(
                f"marks: there are {len(marks):,} images, but truth has {len(truth):,}. Give both "
                "a dict for each image, in the same order."
            )
        truth, marks = _rows_of(truth, "truth"), _rows_of(marks, "marks")
    messages = Messages()
    with blame(LabelsError):
        challenge = open_as_task("lesions", as_files(truth, "truth"), changes, messages)
    with blame(SubmissionError):
        matches = challenge.match(challenge.read(as_files(marks, "marks"), messages))
    return cast(LesionResult, challenge.score(matches, messages, as_column_names(by)))


def _is_by_image(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(
        isinstance(each, Mapping) and "boxes" in each for each in given
    )


def _rows_of(images: Sequence[Mapping[str, Any]], name: str) -> list[dict[str, Any]]:
    """The rows of a table for torchvision's dicts. Each image's place is its id."""
    titles = {"boxes": "box", "labels": "class", "scores": "score", "iscrowd": "iscrowd"}
    rows: list[dict[str, Any]] = []
    for number, image in enumerate(images):
        given = {title: image[key] for key, title in titles.items() if key in image}
        own = []
        try:
            for values in zip(*given.values(), strict=True):
                row = dict(zip(given, values, strict=True))
                own.append(dict(zip(BOX, row.pop("box"), strict=True)) | row)
        except (ValueError, TypeError):
            raise InputError(
                f"{name}, image {number}: give each box four numbers, and one label and score."
            ) from None
        rows += [{"id": number} | row for row in own or [dict.fromkeys(BOX)]]
    return rows
