"""Lesion phases against what the platform, and MIDOG's evaluator, take and refuse."""

import json
import sys
from pathlib import Path

import numpy as np
import panimg
import pytest
import SimpleITK
from PIL import ExifTags, Image

from support.commands import run
from support.lesion_files import block, points_output, write_image, write_jobs

MIDOG = "--preset", "midog25-detection"
FIGURE = "mitotic figure"
WRITES = """
import os, pathlib, sys
folder, name, text = sys.argv[1:]
assert len(list(pathlib.Path(os.environ["RARESCORE_INPUT"], folder).glob("*.mha"))) == 1
pathlib.Path(os.environ["RARESCORE_OUTPUT"], name).write_text(text)
"""


def pack(labels, *flags):
    outcome = run("pack", labels, "--images", "images", "--allow=grid", *flags, "--out", "phase")
    assert outcome.code == 0, outcome
    return outcome


def rehearse(folder, name, place, *flags, called=FIGURE):
    marks = json.dumps(points_output([(place, 0.5, called)]))
    command = sys.executable, "-Sc", WRITES, folder, name, marks
    return run("rehearse", "--stacks", "phase", "--out", "jobs", "--force", *flags, "--", *command)


def imported(folder):
    """The one image of a folder, as the platform hands it to a job."""
    result = panimg.convert(
        input_directory=Path(folder), output_directory=Path("imported"), post_processors=[]
    )
    (made,) = result.new_image_files
    return SimpleITK.ReadImage(made.file)


@pytest.fixture
def slide():
    """0.4 mm wide and 0.2 mm high."""
    Path("images").mkdir()
    Image.new("RGB", (400, 200)).save("images/1.tiff", dpi=(25_400, 25_400))
    Path("truth.json").write_text(json.dumps({"1.tiff": {"annotations": [[0.02, 0.08, 0]]}}))


def test_midog_marks_lie_at_its_own_path_and_within_their_image(slide):
    pack("truth.json", *MIDOG)
    where = "images/histopathology-roi-cropout", "mitotic-figures.json"
    for place in ([0.02, 0.08, 0], [0.3999, -0.0005, 9]):
        assert rehearse(*where, place).code == 0
    for place in ([20, 80, 0], [0.402, 0.1, 0], [0.1, -0.002, 0]):
        assert rehearse(*where, place).code == 1
    assert "at 0.08, 0.39 lies outside the image" in rehearse(*where, [0.08, 0.39, 0]).err


def test_a_generic_image_lies_in_the_input_folder_itself_unless_a_path_is_given(slide):
    Path("lesions.csv").write_text("id,x,y,diameter\n1.tiff,20,80,9\n")
    pack("lesions.csv")
    assert rehearse("", "marks.json", [20, 80, 0]).code == 0
    (job,) = json.loads(Path("jobs/predictions.json").read_text())
    assert job["inputs"][0]["socket"]["relative_path"] == ""
    assert rehearse("a/b", "marks.json", [20, 80, 0], "--input-path", "a/b").code == 0
    assert rehearse("images/ct", "marks.json", [1, 1, 0], "--input-socket", "ct-images").code == 0
    rehearse("", "marks.json", [1, 1, 0], "--input-path", "../up").refused(2, "--input-path")
    assert "in pixels" in rehearse("", "marks.json", [20, 800, 0]).err


def test_a_scans_marks_in_voxels_are_refused():
    scan = SimpleITK.Image(100, 100, 20, SimpleITK.sitkInt16)
    scan.SetOrigin((50, 50, -300))
    scan.SetDirection(np.diag([-1.0, -1, 1]).ravel())
    Path("images").mkdir()
    SimpleITK.WriteImage(scan, "images/a.nrrd")
    Path("lesions.csv").write_text("id,x,y,z,diameter\na,-40,5,-290,9\n")
    pack("lesions.csv")
    packed = imported("phase/stacks")
    assert (packed.GetOrigin(), packed.GetDirection()) == (scan.GetOrigin(), scan.GetDirection())
    assert rehearse("", "marks.json", [-40, 5, -290]).code == 0
    assert "in millimetres" in rehearse("", "marks.json", [90, 50, 10]).err


@pytest.mark.parametrize(
    ("place", "name", "is_taken"),
    [
        ([10, -0.0075, 99], FIGURE, True),
        ([1, 1, 0], "non-mitotic figure", True),
        ([10.01, 1, 0], FIGURE, False),
        ([1, -0.008, 0], FIGURE, False),
        ([20, 80, 0], "non-mitotic figure", False),
        ([1, 1, 0], "mitosis", False),
        ([1, 1, 0], "", False),
    ],
)
def test_midog_refuses_what_its_evaluator_refuses(slide, here, place, name, is_taken):
    assert run("pack", "truth.json", *MIDOG, "--out", "phase").code == 0
    output = {("mitotic-figures", "mitotic-figures.json"): points_output([(place, 0.5, name)])}
    write_jobs(here / "in", "histopathology-region-of-interest-cropout", {"1.tiff": output})
    Path("marks.csv").write_text(f"id,x,y,name\n1.tiff,{place[0]},{place[1]},{name}\n")
    outcomes = [
        run("evaluate", "--input", "in", "--ground-truth", "phase/ground-truth", "--output", "out"),
        run("check", "in", "--cases", "phase/cases.json"),
        run("check", "marks.csv", *MIDOG),
    ]
    assert [outcome.code for outcome in outcomes] == [0 if is_taken else 1] * 3


