"""The images or scans of each case, in a folder that an organiser gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rarescore.display import quoted
from rarescore.inputs.ids import without_extension
from rarescore.inputs.image_files import find_images
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs.formats import size_of
from rarescore.tasks.lesions.model import CaseRecord, Size
from rarescore.tasks.lesions.settings import LesionSettings


class Geometry(NamedTuple):
    """An image's voxels along each axis, and where they lie in millimetres."""

    size: Size
    origin: tuple[float, ...]
    spacing: tuple[float, ...]


def geometry_of(path: Path) -> Geometry:
    """What the header of a case's own image says."""
    from rarescore.files.stacks import read_header

    header = read_header(path)
    return Geometry(size_of(header), header.GetOrigin(), header.GetSpacing())


def find_case_images(
    cases: Sequence[CaseRecord], folder: Path, paths: Sequence[Path], settings: LesionSettings
) -> list[Path]:
    """Each case's file among the folder's `paths`, named after its id or else its public id."""
    ending = settings.image_ending
    spellings = [[case.id for case in cases], [case.public_name for case in cases]]
    if ending:
        spellings.insert(0, [without_extension(case.id) + ending for case in cases])
    try:
        return _require_all(_best_found(spellings, folder, paths))
    except InputError as error:
        hint = "If the images' names end in a word such as _t2w, set image_ending to it."
        raise error if ending else error.with_remedy(hint) from None


def find_further_images(
    cases: Sequence[CaseRecord],
    folder: Path,
    paths: Sequence[Path],
    settings: LesionSettings,
    messages: Messages,
) -> dict[str, list[Path]]:
    """Each case's file for each socket of `further_inputs`. All cases have one, or none has."""
    paths_of_socket = {}
    for slug, ending in (settings.further_inputs or {}).items():
        spellings = [
            [without_extension(case.id) + ending for case in cases],
            [f"{case.public_name}/{slug}" for case in cases],  # as `pack` wrote them
        ]
        found = _best_found(spellings, folder, paths)
        if any(isinstance(each, Path) for each in found):
            paths_of_socket[slug] = _require_all(found)
        else:
            messages.warn(
                f"No image's name ends in {quoted(ending)}, so the phase has none for {slug}."
            )
    return paths_of_socket


def _best_found(
    spellings: Sequence[Sequence[str]], folder: Path, paths: Sequence[Path]
) -> list[Path | InputError]:
    """Each case's file or fault, under the first spelling of the names that finds the most."""
    tries = []
    for names in spellings:
        found = find_images(names, folder, paths, Messages())
        if all(isinstance(each, Path) for each in found):
            return found
        tries.append(found)
    return max(tries, key=lambda found: sum(isinstance(each, Path) for each in found))


def _require_all(found: Sequence[Path | InputError]) -> list[Path]:
    paths = []
    for each in found:
        if isinstance(each, InputError):
            raise each
        paths.append(each)
    return paths
