"""Maps are laid on their masks by their headers, and overlap them voxel for voxel."""

import json
import shutil
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage
from scipy.spatial.transform import Rotation

from rarescore.tasks.lesions.regions import as_lesions, find_regions, overlaps
from support.commands import run
from support.lesion_files import evaluate, put, write_jobs

ORIENTATIONS = [
    "".join(code) for axes in permutations(["LR", "PA", "SI"]) for code in product(*axes)
]
EXACT = 'task = "lesions"\nhit = { by = "iou", at_least = 1 }'
PACK = "pack", "gt", "--allow=grid", "--out", "phase"


def scan(value=1, dtype=np.uint8):
    """An oblique scan with one lesion, which no turn lays on itself."""
    voxels = np.zeros((5, 11, 11), dtype)
    voxels[0:2, 1:3, 6:9] = voxels[0, 3, 6] = value
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetOrigin((-71.3, 20.9, 33.7))
    image.SetSpacing((0.47, 0.47, 3.6))
    image.SetDirection(Rotation.from_rotvec([0.2, 0.1, 0]).as_matrix().ravel())
    return image


def write(path, image, orientation=None):
    Path(path).parent.mkdir(exist_ok=True)
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, orientation) if orientation else image, path)


def bare(image):
    return SimpleITK.GetImageFromArray(SimpleITK.GetArrayFromImage(image))


def found(labels="gt"):
    return run("score", "in", "--labels", labels, "--json").json["counts"]["true_positives"]


@pytest.fixture(autouse=True)
def mask(here):
    write("gt/a.mha", scan())
    put("gt/challenge.toml", EXACT)


@pytest.mark.parametrize("suffix", [".mha", ".nii.gz", ".nrrd"])
def test_maps_in_all_48_orientations_hit_exactly_before_and_after_pack(suffix):
    Path("gt/a.mha").unlink()
    for code, of_mask in zip(ORIENTATIONS, np.roll(ORIENTATIONS, 7).tolist(), strict=True):
        write(f"gt/{code}.mha", scan(), of_mask)
        write(f"in/{code}{suffix}", scan(0.5, np.float32), code)
    assert found() == 48
    assert run(*PACK).code == 0
    assert found("phase/ground-truth") == 48


def test_a_flat_map_is_turned_too():
    write("gt/a.mha", scan()[:, :, 0])
    write("in/a.mha", SimpleITK.PermuteAxes(scan()[::-1, :, 0], [1, 0]))
    assert found() == 1


@pytest.mark.parametrize("name", ["a.mha", "a.nii", "a.tif"])
def test_a_map_with_no_geometry_is_compared_by_index(name):
    image = bare(scan())
    if name == "a.nii":
        image.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))  # the affine eye(4)
    if name == "a.tif":
        image.SetSpacing((25.4 / 72, 25.4 / 72, 1))  # 72 dots to an inch
    write(f"in/{name}", image)
    assert found() == 1


def test_a_mask_with_no_geometry_is_compared_by_index():
    write("gt/a.mha", bare(scan()))
    write("in/a.mha", scan())
    assert found() == 1
    write("in/a.mha", scan(), "RAS")  # its image may have been so, or it may have been turned
    run("score", "in", "--labels", "gt").refused(1, "no geometry")


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("Origin", (-70.8, 20.9, 33.7)),
        ("Origin", (0, 0, 0)),
        ("Spacing", (0.6, 0.6, 3.6)),
        ("Direction", (1, 0, 0, 0, 1, 0, 0, 0, 1)),
    ],
)
def test_a_map_that_lies_elsewhere_is_refused_in_the_same_public_words(part, value):
    image = scan()
    getattr(image, f"Set{part}")(value)
    write("in/a.mha", image)
    run("score", "in", "--labels", "gt").refused(1, "a.mha", "-71.3", "CopyInformation")
    line = evaluate().refused(1, "does not lie on")
    write("in/a.mha", scan()[:7])
    assert evaluate().refused(1) == line and not set(line) & set("0123456789")


def test_pack_lays_a_mask_on_its_image_and_amend_keeps_it_there():
    write("images/a.nrrd", scan(7) + 1, "SAR")
    assert run(*PACK, "--images", "images").code == 0
    (stack,) = Path("phase/stacks").iterdir()
    marked = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(stack)) - 1
    write_jobs(Path("in"), "scan", {stack.name: {("map", "images/map"): marked}})
    assert found("phase/ground-truth") == 1
    corrected = scan()
    corrected[0, 10, 4] = 1
    write("new/a.mha", corrected, "RPI")
    assert run("amend", "phase/ground-truth", "--relabel", "new", "--out", "amended").code == 0
    counts = run("score", "in", "--labels", "amended/ground-truth", "--json").json["counts"]
    assert (counts["true_positives"], counts["missed"]) == (1, 1)


def test_pack_refuses_a_mask_that_lies_beside_its_image():
    image = scan(7) + 1
    image.SetOrigin((1, 2, 3))
    write("images/a.mha", image)
    run(*PACK, "--images", "images").refused(3, "origin (1 2 3)", "Resample")


def test_labels_of_version_1_go_on_comparing_by_index():
    assert run(*PACK).code == 0
    shutil.move("phase/ground-truth", "old")
    labels = json.loads(Path("old/labels.json").read_text())
    del labels["cases"][0]["geometry"], labels["schemes"]
    put("old/labels.json", json.dumps({**labels, "format_version": 1}))
    write("in/a.mha", scan(), "RAS")
    assert (found("old"), found()) == (0, 1)


@pytest.mark.parametrize("seed", range(20))
def test_overlaps_are_those_of_the_voxels(seed):
    random = np.random.RandomState(seed)
    filled = random.uniform(size=(2, 3, 9, 14)) < random.choice([0, 0.1, 0.2, 0.7], (2, 1, 1, 1))
    (mask, lesions), (marked, marks) = (ndimage.label(f, np.ones((3, 3, 3))) for f in filled)
    expected = [
        (lesion, mark, both.sum() / ((mask == lesion + 1) | (marked == mark + 1)).sum())
        for lesion, mark in product(range(lesions), range(marks))
        if (both := (mask == lesion + 1) & (marked == mark + 1)).any()
    ]
    hits = overlaps(as_lesions(find_regions(filled[0]), (14, 9, 3)), find_regions(filled[1]))
    assert list(zip(hits.lesion, hits.mark, hits.closeness, strict=True)) == expected
