"""Which files are masks, detection maps or the cases' own images, and which case each is of."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rarescore.display import quoted
from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.inputs.ids import without_extension
from rarescore.inputs.image_files import find_images
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.geometry import Geometry, Grid
from rarescore.tasks.lesions.inputs import tables
from rarescore.tasks.lesions.model import CaseRecord, Size
from rarescore.tasks.lesions.settings import LesionSettings

MASK_ENDING, MAP_ENDING = "_label", "_detection_map"
ENDINGS = MASK_ENDING, MAP_ENDING
VOLUME_SUFFIXES = (".mha", ".mhd", ".nii", ".nii.gz", ".nrrd", ".nhdr")

# SimpleITK's reader is named, so that a file cannot pass for one format and be read as another.
_SUFFIXES_OF_READER = {
    "BioRadImageIO": (".pic",),
    "BMPImageIO": (".bmp",),
    "GDCMImageIO": (".dcm", ".dicom"),
    "GiplImageIO": (".gipl", ".gipl.gz"),
    "HDF5ImageIO": (".h5", ".hd5", ".hdf", ".hdf5"),
    "JPEG2000ImageIO": (".jp2", ".j2k"),
    "JPEGImageIO": (".jpg", ".jpeg"),
    "LSMImageIO": (".lsm",),
    "MetaImageIO": (".mha", ".mhd"),
    "MINCImageIO": (".mnc", ".mnc2"),
    "MRCImageIO": (".mrc", ".rec"),
    "NiftiImageIO": (".nii", ".nii.gz", ".hdr", ".hdr.gz"),
    "NrrdImageIO": (".nrrd", ".nhdr"),
    "PNGImageIO": (".png",),
    "StimulateImageIO": (".spr",),
    "TIFFImageIO": (".tif", ".tiff"),
    "VTKImageIO": (".vtk",),
}
READERS = {suffix: reader for reader, each in _SUFFIXES_OF_READER.items() for suffix in each}
VOXELS_OF_HEADER = {".hdr": ".img", ".hdr.gz": ".img.gz", ".spr": ".sdt"}
"""These headers have their voxels in a file of the same name, with this extension."""
_VOXEL_SUFFIXES = (".raw", ".zraw", *VOXELS_OF_HEADER.values())
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")


# Masks and detection maps


def image_suffix(source: Source) -> str | None:
    """The extension of a file that could be a mask or map."""
    return next(filter(source.path.name.lower().endswith, READERS), None)


def image_stem(source: Source) -> str:
    """An image's name without its folders and extension."""
    return source.path.name[: -len(image_suffix(source) or "") or None]


def find_masks_or_maps(files: FileSet, ending: str) -> list[tuple[str, Source]]:
    """The masks or the maps among the files, each with the name of its case.

    Where names end in `MASK_ENDING` or `MAP_ENDING`, only those with the given `ending` count. So
    masks and maps may share a folder, and neither is ever taken for the other.
    """
    images = [(image_stem(source), source) for source in files.sources if image_suffix(source)]
    if not any(stem.lower().endswith(ENDINGS) for stem, _ in images):
        return images
    return [(stem[: -len(ending)], each) for stem, each in images if stem.lower().endswith(ending)]


def passed_over(files: FileSet) -> list[str]:
    """The files that are no mask, no map and no table, and hold no voxels of one."""
    used = {source for ending in ENDINGS for _, source in find_masks_or_maps(files, ending)}
    return [
        str(source.path)
        for source in files.sources
        if source not in used
        and not source.path.name.lower().endswith((*_TABLE_SUFFIXES, *_VOXEL_SUFFIXES))
    ]


def without_images(files: FileSet) -> FileSet:
    """The files that are no images."""
    return replace(files, sources=tuple(each for each in files.sources if not image_suffix(each)))


def images_are_the_data(files: FileSet) -> bool:
    """Whether the images among the files are masks or maps, and not pictures beside a sheet."""
    stems = [image_stem(source).lower() for source in files.sources if image_suffix(source)]
    if not stems or any(stem.endswith(ENDINGS) for stem in stems):
        return bool(stems)
    return not any(map(tables.shape_of, tables_beside(files, None, Messages())))


def holds_masks_and_maps(files: FileSet) -> bool:
    """Whether some images are named as masks, and others as maps."""
    masks, maps = find_masks_or_maps(files, MASK_ENDING), find_masks_or_maps(files, MAP_ENDING)
    return bool(masks and maps) and masks != maps  # with no endings, both lists hold every image


def tables_beside(files: FileSet, sheet: str | None, messages: Messages) -> list[Table]:
    """The tables in a folder of images."""
    sources = [each for each in files.sources if each.path.suffix.lower() in _TABLE_SUFFIXES]
    return [
        table
        for each in sources
        if each.json is None  # the platform calls any single upload predictions.csv
        for table in read_tables(each, tables.SCHEMA.words, messages, sheet)
    ]


# The cases' own images, in a folder that an organiser gives


def size_of(image_or_header: Any) -> Size:
    """The voxels along x, y and z."""
    width, height, depth = [*image_or_header.GetSize(), 1, 1][:3]
    return width, height, depth


def geometry_of(path: Path) -> Grid:
    """What the header of a case's own image says."""
    from rarescore.files.stacks import read_header

    header = read_header(path)
    return Grid(size=size_of(header), **Geometry.of(header).model_dump())


def find_case_images(
    cases: Sequence[CaseRecord], folder: Path, paths: Sequence[Path], settings: LesionSettings
) -> list[Path]:
    """Each case's file among the folder's `paths`. A case without one is refused."""
    try:
        return _require_all(look_for_case_images(cases, folder, paths, settings))
    except InputError as error:
        hint = "If the images' names end in a word such as _t2w, set image_ending to it."
        raise error if settings.image_ending else error.with_remedy(hint) from None


def look_for_case_images(
    cases: Sequence[CaseRecord], folder: Path, paths: Sequence[Path], settings: LesionSettings
) -> list[Path | InputError]:
    """Each case's file, named after its id or else its public id, or why there is none."""
    spellings = [[case.id for case in cases], [case.public_name for case in cases]]
    if ending := settings.image_ending:
        spellings.insert(0, [without_extension(case.id) + ending for case in cases])
    return _best_found(spellings, folder, paths)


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
