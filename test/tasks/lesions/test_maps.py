"""Masks and detection maps: their formats, and what is refused."""

import gzip
import locale
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rarescore import limits
from rarescore.files.sources import open_files
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs import images
from rarescore.tasks.lesions.inputs import voxels as voxel_files
from support.commands import run
from support.lesion_files import (
    block,
    evaluate,
    put,
    write_image,
    write_jobs,
)


@pytest.fixture
def maps(here):
    for name, value in (("hidden1", 1), ("hidden2", 0)):
        write_image(here / f"gt/{name}.mha", block(value).astype(np.uint8))
        write_image(here / f"in/{name}.mha", block(value / 2))
    return here / "in/hidden1.mha"


def score_maps(path="in"):
    return run("score", path, "--labels", "gt", "--json")


def test_maps_score_from_a_folder_or_a_zip(maps):
    assert score_maps().json["Score"] == 1
    assert score_maps(shutil.make_archive("upload", "zip", ".", "in")).json == score_maps().json
    write_image(maps, block().transpose(0, 2, 1))
    assert "x and y swapped" in score_maps().json["warnings"][0]


def test_the_container_reads_a_zip_of_maps_that_was_not_unpacked(maps):
    shutil.make_archive("upload", "zip", "in")
    shutil.rmtree("in")
    Path("in").mkdir()
    shutil.move("upload.zip", "in")
    assert "Score 1.0," in evaluate().out


