"""Which files are masks or detection maps, and which case each belongs to."""

from dataclasses import replace

from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, Source
from rarescore.messages import Messages
from rarescore.tasks.lesions.inputs import tables

MASK_ENDING, MAP_ENDING = "_label", "_detection_map"
ENDINGS = MASK_ENDING, MAP_ENDING
VOLUME_SUFFIXES = (".mha", ".mhd", ".nii", ".nii.gz", ".nrrd")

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
    return [table for each in sources for table in read_tables(each, tables.WORDS, messages, sheet)]
