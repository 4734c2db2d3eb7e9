"""The starter kit of each kind of phase: it is public, it runs, and it scores as the phase does."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rarescore.challenge.challenge import TASKS, task_named
from rarescore.challenge.opening import open_challenge
from rarescore.messages import LabelsError, Messages
from rarescore.organiser.base import organiser_type
from support import simulate
from support.commands import ROOT, flat, run
from support.engine import BASE_IMAGE, builds_images, find_engine
from support.lesion_files import block, write_image, write_rows

FINDINGS = "Atelectasis,Cardiomegaly,Consolidation,Edema,Pleural Effusion"
ALLOWED = [f"--allow={kind}" for kind in ("grid", "empty", "constant", "order", "cohort")]


def pictures(folder, names, random, suffix="", **options):
    (folder / "images").mkdir(parents=True)
    for name in names:
        pixels = random.randint(0, 255, (40, 48, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"images/{name}{suffix}", **options)


def classes(*words, header="filename,class", columns=1):
    def write(folder, names, random):
        names = [f"{name}.png" for name in names]
        cells = [random.permutation(np.resize(words, len(names))) for _ in range(columns)]
        about = [[f"of-{names[n - n % 2][:-4]}", "AB"[n // 2 % 2]] for n in range(len(names))]
        rows = [[name, *own, *more] for name, *own, more in zip(names, *cells, about, strict=True)]
        pictures(folder, names, random)
        return write_rows(folder / "labels.csv", f"{header},patient_id,centre", rows)

    return write


def marks(header, place, **options):
    """Every other case has a lesion."""

    def write(folder, names, random):
        blank = [""] * header.count(",")
        rows = [[name, *(blank if n % 2 else place(random))] for n, name in enumerate(names)]
        if ",z" in header:
            for name in names:
                write_image(folder / f"images/{name}.mha", random.randint(99, size=(6, 40, 48)))
        else:
            pictures(folder, names, random, ".tiff", **options)
        return write_rows(folder / "labels.csv", header, rows)

    return write


def masks(folder, names, random):
    for name, is_ill in zip(names, random.permutation(len(names)) % 2, strict=True):
        mask = np.roll(block(is_ill), random.randint(6), axis=1)
        write_image(folder / f"masks/{name}.mha", mask.astype(np.uint8))
        for ending in ("_t2w", "_adc"):
            scan = random.randint(99, size=mask.shape).astype(np.int16)
            write_image(folder / f"images/{name}{ending}.mha", scan)
    return folder / "masks"


def events(folder, names, random):
    """Videos keep their ids, so those are public."""
    rows = [
        [f"video{n}", 0, random.randint(80, 400), random.choice(["colon", "polyp"])]
        for n in range(len(names))
    ]
    return write_rows(folder / "labels.csv", "video_id,start,end,label", rows)


BINARY = classes("neo", "ndbe", "ndbe")
AIROGS = classes("RG", "NRG", "U", header="challenge_id,class")
TARGETS = classes(0, 1, header=f"Study,{FINDINGS}", columns=5)
BOXES = marks("id,x1,y1,x2,y2", lambda r: [*r.randint(10, 14, 2), *r.randint(20, 25, 2)])
CLASSED = marks(
    "id,x1,y1,x2,y2,class,site",
    lambda r: [*r.randint(10, 14, 2), 24, 20, r.choice(["polyp", "ulcer"]), r.choice(["a", "b"])],
)
SHARES = marks("id,x1,y1,x2,y2", lambda r: [*r.uniform(0.2, 0.3, 2), 0.5, 0.5])
BY_SITE = 'metrics = { A = { kind = "coco_ap" }, S = { kind = "coco_ap", class_column = "site" } }'
NODULES = marks("id,x,y,z,diameter", lambda r: [*r.randint(10, 30, 2), 3, 20])
FIGURES = marks("id,x,y", lambda r: r.uniform(0.01, 0.03, 2), dpi=(25_400, 25_400))
GRADES = 'metrics.K = { kind = "kappa", grades = ["mild", "bad", "worse"] }'
DECISIONS = 'metrics = { A = { kind = "auroc" }, F = { kind = "f1" } }'
FILE, MHA = "--phase=file", "--format=mha"
PHASES = {
    "stacks": (BINARY, "ratio = 2\nrecall = 0.8\nseed = 7\ndecimals = 3", "--frames=12"),
    "single images": (BINARY, "threshold = 0.5\nscore_range = [-1, 0.7]", "--single-images"),
    "table": (BINARY, 'aggregate = { by = "patient_id" }\nestimate = "full-set"', FILE),
    "decisions": (BINARY, DECISIONS, FILE),
    "airogs": (AIROGS, 'preset = "airogs"', MHA),
    "airogs table": (AIROGS, 'preset = "airogs"', FILE),
    "targets": (TARGETS, 'preset = "chexpert"', MHA),
    "targets table": (TARGETS, 'preset = "chexpert"', FILE),
    "grades": (classes("mild", "bad", "worse"), GRADES, MHA),
    "grades table": (classes("mild", "bad", "worse"), GRADES, FILE),
    "boxes": (BOXES, 'hit = { by = "iou", at_least = 0.3 }'),
    "boxes table": (
        BOXES,
        'metrics = { A = { kind = "lesion_ap" }, B = { kind = "auroc" } }',
        FILE,
    ),
    "classes": (CLASSED, 'preset = "coco"'),
    "classes table": (CLASSED, 'preset = "coco"\nclasses = ["ulcer"]', FILE),
    "schemes": (CLASSED, f'task = "lesions"\n{BY_SITE}'),
    "schemes table": (CLASSED, f'task = "lesions"\n{BY_SITE}', FILE),
    "shares table": (SHARES, "threshold = 0.3"),
    "nodules": (NODULES, 'task = "lesions"\nmatching = "any"'),
    "nodules table": (NODULES, 'task = "lesions"\nmost_marks = 5', FILE),
    "midog": (FIGURES, 'preset = "midog25-detection"'),
    "midog table": (FIGURES, 'preset = "midog25-detection"', FILE),
    "picai": (masks, 'preset = "picai"'),
    "maps": (masks, 'preset = "picai"', FILE),
    "rare-vision": (events, 'preset = "rare-vision"'),
    "events": (events, 'labels = ["colon", "polyp"]\niou_thresholds = [0.3, 0.7]'),
}


def done(*words):
    outcome = run(*words)
    assert outcome.code == 0, outcome
    return outcome


def pack(phase, word="hidden", seed=0, count=24):
    """A folder with labels, images and the packed `phase`."""
    write, rules, *flags = PHASES[phase]
    folder, names = Path(word), [f"{word}{number:02}" for number in range(count)]
    labels = write(folder, names, np.random.RandomState(seed))
    settings = simulate.write(folder / "rules.toml", f"iterations = 20\n{rules}")
    flags += [] if write in (events, SHARES) else ["--images", folder / "images"]
    done("pack", labels, "--settings", settings, *flags, *ALLOWED, "--out", folder / "phase")
    return labels, folder / "phase"


def contents(kit):
    """Each file's bytes. Public ids have their packing's tag, which is taken out."""
    files = {str(p.relative_to(kit)): p.read_bytes() for p in kit.rglob("*") if p.is_file()}
    if files.pop("sample-submission.zip", None):
        with zipfile.ZipFile(kit / "sample-submission.zip") as archive:
            files["zip"] = b"".join(n.encode() + archive.read(n) for n in archive.namelist())
    return {name: re.sub(rb"case_[0-9a-f]{6}_", b"case_", data) for name, data in files.items()}


def first_command(kit, monkeypatch):
    """Run the first command that rules.md shows, in the kit."""
    line = re.search(r"```sh\nrarescore (.*)", (kit / "rules.md").read_text())[1]
    with monkeypatch.context() as patch:
        patch.chdir(kit)
        return done(*(sys.executable if w == "python3" else w for w in shlex.split(line)))


def under_own_ids(submission, phase):
    """A submission to the phase, as its organiser's own sheet names the cases."""
    ids = phase / "ground-truth/ids.csv"
    text = submission.read_text()
    for line in ids.read_text().splitlines()[1:] if ids.exists() else ():
        text = text.replace(*line.split(",")[::-1])
    return simulate.write(Path("own.csv"), text)