def test_a_zip_of_maps_is_not_held_in_memory(here):
    voxels = block(shape=(4, 256, 256))
    data = write_image(here / "one.mha", voxels, compressed=False).read_bytes()
    with zipfile.ZipFile("maps.zip", "w", zipfile.ZIP_STORED) as archive:
        for case in range(40):
            archive.writestr(f"{case}_detection_map.mha", data)
            write_image(here / f"gt/{case}.mha", voxels.astype(np.uint8))
    assert score_maps("maps.zip").code == 0  # so that no import is counted
    tracemalloc.start()
    outcome = score_maps("maps.zip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.json["counts"]["true_positives"] == 40 and peak < 15 * len(data)


def test_a_damaged_map_in_a_zip_is_refused(maps):
    with zipfile.ZipFile("maps.zip", "w", zipfile.ZIP_STORED) as archive:
        for path in Path("in").iterdir():
            archive.write(path, path.name)
    Path("maps.zip").write_bytes(Path("maps.zip").read_bytes().replace(b"NDims", b"MDims", 1))
    score_maps("maps.zip").refused(1, "zip file is damaged")


@pytest.mark.parametrize(("width", "found"), [(10, 1), (11, 0)])
def test_a_region_hits_from_an_iou_of_one_tenth(here, width, found):
    mask, marked = np.zeros((2, 4, 12), np.uint8)
    mask[1, :width], marked[1, 0] = 255, 7
    write_image(here / "both/a_label.png", mask)
    write_image(here / "both/a_detection_map.png", marked)
    assert run("score", "both", "--json").json["counts"]["true_positives"] == found


@pytest.mark.parametrize(
    ("voxels", "words"),
    [
        (block(shape=(3, 10, 12)), "size"),
        (block(np.linspace(0.1, 0.9, 3)), "softmax"),
        (block(-1), "negative"),
        (block(np.nan), "not finite"),
        (block(shape=(3, 10, 10, 9)), "several channels"),
    ],
)
def test_a_bad_map_is_refused_without_a_hidden_name_or_size(maps, voxels, words):
    write_image(maps, voxels)
    score_maps().refused(1, "hidden1.mha", words)
    socket = "map", "images/map"
    shutil.rmtree("in")
    write_jobs(Path("in"), "scan", {"hidden1": {socket: voxels}, "hidden2": {socket: block()}})
    put("gt/challenge.toml", 'submission = "algorithm"')
    line = evaluate().refused(1, "Job 0000", words)
    assert "hidden" not in line and "10" not in line


def test_a_missing_map_is_refused(maps):
    maps.unlink()
    score_maps().refused(1, "no map for 1 case: 'hidden1'")
    assert "hidden" not in evaluate().refused(1, "no map for 1 case")


def test_a_huge_map_is_refused_by_its_header(maps):
    maps.write_text(
        "NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    )
    score_maps().refused(1, "limit of", "voxels")


@pytest.mark.parametrize(
    ("suffix", "compressed"),
    [(suffix, False) for suffix in sorted(images.READERS)]
    + [(suffix, True) for suffix in (".mha", ".mhd", ".nrrd", ".nhdr", ".tif", ".dcm")],
)
def test_a_map_in_any_format_is_read_whole_or_refused(here, suffix, compressed):
    flat = suffix in (".bmp", ".jpg", ".jpeg", ".png", ".jp2", ".j2k")
    voxels = np.zeros((32, 40) if flat else (3, 32, 40), np.int16 if suffix == ".spr" else np.uint8)
    voxels[..., 8:16, 8:16], voxels[..., 24:, 32:] = 128, 64  # JPEG keeps such blocks exact
    write_image(here / "gt/a.mha", np.minimum(voxels, 1))
    write_image(here / f"in/a{suffix}", voxels, compressed)
    encoding = locale.getencoding()
    assert score_maps().json["counts"] == {
        "lesions": 2,
        "true_positives": 2,
        "false_positives": 0,
        "missed": 0,
    }

    def read():
        ((_, source),) = images.find_masks_or_maps(open_files("in"), images.MAP_ENDING)
        found = voxel_files.read_map(source, "a", (40, 32, 1 if flat else 3))
        return found.scores.tolist(), found.regions.volumes.tolist()

    whole, refusals = read(), 0
    path = next((p for p in Path("in").iterdir() if p.name != f"a{suffix}"), Path(f"in/a{suffix}"))
    data = path.read_bytes()
    for length in {len(data) - 1, len(data) - 3, *range(0, len(data), len(data) // 8 + 1)}:
        path.write_bytes(data[:length])
        try:
            assert read() == whole  # no voxel was in the part that was cut
        except InputError:
            refusals += 1
    assert refusals >= 4
    assert locale.getencoding() == encoding


def test_a_short_nifti_in_a_whole_gzip_file_is_refused(maps):
    maps.unlink()
    path = write_image(maps.with_suffix(".nii.gz"), block())
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-1]))
    score_maps().refused(1, "cut off")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".hdr", ".hdr.gz"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nifti_does_not_hide_a_value_that_is_not_finite(maps, suffix, value):
    maps.unlink()
    write_image(maps.with_suffix(suffix), block(value))
    score_maps().refused(1, "not finite")


def test_a_grey_mask_may_be_saved_in_colour_but_not_as_jpeg(here):
    grey = block(255, (10, 10)).astype(np.uint8)
    write_image(here / "in/a.png", grey)
    Path("gt").mkdir()
    Image.fromarray(grey).convert("RGB").save("gt/a.png")
    score_maps().refused(3, "lesions task")
    put("gt/challenge.toml", 'task = "lesions"')
    assert score_maps().json["Score"] == 1
    Image.fromarray(np.dstack([grey, grey, 0 * grey])).save("gt/a.png")
    score_maps().refused(3, "several channels")
    Path("gt/a.png").unlink()
    Image.fromarray(grey).save("gt/a.jpg")
    score_maps().refused(3, "JPEG")


def test_the_platform_takes_no_hdf5(maps):
    maps.unlink()
    write_image(maps.with_suffix(".h5"), block())
    evaluate().refused(1, "HDF5", ".mha")


def test_a_score_column_beside_masks_belongs_to_the_labels(here):
    for name, lesion, mark in ("a", 1, 0.9), ("b", 0, 0.2):
        write_image(here / f"both/{name}_label.mha", block(lesion).astype(np.uint8))
        write_image(here / f"both/{name}_detection_map.mha", block(mark))
    put("both/cases.csv", "id,patient_id,score\na,p,2\nb,q,5\n")
    result = run("score", "both", "--preset", "picai", "--json").json
    assert result["AUROC"] == 1 and "unit:patient" in result["signature"]
    put("both/scores.csv", "id,score\na,0.1\nb,0.7\n")
    assert run("score", "both", "--preset", "picai", "--json").json["AUROC"] == 0
    put("both/scores.csv", "id,case_score,regions\na,0.1,1\nb,0.7,1\n")
    assert run("score", "both", "--preset", "picai", "--json").json["AUROC"] == 0
    Path("both/scores.csv").unlink()
    put("both/cases.csv", "id,patient_id,case_score\na,p,0.1\nb,q,0.7\n")
    result = run("score", "both", "--preset", "picai", "--json").json
    assert result["AUROC"] == 0 and "unit:patient" in result["signature"]


@pytest.mark.parametrize(
    "files",
    [
        {"hidden1.json": "0.3", "hidden2.json": "4e-1\n"},
        {"hidden1_detection_map.json": "0.3", "hidden2_detection_map.json": "0.4"},
        {"cases.txt": "id,score\nhidden1,0.3\nhidden2,0.4\n"},
        {"cases.json": '{"hidden1": 0.3, "hidden2": 0.4}'},
        {"hidden1.txt": "0.3\n", "hidden2.txt": ".4"},
    ],
)
def test_case_scores_beside_the_maps_are_read(maps, files):
    put("gt/challenge.toml", '[metrics]\nA = { kind = "auroc" }')
    put("in/predict_from_raw_data_args.json", '{"files": [["hidden1_0000.mha"]], "workers": 3}')
    put("in/plans.json", '{"spacing": [3, 0.5, 0.5]}')
    put("in/README.txt", "The maps of hidden1 and hidden2.")
    put("in/log.txt", "Predicting hidden1\ndone in 2 s\nPredicting hidden2\ndone in 3 s\n")
    assert score_maps().json["Score"] == 1
    for name, text in files.items():
        put(f"in/{name}", text)
    assert score_maps().json["Score"] == 0
    assert "Score 0.0," in evaluate().out


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("hidden1.json", "0.3", "no case score for 1 case"),
        ("hidden1.json", '{"cspca": 0.3}', "one bare number"),
        ("cases.json", '{"hidden1": 0.3, "hidden2": 0.4,}', "JSON is broken"),
        ("cases.json", '{"hidden1": null, "hidden2": 0.4}', "not a finite number"),
        ("hidden1_score.json", "0.3", "case"),
        ("hidden1.txt", "0.3", "no case score for 1 case"),
        ("cases.json", '{"hidden1": 0.3}', "no case score for 1 case"),
        ("cases.txt", "id,score\nhidden1,0.3\n", "no case score for 1 case"),
        ("scores.json", "", "scores.json"),
        ("scores.json", "{}", "scores.json"),
        ("output.json", "", "output.json"),
        ("cases.txt", "id,score\n", "cases.txt"),
        ("scores.json", "[0.3, 0.4]", "scores.json"),
        ("scores.txt", "0.3\n0.4\n", "scores.txt"),
        ("cases.csv", "subject,cspca\nhidden1,0.3\nhidden2,0.4\n", "case_score"),
    ],
)
def test_case_scores_that_cannot_be_read_are_refused(maps, name, text, words):
    put("gt/challenge.toml", '[metrics]\nA = { kind = "auroc" }')
    put(f"in/{name}", text)
    score_maps().refused(1, words)
    assert "hidden2" not in evaluate().refused(1, words)


