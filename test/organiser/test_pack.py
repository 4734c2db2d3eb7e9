"""`pack`: what it writes, what it keeps hidden, and what it refuses."""

import json
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from support import pictures, simulate
from support.commands import ROOT, flat, published, run

KEEP_IDS = "--keep-ids --allow names --allow order"
PACK = "pack", "labels.csv", "--images", "images", "--out", "out"


def read(path):
    return json.loads(Path(path).read_text())


def settings(folder="out"):
    return tomllib.loads(Path(folder, "ground-truth/challenge.toml").read_text())


def packed_frames(folder="out"):
    """Each file name's pixels, read as a participant would and named as the labels say."""
    found = {}
    for stack, records in read(f"{folder}/ground-truth/labels.json").items():
        frames = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(f"{folder}/stacks/{stack}"))
        assert [record["index"] for record in records] == list(range(len(frames)))
        found |= {record["filename"]: frames[record["index"]] for record in records}
    return found


@pytest.mark.parametrize("form", ["tiff", "mha"])
@pytest.mark.parametrize("frames", [3, 16, 384])  # 49 images leave a last stack of one frame
def test_every_frame_reads_back_pixel_for_pixel(form, frames):
    pixels = pictures.write_images(Path())
    assert run(*PACK, "--frames", frames, "--format", form).code == 0
    np.testing.assert_equal(packed_frames(), pixels)
    sizes = list(read("out/cases.json")["stacks"].values())
    assert sizes == ([49] if frames == 384 else [frames] * (48 // frames) + [1])


@pytest.mark.parametrize("flags", [["--frames", 16], ["--phase", "file"]])
def test_nothing_outside_the_ground_truth_tells_a_class_a_patient_or_the_seed(flags):
    pictures.write_images(Path())
    done = run(*PACK, *flags)
    secret = str(settings()["shuffle_seed"])
    assert int(secret) != settings()["seed"]
    hidden = "ndbe", '"neo', "sima_", secret, settings()["tag_key"]
    assert not [word for word in hidden if word in done.out]
    for path in Path("out").rglob("*"):
        if path.is_file() and "ground-truth" not in str(path):
            content = (str(path).encode() + path.read_bytes()).replace(b"neoplastic", b"")
            assert not [w for w in hidden if w.encode() in content]


def test_the_order_is_random_unless_a_seed_is_given_and_then_ignores_the_sheets_order():
    pictures.write_images(Path())
    header, *rows = Path("labels.csv").read_text().splitlines(keepends=True)
    simulate.write(Path("back.csv"), "".join([header, *reversed(rows)]))
    seed = "--shuffle-seed", 7
    for out, sheet, flags in zip(
        "abcd", ["labels.csv", "back.csv"] * 2, [(), (), seed, seed], strict=True
    ):
        assert run("pack", sheet, "--images", "images", "--out", out, *flags).code == 0
    a, b, c, d = (read(f"{out}/ground-truth/labels.json") for out in "abcd")
    assert c == d
    assert list(a.values()) != list(b.values())
    assert not a.keys() & b.keys()
    assert Path("c/ground-truth.tar.gz").read_bytes() != Path("d/ground-truth.tar.gz").read_bytes()
    with tarfile.open("c/ground-truth.tar.gz") as archive:
        assert json.load(archive.extractfile("labels.json")) == c


@pytest.mark.parametrize(
    ("flags", "rule", "decimals"),
    [
        ([], "interpolated", 4),
        (["--preset", "rare25"], "interpolated", 4),
        (["--preset", "rare25", "--decimals", 3], "interpolated", 3),
        (["--ppv-rule", "threshold"], "threshold", 4),
    ],
)
def test_settings(flags, rule, decimals):
    pictures.write_images(Path())
    assert run(*PACK, *flags).code == 0
    assert (settings()["ppv_rule"], settings().get("decimals")) == (rule, decimals)
    assert run("pack", "out/ground-truth", "--out", "again", "--decimals", 2).code == 0
    assert (settings("again")["ppv_rule"], settings("again")["decimals"]) == (rule, 2)
    for key in ("shuffle_seed", "tag_key"):
        assert settings("again")[key] == settings()[key]
    assert read("again/ground-truth/labels.json") == read("out/ground-truth/labels.json")


def test_class_folders_under_centres():
    pixels = pictures.write_images(Path())
    for name in pixels:
        folder = Path("tree", f"center_{1 + (name[3] == 'b')}", "NEO" if name[5] == "1" else "ndbe")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.move(Path("images", name), folder)
    simulate.write(Path("tree/center_1/ndbe/._junk.png"), b"junk")
    assert run("pack", "tree", "--out", "out").code == 0
    np.testing.assert_equal(packed_frames(), pixels)
    (records,) = read("out/ground-truth/labels.json").values()
    assert {(r["filename"][3], r["centre"]) for r in records} == {
        ("a", "center_1"),
        ("b", "center_2"),
    }
    assert {(r["filename"][5], r["class"]) for r in records} == {("1", "neo"), ("0", "ndbe")}
    Image.new("RGB", (4, 4)).save("tree/loose.png")
    run("pack", "tree", "--out", "other").refused(3, "loose.png", "no class folder")


def test_grey_rgba_palette_other_sizes_and_copies_are_handled_and_reported():
    pixels = pictures.write_images(Path())
    grey, rgba, palette, large, first, copy, medical = list(pixels)[4:11]
    Image.fromarray(pixels[grey][..., 0]).save(f"images/{grey}")
    pixels[grey] = pixels[grey][..., :1].repeat(3, axis=2)
    Image.fromarray(np.dstack([pixels[rgba], pixels[rgba][..., 0]])).save(f"images/{rgba}")
    indexed = Image.fromarray(pixels[palette]).quantize(16)
    indexed.save(f"images/{palette}")
    pixels[palette] = np.reshape(indexed.getpalette(), (-1, 3))[np.asarray(indexed)]
    Image.new("RGB", (30, 50), (9, 8, 7)).save(f"images/{large}")
    pixels[large][:] = 9, 8, 7
    shutil.copy(f"images/{first}", f"images/{copy}")
    pixels[copy] = pixels[first]
    Path("images", medical).unlink()
    image = SimpleITK.GetImageFromArray(pixels[medical], isVector=True)
    SimpleITK.WriteImage(image, f"images/{medical[:-4]}.mha")
    Image.new("RGB", (4, 4)).save("images/spare.png")

    run(*PACK).refused(3, "different labels", first, copy, "--allow copies")
    lines = run(*PACK, "--allow", "copies").out.splitlines()
    np.testing.assert_equal(packed_frames(), pixels)
    said = {
        "grey": grey,
        "alpha": rgba,
        "12 x 8": large,
        "different labels": copy,
        "no label": "spare",
    }
    for words, name in said.items():
        assert [line for line in lines if words in line and name in line], words


def test_all_unreadable_images_are_listed_and_nothing_is_left():
    absent, cut, text, deep, pages, late = list(pictures.write_images(Path(), size=(64, 64)))[:6]
    Image.open(f"images/{late}").save(f"images/{late}", "JPEG")
    for name in (late, cut):
        Path("images", name).write_bytes(Path("images", name).read_bytes()[:-300])
    before = set(Path().iterdir())
    done = run(*PACK, "--frames", 4)  # these show only when they are decoded
    assert (done.code, len(done.err.splitlines()), set(Path().iterdir())) == (3, 3, before)

    Path("images", absent).unlink()
    Path("images", text).write_text("no image")
    wide = SimpleITK.GetImageFromArray(np.full((8, 8, 3), 999, np.uint16), isVector=True)
    SimpleITK.WriteImage(wide, f"images/{deep}")
    page = Image.new("RGB", (8, 8))
    page.save(f"images/{pages}", "TIFF", save_all=True, append_images=[page])
    done = run(*PACK)
    assert (done.code, done.out, set(Path().iterdir())) == (3, "", before)
    assert all(name in done.err for name in (absent, cut, text, deep, pages, late))
    assert "6 of 49 images" in done.err


def test_a_grey_medical_image_gets_its_note():
    name = next(iter(pictures.write_images(Path())))
    Path("images", name).unlink()
    SimpleITK.WriteImage(SimpleITK.Image(12, 8, SimpleITK.sitkUInt8), f"images/{name[:-4]}.dcm")
    assert "1 image (1 positive) grey" in run(*PACK).out


def test_being_terminated_leaves_no_draft():
    pictures.write_images(Path())
    code = """
import os, signal, rarescore.cli, rarescore.organiser.packing as packing
packing.write_ground_truth = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
rarescore.cli.launch()
"""
    done = subprocess.run([sys.executable, "-c", code, *PACK], capture_output=True, text=True)
    assert (done.stderr, sorted(map(str, Path().iterdir()))) == (
        "Interrupted.\n",
        ["images", "labels.csv"],
    )


def test_a_submissions_column_of_the_labels_own_name_is_its_score():
    simulate.write(Path("labels.csv"), "id,melanoma\na,1\nb,0\nc,0\n")
    assert run("pack", "labels.csv", "--out", "out", "--keep-ids").code == 0
    assert evaluate("id,keratosis,melanoma\na,0.1,0.9\nb,0.8,0.2\nc,0.7,0.1\n").code == 0
    assert read("o/metrics.json")["AUROC"] == 1
    assert run("check", "upload/predictions.csv", "--cases", "out/cases.json").code == 0


def test_a_name_that_fits_two_images_is_refused_and_a_path_settles_it():
    for name, shade in (("a/1.png", 1), ("b/1.png", 2)):
        Path("images", name).parent.mkdir(parents=True)
        Image.new("RGB", (4, 4), (shade,) * 3).save(f"images/{name}")
    simulate.write(Path("labels.csv"), "path,label\n1.png,1\nb/1.png,0\n")
    assert "could be any of" in run(*PACK).err
    simulate.write(Path("labels.csv"), "path,label\nC:\\data\\a\\1.png,1\nb/1,0\n")
    assert run(*PACK).code == 0
    assert [frame.max() for _, frame in sorted(packed_frames().items())] == [1, 2]


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--out", "images"], "not an empty folder"),
        (["--preset", "rare-vision"], "not for the detection task"),
        (["--phase", "file", "--frames", 4], "--frames does not apply"),
        (["--single-images", "--frames", 4], "--frames does not apply"),
        (["--output-socket", "../up"], "--output-socket"),
    ],
)
def test_wrong_usage_writes_nothing(flags, word):
    pictures.write_images(Path())
    before = set(Path().rglob("*"))
    run(*PACK, *flags).refused(2, word)
    assert set(Path().rglob("*")) == before


