"""Where points and boxes lie in their image. `pack`, `rehearse` and `check` share this rule."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.display import counted, quoted
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.geometry import Geometry, Size
from rarescore.tasks.lesions.inputs.images import find_case_images, size_of
from rarescore.tasks.lesions.inputs.units import unit_of
from rarescore.tasks.lesions.model import CaseRecord, Form, LesionTruth, Marks
from rarescore.tasks.lesions.settings import LesionSettings

_UNITS = {
    "pixels": "pixels",
    "mm": "millimetres, by the image's origin and spacing",
    "shares": "shares of the image's width and height",
}
_ONLY_PIXELS = (".webp", ".gif", ".ppm")
"""SimpleITK does not read these. It reads a JPEG, but passes over its EXIF rotation."""


def centres_in_voxels(places: Floats, form: Form, geometry: Geometry) -> Floats:
    """The centre of each place in millimetres, as an index of its image. Shape (places, axes)."""
    centres = places if form.shape == "points" else np.mean(np.hsplit(places, 2), axis=0)
    offsets = np.zeros((len(centres), 3))
    offsets[:, : form.axes] = centres - geometry.origin[: form.axes]
    return np.asarray(np.linalg.solve(geometry.steps, offsets.T).T[:, : form.axes], np.float64)


def are_outside(indexes: Floats, size: Size) -> Bools:
    """Which indexes lie outside an image, whether they count from a voxel's centre or corner."""
    return np.asarray(((indexes < -1) | (indexes > size[: indexes.shape[1]])).any(axis=1))


def on_image(case: CaseRecord, path: Path) -> CaseRecord:
    """The case with the size and the geometry of its image, as that is shown."""
    from rarescore.files.images import image_size
    from rarescore.files.stacks import read_header

    suffix = path.suffix.lower()
    header = None if suffix in _ONLY_PIXELS else read_header(path)
    is_photograph = header is None or suffix in (".jpg", ".jpeg")
    size = (*image_size(path, upright=True), 1) if is_photograph else size_of(header)
    geometry = Geometry() if header is None else Geometry.of(header)
    return case.model_copy(update={"size": size, "geometry": geometry})


def on_images(truth: LesionTruth, folder: Path, settings: LesionSettings) -> LesionTruth:
    """Each case `on_image`, unless it has a mask. One that has no image there is refused."""
    from rarescore.files.images import list_images

    paths = find_case_images(truth.records, folder, list_images(folder), settings)
    cases = [
        case if truth.shape == "maps" and case.size else on_image(case, path)
        for case, path in zip(truth.records, paths, strict=True)
    ]
    if truth.shape == "points" and not (settings.axes or truth.has_lesion.any()):
        truth = replace(truth, axes=max(truth.axes, *map(axes_of, cases)))
    return truth.with_records(cases)


def axes_of(case: CaseRecord) -> Literal[2, 3]:
    """Those of its image."""
    return 3 if case.size and case.size[2] > 1 else 2


def fault_of_marks(places: Floats, form: Form, case: CaseRecord, unit: str | None) -> str | None:
    """The refusal of marks whose centre lies outside their image, as those in a wrong unit do.

    There is none where too little is known of the image. A 3D one always takes millimetres.
    """
    unit = "mm" if form.axes == 3 else unit or "pixels"
    if case.size is None or (unit == "mm" and case.geometry is None):
        return None
    indexes = centres_in_voxels(places, form, (unit == "mm" and case.geometry) or Geometry())
    if unit == "shares":
        indexes = indexes * case.size[:2]
    if not (is_outside := are_outside(indexes, case.size)).any():
        return None
    place = ", ".join(f"{coordinate:g}" for coordinate in places[is_outside][0])
    return (
        f"the mark at {place} lies outside the image. Give x first, and in {_UNITS[unit]}. Drop "
        "any mark that lies in padding."
    )


def refuse_marks_outside(
    marks: Marks, truth: LesionTruth, settings: LesionSettings, name: str, messages: Messages
) -> None:
    """Refuse a submission's marks once, in the first case that has a `fault_of_marks`."""
    if truth.shape == "maps" or not any(case.size for case in truth.records):
        return
    unit, order = unit_of(truth, settings), np.argsort(marks.case, kind="stable")
    numbers, starts = np.unique(marks.case[order], return_index=True)
    cases = [truth.records[number] for number in numbers]
    faults = [
        f"{name}, case {quoted(case.id)}: {fault}"
        for case, places in zip(cases, np.split(marks.place[order], starts)[1:], strict=True)
        if (fault := fault_of_marks(places, truth.form, case, unit))
    ]
    if faults:
        others = f" The same holds in {counted(len(faults) - 1, 'more case')}." * (len(faults) > 1)
        messages.problem(InputError(faults[0] + others))