@pytest.mark.parametrize("loose", [{"name": FIGURE}, {"name": FIGURE.title(), "probability": 1}])
def test_midog_wants_a_probability_and_the_exact_name(slide, here, loose):
    document = points_output([]) | {"points": [{"point": [0.1, 0.1, 0], **loose}]}
    output = {("mitotic-figures", "mitotic-figures.json"): document}
    write_jobs(here / "in", "histopathology-region-of-interest-cropout", {"1.tiff": output})
    run("score", "in", "--labels", "truth.json", *MIDOG).refused(1, "point")
    Path("loose.toml").write_text('preset = "midog25-detection"\nstrict_entries = false')
    assert run("score", "in", "--labels", "truth.json", "--settings", "loose.toml").code == 0


def test_a_phase_whose_lesions_no_algorithm_could_hit_is_refused(slide):
    Path("lesions.csv").write_text("id,x,y,diameter\n1.tiff,20,280,9\n")
    words = "--images", "images", "--allow=grid", "--out", "phase"
    run("pack", "lesions.csv", *words).refused(3, "outside the image", "--allow units")
    Image.new("RGB", (400, 200)).save("images/1.tiff")
    run("pack", "truth.json", *MIDOG, *words).refused(3, "first two pixels", "their spacing")
    pack("lesions.csv", "--allow=units")


def test_a_phase_of_maps_is_told_which_socket_it_needs():
    write_image(Path("masks/a.mha"), block().astype(np.uint8))
    write_image(Path("images/a.mha"), np.ones((3, 10, 10), np.int16))
    outcome = pack("masks")
    assert '"Heat Map"' in outcome.out + outcome.err


@pytest.mark.parametrize("coordinates", ["pixels", "mm"])
def test_a_box_on_a_turned_photograph_still_holds_its_lesion(coordinates):
    """It is stored on its side, and its top left corner is displayed at the top right."""
    stored, exif = Image.new("RGB", (64, 32)), Image.Exif()
    stored.paste("white", (0, 0, 16, 8))
    exif[ExifTags.Base.Orientation] = 6
    Path("images").mkdir()
    stored.save("images/a.jpg", exif=exif)
    Path("lesions.csv").write_text("id,x1,y1,x2,y2\na,24,0,32,16\n")
    Path("rules.toml").write_text(f'task = "lesions"\ncoordinates = "{coordinates}"')
    pack("lesions.csv", "--settings", "rules.toml")
    pixels = SimpleITK.GetArrayFromImage(imported("phase/stacks"))
    assert pixels.shape == (64, 32, 3)
    assert pixels[:16, 24:].min() > 200 > 50 > pixels[16:].max()


@pytest.mark.parametrize(
    ("mode", "name", "turn"), [("RGB", "a.png", 3), ("I;16", "a.png", 6), ("RGB", "a.tif", 6)]
)
def test_an_image_that_only_some_tools_turn_is_refused(mode, name, turn):
    Path("images").mkdir()
    Path("lesions.csv").write_text("id,x1,y1,x2,y2\na,4,4,16,16\n")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = turn
    Image.new(mode, (64, 32)).save(f"images/{name}", exif=exif)
    words = "pack", "lesions.csv", "--images=images", "--allow=grid", "--out=phase"
    run(*words).refused(3, name, "EXIF")
    exif[ExifTags.Base.Orientation] = 1
    Image.new(mode, (64, 32)).save(f"images/{name}", exif=exif)
    pack("lesions.csv")


def checked(header, cells, images):
    (name,) = json.loads(Path("phase/cases.json").read_text())["ids"]
    Path("marks.csv").write_text(f"id,{header},score\n{name},{cells},1\n")
    return run("check", "marks.csv", "--cases", "phase/cases.json", "--images", images)


def test_check_refuses_midog_marks_in_pixels_beside_their_image(slide):
    pack("truth.json", *MIDOG, "--phase=file")
    assert checked("x,y,name", f"0.39,0.19,{FIGURE}", "phase/images").code == 0
    outcome = checked("x,y,name", f"2,8,{FIGURE}", "phase/images")
    assert outcome.code == 1
    assert "at 2, 8 lies outside the image. Give x first, and in millimetres" in outcome.out
    checked("x,y,name", f"0.1,0.1,{FIGURE}", "images").refused(2, "case_")


@pytest.mark.parametrize("suffix", ["jpg", "webp"])
def test_check_takes_a_photograph_as_it_is_shown(suffix):
    Path("images").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (64, 32)).save(f"images/a.{suffix}", exif=exif)
    Path("lesions.csv").write_text("id,x,y,diameter\na,20,50,9\n")
    assert run("pack", "lesions.csv", "--allow=grid", "--out", "phase").code == 0
    assert [checked("x,y", place, "images").code for place in ("20,60", "60,20")] == [0, 1]
