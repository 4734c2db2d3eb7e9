"""`amend`: jobs that were already run score as if the changes had always been there."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import SimpleITK

from support import pictures, reference, simulate
from support.commands import ROOT, assert_holds, published, run

LABELS, SCORES = simulate.scored_cases(400, 60)


def read(path):
    return json.loads(Path(path).read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def amend(truth, out="new", *flags, **lists):
    for name, text in lists.items():
        flags += f"--{name}", simulate.write(Path(f"{name}.csv"), text)
    return run("amend", truth, "--out", out, *flags)


def evaluate(truth, folder="input"):
    done = run("evaluate", "--input", folder, "--ground-truth", truth, "--output", "result")
    assert done.code == 0, done.err
    return read("result/metrics.json")


def expected(names, labels, scores, kept):
    order = [row for row in np.argsort(names) if kept[row]]
    return published(reference.thirteen_values(np.array(labels)[order], scores[order], 30))


ALLOW = "--allow", "names", "--allow", "order"


@pytest.fixture
def frames():
    """A hand-made ground truth of stacks, and one team's jobs."""
    stacks = simulate.stack_labels(LABELS, 128)
    simulate.write_labels(Path("truth"), stacks)
    simulate.write(Path("truth/challenge.toml"), "iterations = 30\n")
    simulate.write_input(Path("input"), stacks, SCORES)
    return [frame for records in stacks.values() for frame in records]


def test_two_amendments_of_a_hand_made_ground_truth(frames):
    names, before = [frame["filename"] for frame in frames], contents("truth")
    patient = next(frame["patient_id"] for frame in frames if frame["class"] == "neo")
    kept = np.array([frame["patient_id"] != patient for frame in frames])
    ungradable, wrong = np.flatnonzero(kept & (LABELS == 0))[:2]
    kept[ungradable] = False
    assert amend("truth", exclude=f"{patient.upper()}\n{names[ungradable][:-4]}\n").code == 0
    first = evaluate("new/ground-truth")
    assert_holds(first, expected(names, LABELS, SCORES, kept))

    assert amend("new/ground-truth.tar.gz", "newer", relabel=f"{names[wrong]},1\n").code == 0
    labels = np.where(np.arange(len(LABELS)) == wrong, 1, LABELS)
    second = evaluate("newer/ground-truth.tar.gz")
    assert_holds(second, expected(names, labels, SCORES, kept))
    assert len({each["signature"] for each in (evaluate("truth"), first, second)}) == 3
    assert contents("truth") == before
    one, two = read("newer/ground-truth/amendments.json")["amendments"]
    assert (one["excluded"], one["relabelled"]) == (np.array(names)[~kept].tolist(), [])
    change = {"id": names[wrong], "column": "class", "old": "ndbe", "new": "neo"}
    assert (two["excluded"], two["relabelled"]) == ([], [change])

    assert run("pack", "newer/ground-truth", "--out", "again", "--preset", "rare25").code == 0
    assert read("again/ground-truth/amendments.json")["amendments"] == [one, two]
    full = {key: value for key, value in second.items() if key.endswith("Full Dataset")}
    assert_holds(evaluate("again/ground-truth"), full)


@pytest.mark.parametrize("header", ["name,cancer", "", "image,label,target"])
def test_a_sheet_keeps_its_ids_and_its_order(header):
    names = [f"c{n:03}" for n in np.random.RandomState(0).permutation(len(LABELS))]
    copies = 1 + ("target" in header)
    rows = (name + f",{label}" * copies for name, label in zip(names, LABELS, strict=True))
    simulate.write(Path("truth/labels.csv"), "\n".join([header, *rows]).strip())
    simulate.write(
        Path("truth/challenge.toml"), 'iterations = 30\nestimate = "draws"\nsame_order = true'
    )
    done = amend("truth", exclude=f"id\n{names[0]}\n", relabel=f"{names[1]},{1 - LABELS[1]}\n")
    assert done.code == 0, done.err
    labels, kept = [LABELS[0], 1 - LABELS[1], *LABELS[2:]], np.arange(len(LABELS)) > 0
    table = "".join(f"{name},{score}\n" for name, score in zip(names, SCORES, strict=True))
    named = ",".join((header or "id,score").split(",")[:2])  # a score under the label's name
    for upload in (SCORES.tolist(), f"{named}\n{table}"):
        simulate.write(Path("input/predictions.csv"), upload)
        assert_holds(evaluate("new/ground-truth"), expected(names, labels, SCORES, kept))