def figures(document):
    numbers = {key: value for key, value in flat(document).items() if type(value) in (int, float)}
    assert "Score" in numbers
    return numbers


def evaluated(folder, phase):
    done("evaluate", "--input", folder, "--ground-truth", phase / "ground-truth", "--output", "out")
    return json.loads(Path("out/metrics.json").read_text())


@pytest.mark.parametrize("name", PHASES)
def test_the_kit_tells_nothing_of_the_hidden_set_and_its_example_passes(name, monkeypatch):
    labels, phase = pack(name)
    kit = phase / "starter-kit"
    ours, theirs = contents(kit), contents(pack(name, "secret", seed=1)[1] / "starter-kit")
    if name == "shares table":  # without images, the cases' own ids are the public ones
        ours = {file: data.replace(b"hidden", b"secret") for file, data in ours.items()}
    assert ours == theirs

    of_phase, of_kit = (json.loads(path.read_text()) for path in phase.rglob("cases.json"))
    assert of_phase["settings"] == of_kit["settings"]
    if "inference.py" not in ours:
        assert of_phase == of_kit
        assert not [key for key in of_kit["settings"] if re.search("socket|path|puts", key)]

    said = first_command(kit, monkeypatch).out
    if "inference.py" in ours:
        assert "1 job succeeded" in said
        done("check", kit / "jobs", "--cases", kit / "example/cases.json")
        return
    assert "Accepted" in said
    (sample,) = kit.glob("sample-submission.*")
    done("check", sample, "--cases", phase / "cases.json")
    if sample.suffix == ".csv":
        simulate.write(Path("in/predictions.csv"), sample.read_text())
        flags = "--labels", labels, "--settings", kit / "challenge.toml", "--json"
        local = done("score", under_own_ids(sample, phase), *flags).json
        assert figures(evaluated("in", phase)).items() <= figures(local).items()


