"""The real image, built, run and exported by the project's own scripts."""

import copy
import fnmatch
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support import reference, simulate
from support.commands import PUBLISHED, ROOT, assert_holds, run, shared, skip_unless
from support.engine import builds_images, find_engine
from support.plugins import evaluated, write_jobs

pytestmark = builds_images
IMAGE = "rarescore-test"


def script(name, *words, cwd, image=IMAGE):
    return subprocess.run(
        [ROOT / name, *map(str, words)],
        cwd=cwd,
        env={**os.environ, "RARESCORE_IMAGE": image},
        capture_output=True,
        text=True,
    )


def run_image(image, work, truth=None):
    """Run an image as test.sh does, on work/input."""
    (work / "output").mkdir(exist_ok=True)
    subprocess.run(["chmod", "-R", "a+rwX", work], check=True)
    mounts = ["-v", f"{work}/input:/input:ro", "-v", f"{work}/output:/output"]
    mounts += ["-v", f"{truth}:/opt/ml/input/data/ground_truth:ro"] if truth else []
    code = 'source "$0/evaluation/engine.sh" && find_engine && run_image "$@"'
    return subprocess.run(
        ["bash", "-c", code, ROOT, *mounts],
        env={**os.environ, "RARESCORE_IMAGE": image},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Labels of the test set's size, and the two files that export.sh makes of them."""
    find_engine()
    folder = tmp_path_factory.mktemp("export")
    labels, scores = simulate.scored_cases(*simulate.TEST_SET)
    stacks = simulate.stack_labels(labels)
    simulate.write_labels(folder / "real labels", stacks)
    done = script("export.sh", "real labels", "--out", "up load", cwd=folder)
    assert done.returncode == 0, done.stderr
    (image,), (truth,) = (
        list(folder.glob(f"up load/{n}-*.tar.gz")) for n in ("rarescore", "*truth")
    )
    return image, truth, stacks, scores


def test_both_samples_score_in_the_image(tmp_path):
    find_engine()
    done = script("test.sh", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("gives the expected metrics.json") == 2


def test_the_archive_is_what_the_platform_takes_and_holds_only_the_evaluator(exported):
    with tarfile.open(exported[0]) as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        image = json.load(archive.extractfile(manifest["Config"]))
        names = []
        for path in manifest["Layers"]:  # under BuildKit the last is WORKDIR's, and is empty
            with tarfile.open(fileobj=archive.extractfile(path)) as layer:
                names += layer.getnames()
    assert (image["os"], image["architecture"]) == ("linux", "amd64")
    assert image["config"]["User"] == "1000:1000"
    assert image["config"]["Labels"]["org.grand-challenge.api-method"] == "exec"
    inside = {name.partition("site-packages/")[2] for name in names}
    assert {"numpy", "pandas", "pydantic", "sklearn", "rarescore/container.py"} <= inside
    assert not inside & {"torch", "rarescore_baseline"}
    assert not [name for name in names if "ground-truth" in name or "val_metadata" in name]


@pytest.mark.parametrize(
    ("archive", "name", "key"),
    [
        ("lesions-1", "maps", "AP"),
        ("bundle-2", "plain", "AUPRC"),
        ("bundle-2", "threshold", "Sensitivity"),
    ],
)
def test_the_image_scores_detection_maps_and_small_phases(exported, tmp_path, archive, name, key):
    zipfile.ZipFile(ROOT / f"test/stored/{archive}.zip").extractall(tmp_path)
    work = tmp_path / name
    with tarfile.open(work / "ground-truth.tar.gz") as tarball:
        tarball.extractall(work / "truth", filter="data")
    done = run_image(IMAGE, work, work / "truth")
    assert (done.returncode, done.stderr) == (0, "")
    metrics, expected = (
        json.loads((work / n / "metrics.json").read_text()) for n in ("output", "")
    )
    assert_holds(metrics, {each: expected[each] for each in ("Score", key, "AUROC")})


def test_without_labels_the_image_fails_and_says_so(exported, tmp_path):
    shutil.copytree(ROOT / "test/input", tmp_path / "input")
    done = run_image(IMAGE, tmp_path)
    assert done.returncode == 3
    assert "There are no labels" in done.stderr
    assert not list((tmp_path / "output").iterdir())


def test_baked_labels_score_an_uploaded_workbook_and_a_tarball_wins(tmp_path):
    import pandas as pd

    find_engine()
    simulate.write(tmp_path / "baked.csv", "id,label\na,1\nb,0\n")
    simulate.write(tmp_path / "truth/labels.csv", "id,label\na,0\nb,1\n")
    pd.DataFrame({"id": ["b", "a"], "score": [0.1, 0.9]}).to_excel(tmp_path / "s.xlsx", index=False)
    simulate.write(tmp_path / "input/predictions.csv", (tmp_path / "s.xlsx").read_bytes())
    done = script("build.sh", "--bake", "baked.csv", cwd=tmp_path, image=f"{IMAGE}-baked")
    assert done.returncode == 0, done.stderr
    for truth, auroc in ((None, 1), (tmp_path / "truth", 0)):
        done = run_image(f"{IMAGE}-baked", tmp_path, truth)
        assert (done.returncode, done.stderr) == (0, "")
        assert json.loads((tmp_path / "output/metrics.json").read_text())["AUROC"] == auroc
    table = pd.DataFrame({"id": ["b", "a"], "score": [0.1, 0.9]}).set_index("id")
    table.to_parquet(tmp_path / "input/predictions.csv")
    assert run_image(f"{IMAGE}-baked", tmp_path).stdout.startswith("Score 1.0")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give the path of the real labels"),
        ([ROOT / "ground-truth"], "simulated sample"),
        ([ROOT / "test/event-sample/ground-truth/events.json"], "simulated sample"),
        (["absent"], "no such file"),
    ],
)
def test_export_never_packs_the_sample_by_accident(words, message, tmp_path):
    skip_unless(os.name == "posix", "needs bash")
    done = script("export.sh", *words, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_no_task_loads_code_that_the_image_leaves_out():
    left_out = re.findall(r"^evaluation/(\S+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    code = (
        "import sys, rarescore.container, rarescore.challenge.challenge as challenge\n"
        "for task in challenge.TASKS.values(): __import__(f'{task}.task')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).replace(".", "/")
    assert "rarescore/tasks/lesions/matching" in loaded.split()
    assert [name for pattern in left_out for name in fnmatch.filter(loaded.split(), pattern)] == []


def test_a_plugin_and_its_requirements_go_into_the_image(here):
    find_engine()
    example, image = ROOT / "examples/odelia", f"{IMAGE}-plugin"
    simulate.write(here / "plugin.py", f"import tabulate\n{(example / 'plugin.py').read_text()}")
    simulate.write(here / "more.txt", "tabulate\n")
    rows = "".join(f"S{n},{n % 3},0\n" for n in range(12))
    simulate.write(here / "labels/ground_truth.csv", f"studyID,Lesion_Left,Lesion_Right\n{rows}")
    side = {"normal": 0.6, "benign": 0.3, "malignant": 0.1}
    jobs = {f"S{n}^0.nii": {"left": side | {"benign": n / 12}, "right": side} for n in range(12)}
    sockets = "dce-breast-mri-timepoint-0", "bilateral-breast-classification-likelihoods"
    write_jobs("input", jobs, *sockets)
    flags = "--plugin", "plugin.py"
    settings = "--settings", example / "challenge.toml", "--iterations", 20
    assert run("pack", "labels", *settings, *flags, "--out", "phase").code == 0
    words = "phase/ground-truth", "--image-only", *flags, "--requirements", "more.txt"
    done = script("export.sh", *words, cwd=here, image=image)
    assert done.returncode == 0, done.stderr
    done = run_image(image, here, here / "phase/ground-truth")
    assert (done.returncode, done.stderr) == (0, "")
    inside = json.loads((here / "output/metrics.json").read_text())
    assert inside == evaluated(*flags, truth="phase/ground-truth")


# Last, since it removes the image, and with that the layers that the other builds share.
def test_the_exported_image_scores_a_test_set_in_the_templates_job_format(exported, tmp_path):
    image, truth, stacks, scores = exported
    template = json.loads(shared("data/rare25-template-predictions.json").read_text())[0]

    def job(pk, stack):
        entry = copy.deepcopy(template) | {"pk": pk}
        entry["inputs"][0]["image"]["name"] = stack
        return entry

    simulate.write_input(tmp_path / "input", stacks, scores, job)
    (tmp_path / "truth").mkdir()
    subprocess.run(["tar", "-xzf", truth, "-C", tmp_path / "truth"], check=True)
    engine = find_engine()
    subprocess.run([engine, "rmi", IMAGE], check=True, capture_output=True)
    load = ["load", "-i", image]
    if engine == "buildah":  # it reads no compressed archive
        with gzip.open(image) as packed, (tmp_path / "image.tar").open("wb") as plain:
            shutil.copyfileobj(packed, plain)
        load = ["pull", f"docker-archive:{tmp_path / 'image.tar'}"]
    subprocess.run([engine, *load], check=True, capture_output=True)

    done = run_image(IMAGE, tmp_path, tmp_path / "truth")
    assert (done.returncode, done.stderr) == (0, "")
    frames = [frame for records in stacks.values() for frame in records]
    cases = zip(frames, scores, strict=True)
    _, labels, scores = zip(
        *sorted((f["filename"], f["class"] == "neo", s) for f, s in cases), strict=True
    )
    metrics = json.loads((tmp_path / "output/metrics.json").read_text())
    assert_holds(metrics, reference.thirteen_values(labels, scores), PUBLISHED)
