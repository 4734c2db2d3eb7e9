"""Labels from a folder of masks, perhaps with a table that describes the cases."""

from functools import partial

from rarescore.display import counted, first_few
from rarescore.files.sources import FileSet, Source
from rarescore.inputs.ids import repeated
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, voxels
from rarescore.tasks.lesions.inputs.beside import with_table_beside
from rarescore.tasks.lesions.model import (
    CaseRecord,
    LesionTruth,
)
from rarescore.tasks.lesions.regions import as_lesions
from rarescore.tasks.lesions.settings import LesionSettings

_VALUES_SHOWN = 8


def read_masks(files: FileSet, settings: LesionSettings, messages: Messages) -> LesionTruth:
    """A mask for each case, and perhaps a table of the cases' patients and centres."""
    masks = images.find_masks_or_maps(files, images.MASK_ENDING)
    names = [name for name, _ in masks]
    if not masks:
        raise InputError(f"{files.name}: there is no mask in it. Give the folder of the labels.")
    if twice := repeated(names):
        raise InputError(
            f"{files.name}: there are several masks for {counted(len(twice), 'case')}: "
            f"{first_few(twice)}. Keep one for each."
        )
    if others := images.passed_over(files):
        messages.note_on(
            files.name,
            f"left out {counted(len(others), 'file')} with no mask's name or "
            f"format: {first_few(others, 3)}.",
        )
    cases = with_table_beside(files, _read_cases(masks, files.name, settings), settings, messages)
    flat = all(case.size and case.size[2] == 1 for case in cases)
    return LesionTruth.of(files.name, "maps", 2 if flat else 3, cases)


def _read_cases(
    masks: list[tuple[str, Source]], title: str, settings: LesionSettings
) -> list[CaseRecord]:
    """A case for each mask. Unless the settings choose, all masks together hold one value."""
    read = partial(voxels.read_mask, of_lesions=settings.mask_values or "any")
    cases, values = [], set()
    with voxels.map_in_threads(read, [source for _, source in masks]) as found:
        for (name, _), mask in zip(masks, found, strict=True):
            values.update(mask.values)
            if settings.mask_values is None and len(values) > 1:
                raise _several_values(title, values)
            lesions = as_lesions(mask.regions, mask.size)
            cases.append(
                CaseRecord(id=name, size=mask.size, geometry=mask.geometry, lesions=lesions)
            )
    if values and isinstance(wanted := settings.mask_values, list) and values.isdisjoint(wanted):
        raise InputError(
            f"{title}: no mask holds any of mask_values. They hold {_listed(values)}. List those "
            "of the lesions."
        )
    return cases


def _listed(values: set[int]) -> str:
    return ", ".join(map(str, sorted(values)[:_VALUES_SHOWN]))


def _several_values(title: str, values: set[int]) -> InputError:
    return InputError(
        f"{title}: the masks hold several values besides 0, such as {_listed(values)}. List those "
        'of the lesions as mask_values in the settings, or set mask_values = "any". If JPEG or '
        "resizing left specks of other values, threshold the masks instead."
    )