@pytest.mark.parametrize("name", ["stacks", "airogs", "boxes", "nodules", "midog", "picai"])
def test_the_algorithm_is_scored_on_the_phase_and_alike_on_a_participants_own_packing(name):
    labels, phase = pack(name, count=24 if name in ("stacks", "airogs") else 5)
    kit, flags = phase / "starter-kit", PHASES[name][2:]
    own = "--images", "hidden/images", "--settings", kit / "challenge.toml", *flags, *ALLOWED
    done("pack", labels, *own, "--out", "own")
    results = []
    for packed in (phase, Path("own")):
        script = sys.executable, kit / "inference.py"
        done("rehearse", "--stacks", packed, "--out", packed / "jobs", "--", *script)
        results.append(figures(evaluated(packed / "jobs", packed)))
    assert results[0] == results[1]
    if name in ("boxes", "nodules", "midog"):  # the middle of the image, in the labels' unit
        assert results[0]["counts.true_positives"] > 0


def scored(*words):
    return done("score", *words, "--json").json["Score"]


@pytest.mark.parametrize(
    ("header", "rules"),
    [
        ("label,other", 'cohort_column = "other"\nscore_cohort = "1"'),
        ("label,stack", 'cohort_column = "stack"\nscore_cohort = "1"'),
        ("label,index", 'aggregate = { by = "patient_id" }\npatient_column = "none"'),
        ("label,histology", 'label_column = "histology"'),
        ("class,histology", 'label_column = "histology"'),
        ("reader,histology", 'label_column = "histology"'),
    ],
)
def test_the_kit_reads_a_sheet_as_its_organiser_did(header, rules):
    sheet = classes(0, 1, header=f"id,{header}", columns=2)
    labels = sheet(Path(), [f"hidden{n:02}" for n in range(48)], np.random.RandomState(0))
    rules = simulate.write(Path("rules.toml"), f'{rules}\nmetrics.A = {{ kind = "auroc" }}')
    done("pack", labels, "--settings", rules, "--keep-ids", *ALLOWED, "--out", "phase")
    kit = Path("phase/starter-kit")
    simulate.write(Path("in/predictions.csv"), (kit / "sample-submission.csv").read_text())
    local = scored("in/predictions.csv", "--labels", labels, "--settings", kit / "challenge.toml")
    assert local == evaluated("in", Path("phase"))["Score"]


def test_the_kit_leaves_a_label_column_unnamed_where_no_other_could_pass_for_it():
    sheet = classes("neo", "ndbe", header="id,histology")
    labels = sheet(Path(), [f"hidden{n:02}" for n in range(12)], np.random.RandomState(0))
    done("pack", labels, *ALLOWED, "--out", "phase")
    assert "label_column" not in Path("phase/starter-kit/challenge.toml").read_text()