def test_a_file_phase_keeps_its_public_ids():
    pictures.write_images(Path())
    run("pack", "labels.csv", "--out", "phase")
    ids = read("phase/cases.json")["ids"]
    assert "Excluded 1 case" in amend("phase", exclude=ids[3]).out
    old, new = (Path(name, "ground-truth") for name in ("phase", "new"))
    assert (old / "ids.csv").read_text() == (new / "ids.csv").read_text()
    then, now = (tomllib.loads((each / "challenge.toml").read_text()) for each in (old, new))
    assert now == then | {"excluded_column": "excluded"}
    results = set()
    for score in (-9, 99):
        scores = dict(zip(ids, range(49), strict=True)) | {ids[3]: score}
        simulate.write(Path("input/predictions.csv"), scores)
        results.add(str(evaluate(new)))
    assert len(results) == 1


@pytest.mark.parametrize("form", ["tiff", "mha"])
def test_the_withdrawn_frames_are_blanked_and_no_other(form):
    pixels = pictures.write_images(Path())
    run("pack", "labels.csv", "--images", "images", "--out", "old", "--frames", 8, "--format", form)
    stacks = read("old/ground-truth/labels.json")
    gone = [records[-1]["filename"] for records in list(stacks.values())[-2:]]
    assert amend("old", "first", exclude=gone[0]).code == 0
    assert amend("first", "new", "--stacks", "old/stacks", exclude=gone[1]).code == 0
    assert sorted(path.name for path in Path("new/stacks").iterdir()) == list(stacks)[-2:]
    # Packed again, the stacks are the same, and the withdrawn images are no longer needed.
    for name in gone:
        Path("images", name).unlink()
    flags = "--images", "images", "--frames", 8, "--format", form
    assert run("pack", "new/ground-truth", *flags, "--out", "again").code == 0
    for path in (*Path("new/stacks").iterdir(), *Path("again/stacks").iterdir()):
        names = [record["filename"] for record in stacks[path.name]]
        wanted = [pixels[name] * (name not in gone) for name in names]
        np.testing.assert_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)), wanted)
    Path("old/stacks", list(stacks)[-1]).unlink()
    amend("old", "none", "--stacks", "old/stacks", exclude=gone[1]).refused(2, "lacks")


