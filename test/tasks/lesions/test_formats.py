"""Masks and maps as other tools write them, and files that were damaged on their way."""

import gzip
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from rarescore.files.sources import open_files
from rarescore.files.stacks import read_pixels
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.formats import read_mask_or_map
from rarescore.tasks.lesions.inputs.voxels import read_map
from support.commands import run
from support.lesion_files import block, evaluate, simulated_scan, write_image

pytestmark = pytest.mark.filterwarnings("ignore:Corrupt EXIF")
GREY = block(200, (10, 13)).astype(np.uint8)
OPAQUE = np.full_like(GREY, 255)


def source(name):
    return next(each for each in open_files(".").sources if each.path.name == name)


def read(name):
    image = read_mask_or_map(source(name), name)
    return image.values.tolist()


def with_palette(places, *colours):
    picture = Image.fromarray(places.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (Image.fromarray(np.dstack([GREY, OPAQUE])), GREY),
        (Image.fromarray(np.dstack([GREY, GREY, GREY, OPAQUE])), GREY),
        (Image.fromarray(np.dstack([GREY, GREY, GREY, OPAQUE * (GREY > 0)])), GREY),
        (with_palette(GREY > 0, [0] * 3, [200] * 3), GREY),
        (with_palette(GREY == 0, [200] * 3, [0] * 3), GREY),
        (with_palette(GREY // 100, [0, 0, 0], [128, 0, 0], [0, 128, 0]), GREY // 100),
        (Image.fromarray(GREY > 0), OPAQUE * (GREY > 0)),
    ],
)
def test_alpha_a_palette_and_one_bit_are_read(suffix, picture, expected):
    picture.save(f"a{suffix}")
    assert read(f"a{suffix}") == [expected.tolist()]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("picture", "words"),
    [
        (Image.fromarray(np.dstack([0 * GREY, GREY])), "transparency"),
        (Image.fromarray(np.dstack([GREY, GREY // 2, GREY, OPAQUE])), "several channels"),
        (with_palette(GREY > 0, [255] * 3, [0] * 3), "background is unclear"),
        (with_palette(GREY > 0, [0, 0, 90], [255, 0, 0]), "background is unclear"),
        (with_palette(GREY > 0, [0, 0, 0], [255, 0, 0]), "palette of colours"),
    ],
)
def test_a_map_with_two_readings_is_refused(suffix, picture, words):
    picture.save(f"a{suffix}")
    with pytest.raises(InputError, match=words):
        read_map(source(f"a{suffix}"), "a", None)


@pytest.mark.parametrize(
    ("dtype", "photometric"),
    [(dtype, "minisblack") for dtype in (bool, np.uint8, np.int16, np.float32)]
    + [(bool, "miniswhite"), (np.uint8, "miniswhite")],
)
@pytest.mark.parametrize(
    "options",
    [{}, {"bigtiff": True}, {"byteorder": ">"}, {"compression": "zlib"}, {"tile": (16, 16)}],
)
def test_a_tiff_of_several_pages_is_read_as_stored_or_not_at_all(dtype, options, photometric):
    voxels = block(100, (5, 10, 13)).astype(dtype)
    tifffile.imwrite("a.tif", voxels, photometric=photometric, **options)
    assert read("a.tif") == (255 * voxels if dtype is bool else voxels).tolist()
    with tifffile.TiffFile("a.tif") as tiff:
        cuts = [page.offset + more for page in tiff.pages[1:] for more in (0, 20)]
    data = Path("a.tif").read_bytes()
    for cut in cuts:
        Path("a.tif").write_bytes(data[:cut])
        with pytest.raises(InputError, match="cut off"):
            read("a.tif")


@pytest.mark.parametrize("suffix", [".mha", ".mhd", ".nii.gz", ".nrrd", ".nhdr", ".png", ".tif"])
def test_a_changed_byte_of_compressed_voxels_changes_no_voxel(suffix):
    random, name = np.random.RandomState(0), f"a{suffix}"
    voxels = (simulated_scan(random, (6, 40, 50))[1] * 200).astype(np.uint8) + block(9, (6, 40, 50))
    voxels = voxels.astype(np.uint8).max(axis=0) if suffix in (".png", ".tif") else voxels
    if suffix == ".tif":
        tifffile.imwrite(name, voxels, compression="zlib")
    else:
        write_image(Path(name), voxels)
    path = next((each for each in Path().iterdir() if each.name != name), Path(name))
    whole, data, refusals = read(name), path.read_bytes(), 0
    for place in range(len(data) - 45, len(data)):
        changed = bytes([data[place] ^ random.randint(1, 256)])
        path.write_bytes(data[:place] + changed + data[place + 1 :])
        with suppress(InputError):
            assert read_pixels(Path(name)).reshape(np.shape(whole)).tolist() == whole
        try:
            assert read(name) == whole
        except InputError:
            refusals += 1
    assert refusals >= 30


@pytest.mark.parametrize("compressed", [False, True])
def test_no_line_of_itk_s_tells_the_size_of_a_cut_map(compressed, capfd):
    write_image(Path("gt/a.mha"), block().astype(np.uint8))
    path = write_image(Path("in/a.mha"), block(), compressed)
    path.write_bytes(path.read_bytes()[:-9])
    assert not set(evaluate().refused(1, "cut off")) & set("0123456789")
    assert capfd.readouterr() == ("", "")


def nifti_2(voxels, order):
    """The same voxels with x running backwards, and a header that says so."""
    header, (depth, height, width) = bytearray(544), voxels.shape
    struct.pack_into(f"{order}i8s2h", header, 0, 540, b"n+2\0\r\n\x1a\n", 16, 32)
    struct.pack_into(f"{order}8q", header, 16, 3, width, height, depth, 1, 1, 1, 1)
    struct.pack_into(f"{order}8dq", header, 104, *[1] * 8, 544)
    struct.pack_into(f"{order}i", header, 348, 1)
    struct.pack_into(f"{order}12d", header, 400, 1, 0, 0, 1 - width, 0, -1, 0, 0, 0, 0, 1, 0)
    return bytes(header) + voxels[..., ::-1].astype(f"{order}f4").tobytes()


@pytest.mark.parametrize(("suffix", "order"), [(".nii", "<"), (".nii", ">"), (".nii.gz", "<")])
def test_nifti_2_is_read_with_its_geometry(suffix, order):
    def score(data):
        Path(f"in/a{suffix}").write_bytes(gzip.compress(data) if "gz" in suffix else data)
        return run("score", "in", "--labels", "gt", "--json")

    write_image(Path("gt/a.mha"), block().astype(np.uint8))
    Path("in").mkdir()
    assert score(nifti_2(block(), order)).json["Score"] == 1
    assert np.array_equal(read_pixels(Path(f"in/a{suffix}")), block()[..., ::-1])  # as a scan
    score(nifti_2(block(), order)[:-1]).refused(1, "cut off")
    score(nifti_2(block(np.nan), order)).refused(1, "not finite")


def test_a_gzip_file_may_have_several_members():
    data = write_image(Path("plain.nii"), block(), compressed=False).read_bytes()
    Path("a.nii.gz").write_bytes(gzip.compress(data[:200]) + gzip.compress(data[200:]))
    assert read("a.nii.gz") == block().tolist()


def test_a_compressed_mha_may_be_big_endian_but_not_misstate_its_length():
    packed = zlib.compress(block().astype(">f4").tobytes())
    header = (
        b"NDims = 3\nDimSize = 10 10 3\nBinaryData = True\nBinaryDataByteOrderMSB = True\n"
        b"CompressedData = True\nCompressedDataSize = %d\nElementType = MET_FLOAT\n"
        b"ElementDataFile = LOCAL\n"
    )
    Path("a.mha").write_bytes(header % len(packed) + packed + b"\n")
    assert read("a.mha") == block().tolist()
    Path("a.mha").write_bytes(header % 9 + packed)
    with pytest.raises(InputError, match="damaged"):
        read("a.mha")


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_a_bmp_of_any_depth_is_read(mode):
    Image.fromarray(GREY > 0).convert(mode).save("a.bmp")
    assert read("a.bmp") == [(OPAQUE * (GREY > 0)).tolist()]


def test_a_bigtiff_may_be_big_endian():
    voxels = block(shape=(5, 10, 13))
    tifffile.imwrite("a.tif", voxels, bigtiff=True, byteorder=">")
    assert read("a.tif") == voxels.tolist()


def test_a_refusal_is_printed_though_other_masks_were_being_read():
    for case in range(30):
        write_image(Path(f"gt/{case}.mha"), block(case, (20, 256, 256)).astype(np.uint8))
    command = sys.executable, "-m", "rarescore", "pack", "gt", "--out", "phase"
    assert (
        "mask_values" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    )


def test_a_cut_jpeg_prints_nothing_beside_its_refusal():
    data = write_image(Path("in/a.jpg"), GREY).read_bytes()
    Path("in/a.jpg").write_bytes(data[:-20])
    write_image(Path("gt/a.mha"), GREY)
    command = sys.executable, "-m", "rarescore", "score", "in", "--labels", "gt", "--json"
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == "" and "a.jpg" in done.stderr


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("part", "place"),
    [(b"\x02\0\x12\0UI", 6), (b"\xfe\xff\x0d\xe0", 1), (b"\xfe\xff\0\xe0", 3)],
    ids=["a length", "the end of an item", "the start of an item"],
)
def test_a_damaged_dicom_never_reaches_simpleitk(compressed, part, place, monkeypatch):
    """Its reader would fill gigabytes first."""
    voxels = block(200, (3, 32, 40)).astype(np.uint8)
    data = bytearray(write_image(Path("a.dcm"), voxels, compressed).read_bytes())
    assert read("a.dcm") == read_pixels(Path("a.dcm")).tolist() == voxels.tolist()
    data[data.index(part) + place] ^= 64
    Path("a.dcm").write_bytes(data)
    monkeypatch.delattr("SimpleITK.ImageFileReader.ReadImageInformation")
    with pytest.raises(InputError, match="damaged"):
        read("a.dcm")
    with pytest.raises(InputError, match="cannot read"):
        read_pixels(Path("a.dcm"))