def test_own_labels_may_lack_one_of_the_phases_classes():
    settings = pack("classes")[1] / "starter-kit/challenge.toml"
    labels = write_rows(Path("own.csv"), "id,x1,y1,x2,y2,class", [["a", 5, 5, 20, 20, "polyp"]])
    rows = [["a", 5, 5, 20, 20, "polyp", 0.5], ["a", 25, 25, 30, 30, "ulcer", 0.9]]
    marks = write_rows(Path("marks.csv"), "id,x1,y1,x2,y2,class,score", rows)
    assert scored(marks, "--labels", labels, "--settings", settings) == 1
    labels.write_text(labels.read_text() + "a,25,25,30,30,ulcers\n")
    run("score", marks, "--labels", labels, "--settings", settings).refused(3, "'ulcers'")


def test_the_sample_of_maps_is_scored_and_tells_the_size_of_no_mask():
    labels, phase = pack("maps")
    with zipfile.ZipFile(phase / "starter-kit/sample-submission.zip") as archive:
        archive.extractall("in")
    assert evaluated("in", phase)["AUROC"] == 0.5

    flags = "--preset", "picai", FILE, *ALLOWED
    done("pack", labels, *flags, "--out", "before")
    write_image(labels / "hidden00.mha", np.ones((2, 3, 4), np.uint8))
    done("pack", labels, *flags, "--out", "after")
    assert contents(Path("before/starter-kit")) == contents(Path("after/starter-kit"))


def test_every_setting_is_either_public_or_known_to_be_of_the_hidden_set():
    """A new key must be put on one side, or the kit might score otherwise than its phase."""
    hidden = {"shuffle_seed", "plugin", "tag_key", "tag", "preset", "allow", "labels_file", "sheet"}
    hidden |= {"cohorts", "publish_tables", "stack_size"}
    hidden |= {"cohort_column", "score_cohort"}  # the kit has them only together
    hidden |= {"patient_column", "public_id_column", "excluded_column"}
    hidden |= {"excluded_videos", "same_order"}
    for task in map(task_named, TASKS):
        public = organiser_type(task).public_keys | task.settings_type.SCORING
        assert not public & hidden
        assert task.settings_type.model_fields.keys() - public - hidden == set()


@pytest.mark.parametrize("name", ["stacks", "table", "boxes table", "maps", "events"])
def test_amending_the_labels_changes_no_file_of_the_kit(name):
    phase = pack(name)[1]
    gone = simulate.write(Path("gone.txt"), "video3" if name == "events" else "hidden04")
    done("amend", phase, "--exclude", gone, "--out", "once")
    assert contents(Path("once/starter-kit")) == contents(phase / "starter-kit")
    gone.write_text(gone.read_text()[:-1] + "8")
    done("amend", "once", "--exclude", gone, "--out", "twice")
    assert contents(Path("twice/starter-kit")) == contents(phase / "starter-kit")


@pytest.mark.parametrize("name", ["stacks", "boxes table", "events"])
def test_the_folder_that_pack_wrote_stands_for_its_ground_truth(name):
    phase = pack(name)[1]
    whole, inner = (open_challenge(own, {}, Messages()) for own in (phase, phase / "ground-truth"))
    assert whole.settings.tag is not None
    assert whole.settings.tag == inner.settings.tag
    assert whole.settings.to_values() == inner.settings.to_values()
    simulate.write(phase / "other/challenge.toml", "")
    with pytest.raises(LabelsError, match=r"ground-truth.*other.*Give the folder of one"):
        open_challenge(phase, {}, Messages())


def test_amending_the_rules_changes_the_kit_and_an_unpacked_sheets_ids_stay_out_of_it():
    labels, phase = pack("decisions")
    gone = simulate.write(Path("gone.txt"), "hidden04")
    done("amend", phase, "--exclude", gone, "--metric", "brier", "--out", "new")
    settings = tomllib.loads(Path("new/starter-kit/challenge.toml").read_text())
    assert list(settings["metrics"].values()) == [{"kind": "brier"}]
    assert "with the lowest first" in Path("new/starter-kit/rules.md").read_text()
    done("amend", labels, "--exclude", gone, "--out", "sheet")
    assert contents(Path("sheet/starter-kit")).keys() == {"challenge.toml", "rules.md"}