def test_masks_with_several_values_need_mask_values(maps):
    organ = np.maximum(block(2), np.pad(np.ones((3, 6, 6)), [(0, 0), (0, 4), (4, 0)]))
    write_image(Path("gt/hidden1.mha"), organ.astype(np.uint8))
    score_maps().refused(3, "mask_values", "1, 2")
    exact = 'task = "lesions"\nhit = { by = "iou", at_least = 1 }\n'
    put("gt/challenge.toml", exact + "mask_values = [2]")
    assert score_maps().json["counts"]["true_positives"] == 1
    put("gt/challenge.toml", exact + 'mask_values = "any"')
    assert score_maps().json["counts"]["true_positives"] == 0


def test_mask_values_that_no_mask_holds_are_named(maps):
    put("gt/challenge.toml", "mask_values = [3]")
    score_maps().refused(3, "mask_values", "They hold 1.")


def test_masks_that_differ_in_their_one_value_need_mask_values(maps):
    write_image(Path("gt/hidden2.mha"), block(4).astype(np.uint8))
    score_maps().refused(3, "mask_values", "1, 4")
    write_image(Path("gt/hidden3.mha"), block(0).astype(np.uint8))
    write_image(Path("in/hidden3.mha"), block(0))
    picai = run("score", "in", "--labels", "gt", "--preset", "picai", "--json")
    assert picai.json["counts"]["lesions"] == 2


def test_pack_does_not_publish_the_masks_as_images(maps):
    run("pack", "gt", "--allow=grid", "--images", "gt", "--out", "phase").refused(
        2, "the case's mask"
    )
    assert not Path("phase").exists()


@pytest.mark.parametrize(("suffix", "shape"), [(".mha", (3, 10, 10)), (".png", (10, 10))])
def test_one_mask_among_many_images_is_found(here, suffix, shape):
    for case in range(8):
        mask = block(1, shape).astype(np.uint8)
        write_image(here / f"gt/{case}_label.mha", mask)
        write_image(here / f"images/{case}{suffix}", 255 * mask if case == 6 else mask + 1)
    run("pack", "gt", "--allow=grid", "--images", "images", "--out", "phase").refused(
        2, f"6{suffix}", "mask"
    )


def test_pack_refuses_an_image_that_no_map_could_fit(maps):
    write_image(maps, block(shape=(4, 10, 10)))
    run("pack", "gt", "--allow=grid", "--images", "in", "--out", "phase").refused(
        3, "10 x 10 x 4", "10 x 10 x 3"
    )