def evaluate(text):
    simulate.write(Path("upload/predictions.csv"), text)
    return run(
        "evaluate", "--input", "upload", "--ground-truth", "out/ground-truth", "--output", "o"
    )


def untagged(metrics):
    signature, tag = metrics["signature"].split("|decimals:4|tag:")
    assert tag not in settings()["tag_key"]
    return metrics | {"signature": signature}


def assert_columns_resolve():
    leaves, phase = flat(read("o/metrics.json")), read("out/leaderboard.json")
    paths = [phase["score_jsonpath"], *(c["path"] for c in phase["extra_results_columns"])]
    assert all(isinstance(leaves[path], float) for path in paths)


def test_a_file_phase_scores_opaque_ids_as_the_sheet_scores_its_own():
    pixels = pictures.write_images(Path())
    assert run(*PACK, "--phase", "file", "--preset", "rare25").code == 0
    ids = read("out/cases.json")["ids"]
    public = {name: np.asarray(Image.open(f"out/images/{name}.png")) for name in ids}
    own, opaque = (
        "id,score\n" + "".join(f"{name},{pictures.redness(p)}\n" for name, p in side.items())
        for side in (pixels, public)
    )
    sheet = "--labels", "labels.csv", "--preset", "rare25", "--json"
    expected = published(run("score", simulate.write(Path("own.csv"), own), *sheet).json)
    del expected["threshold"], expected["threshold_scale"], expected["at_threshold"]
    expected.pop("ppv_by_rule", None)
    for text in (own, opaque):
        assert evaluate(text).code == 0
        assert untagged(read("o/metrics.json")) == expected
    assert_columns_resolve()
    for cases in ("out/cases.json", "out/ground-truth"):
        assert run("check", "upload/predictions.csv", "--cases", cases).code == 0
    # A right guess at a hidden name must look like a wrong one.
    right, wrong = (evaluate(f"id,score\n{name},1\n") for name in (next(iter(pixels)), "x.png"))
    assert right.refused(1, "missing") == wrong.err


