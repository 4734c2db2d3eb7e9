"""The lesion task's part of the starter kit: one made-up mark in each case."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import SimpleITK

from rarescore.display import listed
from rarescore.files.output import csv_text
from rarescore.grand_challenge.validation import KIND_OF_SHAPE
from rarescore.inputs.outputs import wanted
from rarescore.organiser.starters import (
    SAMPLE,
    SIDE,
    Starter,
    algorithm_files,
    code,
    image_bytes,
    noise,
    noisy_scan,
    one_of,
    render,
    where_input_lies,
    where_output_goes,
)
from rarescore.tasks.lesions.geometry import Size
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.model import ClassScheme
from rarescore.tasks.lesions.organiser.sockets import job_sockets
from rarescore.tasks.lesions.settings import LesionSettings

_MAP = (
    "A map has the size of its image. It holds 0 for the background, and on all the voxels of each "
    "lesion one score above 0. A case with no lesion gets a map of zeros."
)
_SMALL_SIDE = 16
"""The sample's marks lie within so many pixels, and thus in any image."""
_Classes = Mapping[str, Sequence[str]]


def lesion_algorithm(settings: LesionSettings, schemes: Sequence[ClassScheme]) -> Starter:
    """An algorithm that marks the middle of its image. The settings must name shape and axes."""
    sockets, classes = job_sockets(settings, schemes), _classes(settings, schemes, "name")
    marks, *case_score = sockets.outputs
    further = {slug: sockets.further_path(slug) for slug in settings.further_inputs or ()}
    script = render(
        "marks.py",
        shape=settings.shape,
        kind=KIND_OF_SHAPE.get(str(settings.shape)),
        axes=settings.axes,
        in_pixels=settings.in_pixels,
        classes={key: names[0] for key, names in classes.items()},
        input_path=sockets.input_path,
        further=further,
        output_path=marks.path,
        case_score_path=case_score[0].path if case_score else None,
    )
    given = [f"Each job gets one {settings.axes}D image {where_input_lies(sockets)}."]
    if folders := [code(f"/input/{path}") for path in further.values()]:
        given.append(f"Any other scans of the case are in {listed(folders)}.")
    outputs = [_job_output(settings, where_output_goes(marks), classes)]
    outputs += [
        f"{where_output_goes(each)} holds the case's score: {wanted(settings.case_output)}."
        for each in case_score
    ]
    image = _made_up_image(settings)
    inputs = dict.fromkeys(["example.mha", *(f"example/{slug}.mha" for slug in further)], image)
    return Starter(given, outputs, algorithm_files(script, inputs), "example")


def _job_output(settings: LesionSettings, path: str, classes: _Classes) -> str:
    if settings.shape == "maps":
        return f"Each job writes one detection map into {path}, as an `.mha` file. {_MAP}"
    place = "a `point`" if settings.shape == "points" else "four `corners`, each"
    named = "".join(f" Its {code(key)} is {one_of(names)}." for key, names in classes.items())
    return (
        f'Each job writes {path}, as a "{KIND_OF_SHAPE[str(settings.shape)]}" object. A mark has '
        f"{place} as x, y and z, and a `probability` from 0 to 1.{named} {_coordinates(settings)}"
        + " Give 0 for z."
        * (settings.axes == 2)
    )


def _made_up_image(settings: LesionSettings) -> Any:
    if settings.axes == 3:
        return noisy_scan()
    image = noise(SIDE, SIDE)
    if settings.coordinate_range and not settings.in_pixels:
        lowest, highest = settings.coordinate_range
        image.SetOrigin([lowest] * 2)
        image.SetSpacing([(highest - lowest) / SIDE] * 2)
    return image