@pytest.mark.parametrize(
    ("lists", "words"),
    [
        ({"exclude": "7\n99\n"}, "no case or patient '99'"),
        ({"exclude": "p1\n7\n8\n"}, "no case or patient 'p1'"),  # not taken for a header
        ({"exclude": "7\n8,blurred\n9,dark\n"}, "row 1"),
        ({"exclude": "13.png\n"}, "no case or patient"),
        ({"exclude": "2\n"}, "both a case and a patient"),
        ({"exclude": "patient_id\n0\n"}, "no positive"),
        ({"relabel": "id,label\n7,maybe\n"}, "none of the classes"),
        ({"relabel": "id,label\n7,\n"}, "none of the classes"),
        ({"relabel": "id,label\n7,1\n7,0\n"}, "twice"),
        ({"relabel": "id,label\n7,0\n"}, "already"),
        ({"relabel": "id\n7\n"}, "new labels"),
        ({"relabel": "id,label\n1,-1\n"}, "none of the classes"),
        ({"relabel": "id,label,label\n7,1,0\n"}, "changes each label once"),
        ({"relabel": "id,label,new_label\n7,1,0\n"}, "'new_label' holds labels"),
        ({"relabel": "id,label,patient\n7,1,3\n"}, "'patient' is '3' here"),
        ({"relabel": "id,patient\n7,1\n"}, "'patient' is '1' here"),
        ({"exclude": "7,8\n"}, "'8' in column '2' is a second name"),
        ({"exclude": "id,id\n7,8\n"}, "second name"),
        ({"exclude": "id,also\n7,\n8,13\n"}, "row 3: '13' in column 'also'"),
        ({"exclude": "id,patient\n7,3\n"}, "second name"),
        ({"exclude": "patient,patient_id\n2,3\n"}, "second name"),
    ],
)
def test_refusals_write_nothing(lists, words):
    rows = "".join(f"{n},{int(n < 3)},{n // 3 if n < 11 else 13}\n" for n in range(12))
    simulate.write(Path("labels.csv"), "id,label,patient\n" + rows)
    amend("labels.csv", **lists).refused(3, words)
    assert not [path for path in Path().iterdir() if path.is_dir()]
    assert "Excluded 1 case" in amend("labels.csv", "a", exclude="id\n2\n").out
    assert "Excluded 3 cases" in amend("labels.csv", "b", exclude="patient\n2\n").out


def test_reasons_and_cells_copied_from_the_labels_change_nothing():
    simulate.write(Path("labels.csv"), "id,label,patient\n0,1,a\n1,1,b\n2,0,c\n3,0,c\n4,0,d\n")
    copied = "id,label,patient,reason\n2,{},C,blurred\n"
    said = amend("labels.csv", "a", exclude=copied.format(0)).out
    assert "Excluded 1 case: '2'" in said
    assert "2 columns changed nothing: 'label', 'reason'" in said
    said = amend("labels.csv", "b", relabel=copied.format(1)).out
    assert "Relabelled 1 case: '2'" in said
    assert "2 columns changed nothing: 'patient', 'reason'" in said
    assert "leaderboard stays as it was until you evaluate each submission again" in said


def test_each_target_is_relabelled_under_its_own_name():
    rows = "".join(f"c{n},{n % 2},{n // 2 % 2},{n // 4},{n // 4}\n" for n in range(8))
    simulate.write(Path("truth/labels.csv"), "id,benign,benign?,Edema,label\n" + rows)
    simulate.write(Path("truth/challenge.toml"), 'targets = ["benign", "benign?", "Edema"]\n')
    for header in ("id,benign,Edma", "id,Edma"):
        cells = ",1" * header.count(",")
        amend("truth", relabel=f"{header}\nc0{cells}\n").refused(3, "'Edma'", "mean 'Edema'?")
    assert amend("truth", relabel="id,Benign?,edema\nc0,yes,1\n").code == 0
    (record,) = read("new/ground-truth/amendments.json")["amendments"]
    assert [each["column"] for each in record["relabelled"]] == ["benign?", "Edema"]


def test_a_word_for_positive_is_no_grade():
    simulate.write(Path("truth/labels.csv"), "id,label\na,0\nb,1\nc,2\nd,3\n")
    simulate.write(Path("truth/challenge.toml"), 'positive = ["2", "3"]\n')
    amend("truth", relabel="id,label\na,positive\n").refused(3, "none of the classes")
    assert "After: 3 positives and 1 negative" in amend("truth", relabel="id,label\na,3.0\n").out


def test_a_label_that_was_right_already_gets_a_note():
    simulate.write(Path("labels.csv"), "id,label\na,1\nb,0\nc,0\n")
    assert "already: 'a'" in amend("labels.csv", relabel="id,label\na,yes\nb,yes\n").out