def test_the_map_of_an_excluded_case_is_not_needed_from_its_job(maps):
    socket = "map", "images/map"
    shutil.rmtree("in")
    write_jobs(Path("in"), "scan", {"hidden1": {socket: block()}, "hidden2": {}})
    assert run("pack", "gt", "--allow=grid", "--out", "old").code == 0
    put("list.csv", "id,other\nhidden2,hidden1\n")
    amend = "amend", "old/ground-truth", "--exclude", "list.csv", "--out", "new"
    assert "second name" in run(*amend).err
    put("list.csv", "id\nhidden2\n")
    assert run(*amend).code == 0
    assert run("score", "in", "--labels", "new/ground-truth", "--json").json["Score"] == 1


@pytest.mark.parametrize(
    ("suffix", "header"),
    [
        (".mha", "NDims = 3\nDimSize = 10 10 3\nElementType = MET_UCHAR\nElementDataFile = {}\n"),
        (
            ".nrrd",
            "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 10 10 3\nencoding: raw\ndata file: {}\n",
        ),
        (".spr", "numDim: 3\ndim: 10 10 3\ndataType: BYTE\nstimFileName: {}\n"),
    ],
)
def test_a_map_cannot_take_its_voxels_from_the_labels(maps, here, suffix, header):
    block().astype(np.uint8).tofile(here / "gt/voxels.raw")
    maps.unlink()
    maps.with_suffix(suffix).write_text(header.format(here / "gt/voxels.raw"))
    evaluate().refused(1, "not beside it")


def test_a_stimulate_header_reads_its_neighbour_whatever_file_it_names(maps, here):
    block().astype(np.uint8).tofile(here / "gt/voxels.raw")
    maps.unlink()
    header = f"numDim: 3\ndim: 10 10 3\ndataType: BYTE\nstimFileName: {here}/gt/voxels.raw\n"
    maps.with_suffix(".spr").write_text(header)
    maps.with_suffix(".sdt").write_bytes(bytes(300))
    assert score_maps().json["counts"]["true_positives"] == 0


@pytest.mark.parametrize("threshold", [0.7, 0.1, 0.9])
def test_a_map_reaches_the_threshold_that_it_was_written_with(maps, threshold):
    write_image(maps, block(threshold))
    for metric in (f"lesion_f1:threshold={threshold}", f"sensitivity:threshold={threshold}"):
        assert run("score", "in", "--labels", "gt", "--metric", metric, "--json").json["Score"] == 1


def test_a_table_beside_masks_may_not_contradict_them(maps):
    put("gt/challenge.toml", 'task = "lesions"')
    put("gt/cases.csv", "id,label\nhidden2,0\nhidden1,1\n")
    assert score_maps().json["Score"] == 1
    put("gt/cases.csv", "id,label\nhidden2,1\nhidden1,1\n")
    score_maps().refused(3, "row 2", "positive")
    put("gt/cases.csv", "id,excluded\nhidden2,1\nhidden1,0\n")
    score_maps().refused(3, "amend --exclude")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_comment_in_a_nrrd_header_names_no_file(maps, line_end):
    maps.unlink()
    lines = (
        "NRRD0004;# data file of my tool;type: uchar;dimension: 3;sizes: 10 10 3;encoding: raw;;"
    )
    voxels = block(ord("#")).astype(np.uint8)
    voxels[0, 8, 0:2] = ord("\n"), ord("#")
    maps.with_suffix(".nrrd").write_bytes(lines.encode().replace(b";", line_end) + voxels.tobytes())
    counts = score_maps().json["counts"]
    assert (counts["true_positives"], counts["false_positives"]) == (1, 1)


def test_the_name_that_an_algorithm_gave_its_map_is_not_public(maps, monkeypatch):
    shutil.rmtree("in")
    socket, large = ("map", "images/map"), np.random.RandomState(0).uniform(size=(9, 50, 50))
    write_jobs(Path("in"), "scan", {"hidden1": {socket: large}, "hidden2": {socket: block()}})
    for path in list(Path("in").rglob("*.mha")):
        path.rename(path.with_name("chosen.mha"))
    put("gt/challenge.toml", 'submission = "algorithm"')
    monkeypatch.setattr(limits, "FILE_BYTES", 50_000)
    assert "chosen" not in evaluate().refused(1, "Job 0000", "limit")


@pytest.mark.parametrize("zipped", [False, True])
def test_the_platform_s_list_of_inputs_changes_no_result(maps, zipped):
    put("gt/challenge.toml", '[metrics]\nA = { kind = "auroc" }')
    if zipped:
        shutil.make_archive("predictions", "zip", "in")
        shutil.rmtree("in")
        Path("in").mkdir()
        shutil.move("predictions.zip", "in")
    alone = evaluate().out
    for listed in "", '{"socket": {"slug": "upload", "relative_path": "predictions.zip"}}':
        put("in/inputs.json", f"[{listed}]")
        assert "Score 1.0," in alone and evaluate().out == alone