def test_names_stay_text_in_the_rules_and_in_the_script(monkeypatch):
    odd = '<b>"a` [x](y)\\'
    BINARY(Path(), [f"n{n}" for n in range(12)], np.random.RandomState(0))
    metrics = f"'{odd}' = {{ kind = 'auroc', score_column = '{odd}' }}\nB = {{ kind = 'auprc' }}"
    rules = simulate.write(Path("rules.toml"), f"iterations = 20\n[metrics]\n{metrics}")
    done("pack", "labels.csv", "--images", "images", "--settings", rules, *ALLOWED, "--out", "p")
    first_command(Path("p/starter-kit"), monkeypatch)
    text = Path("p/starter-kit/rules.md").read_text()
    assert f"`` {odd} ``" in text
    assert r'The Score is &lt;b&gt;"a\` \[x\](y)\\.' in text


@builds_images
def test_the_kits_image_passes_as_it_is():
    engine, phase = find_engine(), pack("picai", count=5)[1]
    build = "build", "--build-arg", f"BASE_IMAGE={BASE_IMAGE}", "-t", "rarescore-test-kit"
    subprocess.run([engine, *build, phase / "starter-kit"], check=True, capture_output=True)
    for stacks, out in ((phase / "starter-kit/example", "example"), (phase, "jobs")):
        done("rehearse", "--stacks", stacks, "--out", out, "--image", "rarescore-test-kit")
    assert evaluated("jobs", phase)["AUROC"] == 0.5


def test_a_rehearsal_knows_the_classes():
    kit = pack("classes")[1] / "starter-kit"
    assert "`polyp` or `ulcer`" in (kit / "rules.md").read_text()
    script = simulate.write(Path("x.py"), (kit / "inference.py").read_text().replace("polyp", "no"))
    words = "--stacks", kit / "example", "--out", "jobs", "--", sys.executable, script
    said = run("rehearse", *words).err
    assert "'no' is not among those of the labels: 'polyp', 'ulcer'. Write one of those." in said
    assert "_classes" not in said


def test_sizes_that_only_the_cases_with_a_box_have_are_not_published():
    box = "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    size = "<size><width>48</width><height>40</height></size>"
    for name in "abcd":
        found = f"{size}<object><name>polyp</name>{box}</object>" * (name in "ac")
        text = f"<annotation><filename>{name}.png</filename>{found}</annotation>"
        simulate.write(Path(f"voc/{name}.xml"), text)
    done("pack", "voc", *ALLOWED, "--out", "phase")
    for listed in Path("phase").rglob("cases.json"):
        document = json.loads(listed.read_text())
        assert (len(document["ids"]), list(document["details"])) == (4, ["schemes"])


@pytest.mark.parametrize("preset", ["luna25", "airogs"])
def test_an_archive_of_the_organisers_own_gets_a_kit_without_its_ids(preset, monkeypatch):
    sheet = AIROGS if preset == "airogs" else classes(0, 1, header="AnnotationID,label")
    labels = sheet(Path(), [f"hidden{n:02}" for n in range(24)], np.random.RandomState(0))
    done("pack", labels, "--preset", preset, "--iterations", 20, *ALLOWED, "--out", "phase")
    assert not any(b"hidden" in data for data in contents(Path("phase/starter-kit")).values())
    assert "1 job succeeded" in first_command(Path("phase/starter-kit"), monkeypatch).out


def test_the_algorithm_for_luna25_scores_the_nodules_that_come_with_each_scan():
    rows = []
    for scan in "ab":
        write_image(Path(f"scans/{scan}.mha"), np.arange(8, dtype=np.int16).reshape(2, 2, 2))
        points = [{"name": f"{scan}{z}", "point": [1, 0, z]} for z in (0, 1)]
        simulate.write(Path(f"scans/{scan}/nodule-locations.json"), json.dumps({"points": points}))
        rows += [[f"{scan}{z}", z] for z in (0, 1)]
    labels = write_rows(Path("labels.csv"), "AnnotationID,label", rows)
    done("pack", labels, "--preset", "luna25", *ALLOWED, "--out", "phase")
    flags = "--stacks", "scans", "--settings", "phase/starter-kit/challenge.toml", "--out", "jobs"
    done("rehearse", *flags, "--", sys.executable, "phase/starter-kit/inference.py")
    assert evaluated("jobs", Path("phase"))["Score"] == 1
    Path("scans/a/nodule-locations.json").write_text("{")
    run("rehearse", *flags, "--force", "--", "true").refused(3, "nodule-locations.json")