def test_a_withdrawn_video_is_not_scored():
    sides = simulate.event_pair(videos=4)
    for name, side in zip(("truth", "input/predictions"), sides, strict=True):
        simulate.write(Path(f"{name}.json"), side)
        simulate.write(Path(f"less/{name}.json"), {"videos": side["videos"][1:]})
    amend("truth.json", exclude="1,2\n").refused(3, "second name")
    said = amend("truth.json", exclude="1.mp4\n").out
    assert "'1.mp4' as '1'" in said
    for text in (said, run("audit", "new").out):
        assert "in 3 videos (1 more left out)" in text
    now, wanted = evaluate("new/ground-truth"), evaluate("less/truth.json", "less/input")
    assert now | {"signature": ""} == wanted | {"signature": ""}


def test_a_bundle_of_the_first_release_can_be_amended():
    shutil.unpack_archive(ROOT / "test/stored/bundle-1.zip")
    name = next(iter(read("phase/ground-truth/labels.json").values()))[0]["filename"]
    assert amend("phase", exclude=name).code == 0
    assert evaluate("new/ground-truth", "jobs") != evaluate("phase/ground-truth", "jobs")


@pytest.mark.parametrize("name", ["B/1.png", "b\\1", "A/1.jpg", "old/A/1.png", "B/2"])
def test_a_name_with_another_folder_or_extension_is_another_case(name):
    simulate.write(Path("labels.csv"), "id,label\nnew/A/1.png,0\nA/2.png,0\n3,1\n4,0\n")
    amend("labels.csv", exclude=f"id\n{name}\n").refused(3, "no case")
    amend("labels.csv", relabel=f"id,label\n{name},1\n").refused(3, "no case")


@pytest.mark.parametrize("name", ["1", "a/1.PNG", "C:\\new\\A\\1.png", "./1.png", "new/A/1.png"])
def test_a_name_that_is_not_written_as_in_the_labels_gets_a_note(name):
    simulate.write(Path("labels.csv"), "id,label\nnew/A/1.png,0\n3,1\n4,0\n")
    for how, text in (("exclude", f"id\n{name}\n"), ("relabel", f"id,label\n{name},1\n")):
        said = amend("labels.csv", how, **{how: text}).out
        assert "1 case: 'new/A/1.png'" in said
        assert ("as 'new/A/1.png'" in said) == (name != "new/A/1.png")


@pytest.mark.parametrize("flags", [["--images", "images"], ["--keep-ids", *ALLOW], []])
def test_packing_an_amended_ground_truth_again_keeps_the_bytes_behind_its_tag(flags):
    pictures.write_images(Path())
    header, *rows = Path("labels.csv").read_text().splitlines()
    lines = [f"{header},note,age", *(f"{row},x,{n}" for n, row in enumerate(rows))]
    simulate.write(Path("labels.csv"), "\n".join(lines))
    run("pack", "labels.csv", *flags, "--out", "old")
    amend("old", exclude=rows[0].split(",")[0])
    assert run("pack", "new", "--out", "again").code == 0
    new, again = (Path(name, "ground-truth/labels.json").read_text() for name in ("new", "again"))
    assert new == again


def test_an_amended_sheet_is_not_taken_for_one_that_was_packed_with_its_own_ids():
    names = pictures.write_images(Path())
    amend("labels.csv", exclude=next(iter(names)))
    assert "other public names" in run("pack", "new", "--out", "out", "--shuffle-seed", 1).out
    assert not set(read("out/cases.json")["ids"]) & set(names)


def test_a_list_of_one_row_with_a_reason_or_with_a_misspelt_second_name():
    sheet = "id,label\n" + "".join(f"{n}.png,{n % 2}\n" for n in range(8))
    labels = simulate.write(Path("labels.csv"), sheet)
    amend(labels, exclude="3.png,4.png").refused(3, "'4.png'", "is a second name")
    amend(labels, exclude="3.png,4.pgn").refused(3, "'4.pgn'", "may be a second name")
    assert "Excluded 1 case: '3.png'" in amend(labels, exclude="3.png,blurred").out