def test_labels_alone_keep_their_ids_only_when_asked_and_allowed():
    pixels = pictures.write_images(Path())
    assert "Warning" not in run("pack", "labels.csv", "--out", "opaque").out
    assert not set(read("opaque/cases.json")["ids"]) & set(pixels)
    run("pack", "labels.csv", "--out", "out", "--input-socket", "ct").refused(2, "--keep-ids")
    run("pack", "labels.csv", "--out", "out", "--keep-ids").refused(3, "patient's id")
    assert "patient's id" in run("pack", "labels.csv", "--out", "out", *KEEP_IDS.split()).out
    assert set(read("out/cases.json")["ids"]) == set(pixels)


def test_one_class_against_several_keeps_names_and_columns():
    simulate.write(Path("labels.csv"), "id,label,site,stack\na,polyp,x,1\nb,ulcer,y,2\nc,-1,y,3\n")
    assert run("pack", "labels.csv", "--out", "out", "--positive", "polyp", "--keep-ids").code == 0
    record = next(r for r in read("out/ground-truth/labels.json") if r["filename"] == "c")
    assert record == {"filename": "c", "class": "-1", "site": "y", "source_stack": "3"}
    assert evaluate("id,polyp,ulcer\na,0.9,0.1\nb,0.2,0.8\nc,0.1,0.9\n").code == 0
    assert read("o/metrics.json")["AUROC"] == 1