@pytest.mark.parametrize("name", ["stacks", "single images", "classes"])
def test_the_rules_commands_score_the_algorithm_on_own_images(name, monkeypatch):
    labels, phase = pack(name, count=8)
    own = {"LABELS": labels.resolve(), "IMAGES": Path("hidden/images").resolve()}
    monkeypatch.chdir(phase / "starter-kit")
    for line in Path("rules.md").read_text().split("```")[-2].splitlines()[1:]:
        words = [{**own, "python3": sys.executable}.get(w, w) for w in shlex.split(line)[1:]]
        said = done(*words, *(ALLOWED if words[0] == "pack" else ())).out
    assert said.startswith("Score")


def test_check_refuses_a_box_outside_its_image():
    kit = pack("boxes table")[1] / "starter-kit"
    name = json.loads((kit / "cases.json").read_text())["ids"][0]
    for top, code in ((30, 0), (36, 1)):  # the image is 40 pixels high
        marks = write_rows(Path("m.csv"), "id,x1,y1,x2,y2,score", [[name, 40, top, 50, 48, 1]])
        checked = run("check", marks, "--cases", kit / "cases.json")
        assert (checked.code, "outside the image" in checked.out) == (code, bool(code))


def test_the_detector_files_that_the_rules_name_are_scored():
    names, size = list("abcd"), {"width": 48, "height": 40}
    pictures(Path(), names, np.random.RandomState(0), ".png")

    def coco(names, categories, **score):
        box = {"category_id": categories["polyp"], "bbox": [12, 10, 24, 20], **score}
        return {
            "images": [
                {"id": n, "file_name": f"{name}.png", **size} for n, name in enumerate(names)
            ],
            "categories": [{"id": number, "name": name} for name, number in categories.items()],
            "annotations": [{"id": n, "image_id": n, **box} for n in range(len(names))],
        }

    simulate.write(Path("coco.json"), json.dumps(coco(names, {"ulcer": 3, "polyp": 7})))
    done("pack", "coco.json", "--preset=coco", "--images=images", FILE, *ALLOWED, "--out", "phase")
    assert "in the order `ulcer` and `polyp`" in Path("phase/starter-kit/rules.md").read_text()
    ids = json.loads(Path("phase/cases.json").read_text())["ids"]
    for name in ids:
        simulate.write(Path(f"yolo/{name}.txt"), "1 0.5 0.5 0.5 0.5 0.9\n")
    simulate.write(Path("json/predictions.csv"), json.dumps(coco(ids, {"polyp": 3}, score=0.9)))
    assert [evaluated(form, Path("phase"))["Score"] for form in ("yolo", "json")] == [1, 1]


def test_the_sheets_of_a_split_score_with_the_kit_as_with_the_organisers_exclusions():
    random = np.random.RandomState(0)
    rows = [[f"hidden{n:02}", n % 2, "yes" if n % 5 == 0 else "no"] for n in range(80)]
    score_of = {name: random.rand() for name, *_ in rows}
    rules = 'excluded_column = "gone"\nmetrics.A = { kind = "auroc" }\npatient_column = "none"'
    rules = "--settings", simulate.write(Path("rules.toml"), rules)
    labels = write_rows(Path("labels.csv"), "id,label,gone", rows)
    done("split", labels, *rules, "--phase", "public=0.5", "test=0.5", "--out", "sheets")
    done("pack", labels, *rules, *ALLOWED, "--out", "phase")
    public = Path("sheets/public.csv").read_text()
    assert not [name for name, _, gone in rows if gone == "yes" and name in public]
    marked = [row for row in rows if row[0] in public or row[2] == "yes"]
    results = []
    for sheet, settings in (
        (Path("sheets/public.csv"), ("--settings", "phase/starter-kit/challenge.toml")),
        (write_rows(Path("marked.csv"), "id,label,gone", marked), rules),
    ):
        own = [pair for pair in score_of.items() if pair[0] in sheet.read_text()]
        results.append(
            scored(write_rows(Path("p.csv"), "id,score", own), "--labels", sheet, *settings)
        )
    assert results[0] == round(results[1], 4)