def lesion_file(
    settings: LesionSettings,
    schemes: Sequence[ClassScheme],
    ids: Sequence[str],
    sizes: Mapping[str, Size],
) -> Starter:
    """A table with the same mark in each case, or a zip of empty maps of these `sizes`."""
    given = [f"The organisers hand out the test set's {settings.axes}D images."]
    case_scores = []
    if settings.case_metrics:
        where = (
            "a CSV file beside the maps, with `id` and" if settings.shape == "maps" else "a column"
        )
        case_scores.append(
            f"The score of a whole case is {wanted(settings.case_output)}, in {where} "
            "`case_score`. Every case then needs a row. Without such scores, a case gets that of "
            "its highest mark."
        )
    if settings.shape == "maps":
        form = (
            "A submission is a zip file with a detection map for each case, named after its id, "
            f"such as `ID.mha`. {_MAP}"
        )
        if not sizes:
            form += " The sample's maps have one voxel, so it shows the form and cannot be scored."
        return Starter(given, [form, *case_scores], {f"{SAMPLE}.zip": _empty_maps(ids, sizes)})
    side = 1 if settings.coordinates == "shares" else _SMALL_SIDE
    lowest, highest = settings.coordinate_range or (0, side)
    near, far = (lowest + share * (highest - lowest) for share in (0.25, 0.5))
    mark: dict[str, object] = dict.fromkeys("xyz"[: settings.axes], far)
    if settings.shape == "boxes":
        mark = dict(zip(tables.BOX, (near, near, far, far), strict=True))
    mark[settings.score_column or "score"] = 0.5
    columns = _classes(settings, schemes, schemes[0].column if schemes else "name")
    mark |= {column: own[0] for column, own in columns.items()}
    header = [settings.id_column or "id", *mark]
    form = " ".join(
        [
            "A submission is a CSV file with one row for each mark, and the columns "
            f"{listed(list(map(code, header)))}.",
            *(f"{code(column)} is {one_of(own)}." for column, own in columns.items()),
            _coordinates(settings),
            "A higher score means that a mark is more likely a lesion.",
            "A case with no mark needs no row.",
        ]
    )
    sample = csv_text([header, *([name, *mark.values()] for name in ids)])
    wanted_forms = [form, *_detector_files(settings, schemes, sizes), *case_scores]
    return Starter(given, wanted_forms, {f"{SAMPLE}.csv": sample})


def _detector_files(
    settings: LesionSettings, schemes: Sequence[ClassScheme], sizes: Mapping[str, Size]
) -> list[str]:
    """A detector's own files, as far as these labels can take them without further settings."""
    if settings.shape != "boxes" or len(schemes) > 1 or settings.coordinates == "mm":
        return []
    forms = []
    if settings.in_pixels:
        forms.append(
            "A COCO file will do too, with `images` that are named after the ids, `categories` "
            "that are named after any classes, and a `score` in each of its `annotations`."
        )
    is_numbered = not schemes or (schemes[0].codes and not settings.mark_classes)
    if is_numbered and (sizes or not settings.in_pixels):
        names = [code(name) for scheme in schemes for name in scheme.names]
        order = f" The classes count from 0, in the order {listed(names)}." if names else ""
        forms.append(
            "A zip of YOLO files will do too. Each is named after its id, and has the score last "
            f"in each row.{order}"
        )
    return [" ".join(forms)] if forms else []


def _empty_maps(ids: Sequence[str], sizes: Mapping[str, Size]) -> bytes:
    """A zip of maps that state no geometry, and so lie on their masks voxel for voxel."""

    @cache
    def empty(size: Size) -> bytes:
        return image_bytes(SimpleITK.Image(size, SimpleITK.sitkUInt8))

    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in ids:
            archive.writestr(zipfile.ZipInfo(f"{name}.mha"), empty(sizes.get(name, (1, 1, 1))))
    return stream.getvalue()


def _classes(settings: LesionSettings, schemes: Sequence[ClassScheme], first_key: str) -> _Classes:
    """The classes that a mark may have, under each key or column. The first is one that counts."""
    first = list(settings.mark_classes or settings.classes or (schemes[0].names if schemes else ()))
    if settings.mark_name is not None:
        first = [settings.mark_name, *(settings.other_names or ())]
    others = {scheme.column: scheme.names for scheme in schemes[1:]}
    return {first_key: first, **others} if first else {}


def _coordinates(settings: LesionSettings) -> str:
    unit = "millimetres, by the image's origin and spacing"
    if settings.in_pixels:
        unit = "pixels from the image's top left, where x counts columns and y rows"
    if settings.coordinates == "shares":
        unit = "shares of the image's width and height"
    bounds = ""
    if settings.coordinate_range:
        bounds = " An x or y outside {:g} to {:g} is refused.".format(*settings.coordinate_range)
    return f"Coordinates are in {unit}.{bounds}"