def test_events_pack_into_a_phase_that_scores_and_a_schema_that_holds():
    sample = ROOT / "test/event-sample"
    assert run("pack", sample / "ground-truth", "--out", "out", "--preset", "rare-vision").code == 0
    upload = (sample / "input/predictions.csv").read_text()
    assert evaluate(upload).code == 0
    assert untagged(read("o/metrics.json")) == read(sample / "expected/metrics.json")
    assert_columns_resolve()
    assert run("check", "upload/predictions.csv", "--cases", "out/cases.json").code == 0
    schema = jsonschema.Draft7Validator(read("out/output-schema.json"))
    assert schema.is_valid(json.loads(upload))
    assert not schema.is_valid(json.loads(upload.replace("mouth", "nose")))


def test_the_output_schema_takes_what_is_scored_whatever_the_size_of_a_stack():
    pictures.write_images(Path())
    run(*PACK, "--frames", 30)
    schema = jsonschema.Draft7Validator(read("out/output-schema.json"))
    outputs = (
        [-3.5] * 30,
        [1] * 19,
        [0.5] * 31,
        [[0.5]] * 30,
        [None] * 30,
        [[0, 1]] * 30,
        [[1], 1],
        [],
    )
    assert list(map(schema.is_valid, outputs)) == [True] * 4 + [False] * 4


@pytest.mark.parametrize("preset", ["rare25", "isic2024"])
def test_a_presets_ground_truth_keeps_its_numbers_when_packed_again(preset):
    simulate.write(Path("labels.csv"), "isic_id,target\na,1\nb,0\nc,0\n")
    assert run("pack", "labels.csv", "--out", "out", "--preset", preset).code == 0
    assert run("pack", "out/ground-truth.tar.gz", "--out", "again").code == 0
    assert settings("again") == settings()


def test_a_bundle_of_the_first_release_keeps_its_settings_and_a_hand_made_one_gets_the_defaults():
    shutil.unpack_archive(ROOT / "test/stored/bundle-1.zip")
    path = Path("phase/ground-truth/challenge.toml")
    path.write_text(path.read_text().replace("decimals = 4\n", ""))
    assert run("pack", "phase/ground-truth", "--out", "out").code == 0
    migrated = {"format_version": 2, "decimals": 15, "estimate": "draws"}
    assert settings().items() >= (settings("phase") | migrated).items()
    path.write_text("seed = 3\n")
    assert run("pack", "phase/ground-truth", "--out", "safer").code == 0
    assert settings("safer")["decimals"] == 4


@pytest.mark.parametrize(
    "flags",
    [
        KEEP_IDS,
        "--phase file",
        f"--phase algorithm {KEEP_IDS}",
        "--images images",
        "--images images --phase file",
        "--images images --single-images",
        "--images images --single-images --format tiff",
        "--images images --frames 1",
        "--images images --frames 12",
        "--images images --frames 10 --format mha",
    ],
)
def test_a_phase_that_is_packed_again_keeps_its_layout(flags):
    pictures.write_images(Path())
    assert run("pack", "labels.csv", *flags.split(), "--out", "out").code == 0
    done = run("pack", "out", *["--images", "images"] * ("--images" in flags), "--out", "again")
    assert (done.code, "other public names" in done.out) == (0, False)
    then, now = (
        {p.relative_to(top): p.read_bytes() for p in top.rglob("*.*") if p.suffix != ".gz"}
        for top in (Path("out"), Path("again"))
    )
    assert now == then


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (KEEP_IDS, "--images images"),
        (KEEP_IDS, "--shuffle-seed 1"),
        ("--phase file", "--images images --phase algorithm"),
        ("--images images --frames 12", "--images images --frames 10"),
        ("--images images --single-images", "--images images --frames 10"),
    ],
)
def test_a_layout_that_changes_gets_a_warning(first, second):
    pictures.write_images(Path())
    assert "other public names" not in run("pack", "labels.csv", *first.split(), "--out", "a").out
    assert "other public names" in run("pack", "a", *second.split(), "--out", "b").out


def test_an_image_in_another_folder_is_not_taken_and_a_loose_match_gets_a_note():
    for name in ("a/1.png", "a/2.png", "3.jpg"):
        Path("images", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), ord(name[-5])).save(f"images/{name}")
    simulate.write(Path("labels.csv"), "path,label\nb/1.png,1\n./2.png,0\n")
    assert "'b/1.png': there is no such image" in run(*PACK).err
    simulate.write(Path("labels.csv"), "path,label\nold/a/1.png,1\n./2.png,0\n3.png,0\n")
    assert "1 image under another extension: '3.png' as" in run(*PACK).out