def test_a_further_scan_lies_at_the_path_that_the_settings_give(monkeypatch):
    labels = masks(Path(), list("abcd"), np.random.RandomState(0))
    rules = 'preset = "picai"\nfurther_paths.transverse-adc-prostate-mri = "images/adc"'
    words = "pack", labels, "--images=images", "--settings=rules.toml", *ALLOWED, "--out=phase"
    simulate.write(Path("rules.toml"), rules.replace("-adc-", "-acd-"))
    run(*words).refused(3, "further_paths", "transverse-acd")
    simulate.write(Path("rules.toml"), rules)
    done(*words)
    script = Path("phase/starter-kit/inference.py")
    assert "`/input/images/adc`" in script.with_name("rules.md").read_text()
    check = "    assert 'transverse-adc-prostate-mri' in further\n    scores = S"
    script.write_text(script.read_text().replace("    scores = S", check))
    assert "assert" in script.read_text()
    first_command(script.parent, monkeypatch)
    (job,) = json.loads(script.with_name("jobs").joinpath("predictions.json").read_text())
    assert "images/adc" in [each["socket"]["relative_path"] for each in job["inputs"]]


def test_check_holds_maps_against_their_images():
    phase = pack("maps", count=4)[1]
    for name in json.loads((phase / "cases.json").read_text())["ids"]:
        write_image(Path(f"small/{name}.mha"), np.zeros((2, 2, 2), np.uint8))
    flags = "--cases", phase / "cases.json", "--images", phase / "images"
    done("check", phase / "starter-kit/sample-submission.zip", *flags)
    done("check", "small", *flags[:2])
    assert "2 x 2 x 2" in run("check", "small", *flags).out


def test_images_are_refused_where_they_would_have_no_effect():
    labels, phase = pack("table")
    words = "check", phase / "starter-kit/sample-submission.csv", "--images", phase / "images"
    run(*words).refused(2, "--cases")
    run(*words, "--cases", phase / "cases.json").refused(2, "--images does not apply")
    run("split", labels, *words[2:], "--phase", "a=0.5", "b=0.5", "--out=s").refused(2, "--images")


def test_a_plugins_kit_names_its_sockets_and_scores_an_algorithm_that_follows_them():
    example = ROOT / "examples/tiger"
    slides = {name: {"points": [[10, 10]], "area_mm2": 1} for name in ("a", "b")}
    simulate.write(Path("labels/labels.json"), json.dumps(slides))
    plugin = "--plugin", example / "plugin.py"
    done("pack", "labels", "--settings", example / "challenge.toml", *plugin, "--out", "phase")
    rules = Path("phase/starter-kit/rules.md").read_text()
    assert "functions of plugin.py" in rules
    folder, file = (re.search(rf"`/{side}/(.*?)`", rules)[1] for side in ("input", "output"))
    script = f"""
import os, pathlib
assert list(pathlib.Path(os.environ["RARESCORE_INPUT"], {folder!r}).iterdir())
marks = '{{"points": [{{"point": [0.005, 0.005, 0], "probability": 1}}]}}'
pathlib.Path(os.environ["RARESCORE_OUTPUT"], {file!r}).write_text(marks)
"""
    for name in slides:
        write_image(Path(f"scans/{name}.mha"), np.zeros((4, 4), np.uint8))
    flags = "--settings", "phase/starter-kit/challenge.toml", *plugin
    done("rehearse", "--stacks=scans", "--out=jobs", *flags, "--", sys.executable, "-Sc", script)
    assert scored("jobs", "--labels", "labels", *flags) == 1


def test_the_rules_show_how_to_check_a_file_that_a_plugin_reads(monkeypatch):
    labels = BINARY(Path(), [f"n{n}" for n in range(12)], np.random.RandomState(0))
    reader = "[{'id': n, 'score': 1} for n in (folder / 'predictions.csv').read_text().split()]"
    plugin = simulate.write(Path("plugin.py"), f"def read_upload(folder):\n    return {reader}")
    done("pack", labels, "--plugin", plugin, *ALLOWED, "--out", "phase")
    kit = Path("phase/starter-kit")
    plugin.rename(kit / plugin.name)
    (kit / "SUBMISSION").write_text(" ".join(json.loads((kit / "cases.json").read_text())["ids"]))
    assert "Accepted: 12 scores" in first_command(kit, monkeypatch).out
