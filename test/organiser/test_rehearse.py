"""`rehearse`, by itself and between `pack` and `evaluate`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import pytest

from rarescore.organiser import engines
from support import pictures, simulate
from support.commands import published, run, skip_unless
from support.engine import BASE_IMAGE, builds_images, find_engine

pytestmark = builds_images
REHEARSE = "rehearse", "--stacks", "out/stacks", "--out", "jobs"
METHOD = "org.grand-challenge.api-method"
# Needs no library: the header of an MHA file gives the number of frames.
QUICK = """
import json, os, pathlib, re, sys, time
(stack,) = pathlib.Path(os.environ.get("RARESCORE_INPUT", "/input")).glob("images/*/*.mha")
frames = int(re.search(rb"DimSize = 12 8 (\\d+)", stack.read_bytes())[1])
output = pathlib.Path(os.environ.get("RARESCORE_OUTPUT", "/output"))
output /= "stacked-neoplastic-lesion-likelihoods.json"
scores = [0.5] * frames
print("saw", stack.name)
{}
output.write_text(json.dumps(scores))
"""


@pytest.fixture
def pixels():
    found = pictures.write_images(Path())
    flags = "--frames", 24, "--format", "mha"
    assert run("pack", "labels.csv", "--images", "images", "--out", "out", *flags).code == 0
    return found


def rehearse(middle="", *flags):
    simulate.write(Path("quick.py"), QUICK.format(middle))
    return run(*REHEARSE, *flags, "--", sys.executable, "quick.py")


def test_pack_rehearse_and_evaluate_give_the_values_of_the_per_image_table():
    pixels = pictures.write_images(Path(), 260, 29)
    flags = "--frames", 96, "--preset", "rare25", "--ratio", 10  # the last stack has one frame
    assert run("pack", "labels.csv", "--images", "images", "--out", "out", *flags).code == 0
    assert run(*REHEARSE, "--", sys.executable, "-c", pictures.ALGORITHM).code == 0
    truth = "--ground-truth", "out/ground-truth.tar.gz"
    assert run("evaluate", "--input", "jobs", *truth, "--output", ".").code == 0
    assert run("check", "jobs", "--cases", "out/cases.json").code == 0

    rows = "".join(f"{name},{pictures.redness(image)}\n" for name, image in pixels.items())
    simulate.write(Path("table.csv"), "filename,score\n" + rows)
    expected = run("score", "table.csv", "--labels", "labels.csv", "--ratio", 10, "--json").json
    metrics = json.loads(Path("metrics.json").read_text())
    assert list(metrics.items())[:13] == list(published(expected).items())[:13]
    assert 0.8 < metrics["AUROC"] < 1


@pytest.mark.parametrize(
    ("middle", "words"),
    [
        ("scores.pop()", "23 scores but the stack has 24 frames"),
        ("scores[0] = float('nan')", "NaN"),
        ("sys.exit()", "there is no output"),
        ("output.symlink_to(stack); sys.exit()", "there is no output"),
        ("output.write_text(json.dumps(scores), 'utf-8-sig'); sys.exit()", "byte-order mark"),
        ("sys.exit(7)", "exit code 7"),
    ],
)
def test_a_bad_job_is_named_and_leaves_no_job_list(pixels, middle, words):
    assert rehearse().code == 0
    done = rehearse(middle)
    assert done.code == 1
    assert words in done.err
    run("score", "jobs", "--labels", "out/ground-truth").refused(1, "failed or has not run")


def test_the_time_limit_stops_the_algorithm_and_what_it_started(pixels):
    # The child holds a lock until it dies, so taking the lock shows that it did.
    child = "import subprocess; subprocess.run(['flock', 'lock', 'sleep', '600'])"
    done = rehearse(f"if frames == 1: {child}", "--timeout", 3)
    assert (done.code, done.err.count("time limit of 3 s")) == (1, 1)
    assert Path("lock").exists()
    assert subprocess.run(["flock", "--wait", "20", "lock", "true"]).returncode == 0


def test_it_keeps_logs_and_times_and_resumes_only_what_still_holds(pixels):
    middle = "open('calls', 'a').write('x'); assert frames > 1 or os.path.exists('mended')"

    def calls(*flags, middle=middle):
        Path("calls").write_text("")
        return rehearse(middle, *flags).code, len(Path("calls").read_text())

    assert calls() == (1, 3)
    logs = [path.read_text() for path in sorted(Path("jobs/logs").iterdir())]
    assert ["AssertionError" in log for log in logs] == [False, False, True]
    assert all("saw" in log and "stack_" not in log for log in logs)
    Path("mended").touch()
    assert calls() == (0, 1)
    assert calls() == (0, 3)  # a finished one runs anew, since a module may have changed
    jobs = rehearse(middle, "--json").json["jobs"]
    assert [(job["frames"], job["seconds"] > 0) for job in jobs] == [
        (24, True),
        (24, True),
        (1, True),
    ]

    def resumed(*flags, **changes):
        Path("jobs/predictions.json").unlink()  # as if it had been stopped at the very end
        return calls(*flags, **changes)

    assert resumed() == (0, 0)
    next(Path("jobs").glob("*/output/*.json")).write_text("[1")
    assert resumed() == (0, 1)
    os.utime(next(Path("out/stacks").iterdir()), (1, 1))
    assert resumed() == (0, 1)
    assert resumed("--force") == (0, 3)
    assert resumed(middle=middle + "  # edited") == (0, 3)
    run(*REHEARSE, "--", sys.executable, "-V").refused(2, "3 jobs", "--force")
    assert Path("jobs/predictions.json").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either --image"),
        (["--", "no-such-program"], "no such program"),
        (["--out", "images", "--", "true"], "not an empty folder"),
        (["--stacks", "images", "--", "true"], "no .tif"),
        (["--output-path", "../up.json", "--", "true"], "no path under"),
        (["--timeout", "nan", "--", "true"], "--timeout"),
    ],
)
def test_wrong_usage(pixels, words, message):
    run(*REHEARSE, *words).refused(2, message)
    assert not Path("jobs").exists()


def test_an_output_path_of_the_sockets_own(pixels):
    middle = "output = output.with_name('in') / 's.json'; output.parent.mkdir()"
    assert rehearse(middle, "--output-path", "in/s.json").code == 0
    assert run("score", "jobs", "--labels", "out/ground-truth", "--json").json["AUROC"] == 0.5


@pytest.mark.parametrize("has_filter", [True, False], ids=["now", "before Python 3.11.4"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_job_gets_the_model_tarball_as_it_was_uploaded(pixels, monkeypatch, has_filter):
    if not has_filter:
        monkeypatch.delattr(tarfile, "data_filter", raising=False)
    simulate.write(Path("model/deep/weights"), "0.25")
    Path("model/link").symlink_to("deep/weights")
    with tarfile.open("model.tar.gz", "w:gz", dereference=not has_filter) as archive:
        archive.add("model", ".")
    middle = """
weights = pathlib.Path(os.environ["RARESCORE_MODEL"], "link")
assert weights.read_text() == "0.25"
weights.write_text("spoilt")
"""
    assert rehearse(middle, "--model", "model.tar.gz").code == 0
    rehearse(middle, "--model", "labels.csv").refused(2, "labels.csv", ".tar.gz")
    with tarfile.open("model.tar.gz", "w:gz") as archive:
        archive.add("labels.csv", "../outside")
    rehearse(middle, "--model", "model.tar.gz").refused(2, "../outside", "lead out")
    Path("absolute").symlink_to(Path("labels.csv").resolve())
    with tarfile.open("model.tar.gz", "w:gz") as archive:
        archive.add("absolute")
    rehearse(middle, "--model", "model.tar.gz").refused(2, "'absolute'", "lead out")


def test_a_folder_takes_one_rehearsal_at_a_time_and_terminating_it_stops_the_job(pixels):
    words = *REHEARSE, "--", "flock", "running", "sleep", "600"
    with subprocess.Popen([sys.executable, "-m", "rarescore", *words]) as first:
        try:
            while not Path("running").exists() and first.poll() is None:
                time.sleep(0.05)
            rehearse().refused(2, "another rehearsal")
        finally:
            first.terminate()
    assert subprocess.run(["flock", "--wait", "20", "running", "true"]).returncode == 0
    assert rehearse().code == 0


def build(program, recipe="USER 1000:1000"):
    name, engine = "rarescore-test-algorithm", find_engine()
    simulate.write(Path("algorithm/quick.py"), program)
    recipe = f'COPY quick.py /\n{recipe}\nENTRYPOINT ["python3"]\nCMD ["/quick.py"]\n'
    simulate.write(Path("algorithm/Dockerfile"), f"FROM {BASE_IMAGE}\n{recipe}")
    words = engine, "build", "-t", name, "algorithm"
    subprocess.run(words, check=True, capture_output=True)
    return name


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"Architecture": "arm64"}, "linux/arm64"),
        ({"Config": {}}, "as root"),
        ({"Config": {"User": "0:1000"}}, "as root"),
        ({"Config": {"User": "root"}}, "as root"),
        ({"Config": {"User": "rooty", "Labels": {METHOD: "serve"}}}, "exec or invoke"),
    ],
)
def test_images_that_the_platform_refuses(pixels, monkeypatch, change, words):
    stand_in_for_docker(monkeypatch, change)
    run(*REHEARSE, "--image", "any").refused(1, words)
    assert not Path("jobs").exists()


def stand_in_for_docker(monkeypatch, change):
    """It describes an image, and keeps the arguments of its last `run` in the file `ran`."""
    config = {"User": "1000", "Cmd": ["work"]}
    image = {"Id": "1", "Os": "linux", "Architecture": "amd64", "Config": config} | change
    simulate.write(Path("image.json"), [image])
    script = '#!/bin/sh\ncase $1 in inspect) cat image.json;; run) echo "$@" > ran;; esac\n'
    simulate.write(Path("docker"), script).chmod(0o755)
    monkeypatch.setenv("RARESCORE_ENGINE", "./docker")


def test_an_algorithm_may_write_in_its_image_and_the_evaluation_may_not(pixels, monkeypatch):
    stand_in_for_docker(monkeypatch, {})
    assert "there is no output" in run(*REHEARSE, "--image", "any").err
    assert "--network none" in Path("ran").read_text()
    assert "--read-only" not in Path("ran").read_text()
    subprocess.run([sys.executable, "-m", engines.__name__, "./docker", "any"], check=True)
    assert "--read-only" in Path("ran").read_text()


@pytest.mark.parametrize(
    "labels", [{METHOD: "Invoke"}, {METHOD: "'invoke' "}, {METHOD.upper(): '"INVOKE"'}]
)
def test_the_label_is_read_in_lower_case_without_quotes(pixels, monkeypatch, labels):
    stand_in_for_docker(monkeypatch, {"Config": {"User": "1", "Cmd": ["serve"], "Labels": labels}})
    run(*REHEARSE, "--image", "any")
    assert "/health" in Path("ran").read_text()


SERVER = """
import http.server, os, time
assert os.listdir("/input") == []
ready, served = time.time() + 0.5, []
class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status):
        self.send_response(status)
        self.end_headers()
    def do_GET(self):
        self.answer(200 if self.path == "/health" and time.time() > ready else 503)
    def do_POST(self):
        assert self.path == "/invoke" and time.time() > ready and os.listdir("/output") == []
        os.makedirs("/output/left/behind")
        served.append(job := dict(served=served, status=201))
        print("job number", len(served))
        exec({job!r}, job)
        self.answer(job["status"])
http.server.HTTPServer(("127.0.0.1", 4743), Handler).serve_forever()
"""


def test_one_invoke_server_starts_on_an_empty_input_and_does_job_after_job(pixels):
    server = SERVER.format(job=QUICK.format('exec(open("/opt/ml/model/step.py").read())'))
    run(*REHEARSE, "--image", build(server, f"LABEL {METHOD}=invoke")).refused(1, "as root")
    image = build(server, f"LABEL {METHOD}=Invoke\nUSER 1000")

    def rehearse_with(step, *flags):
        if step is not None:
            simulate.write(Path("model/step.py"), step)
        done = run(*REHEARSE, "--json", "--image", image, "--model", "model", *flags)
        jobs = json.loads(done.out)["jobs"]
        logs = [Path("jobs", job["log"]).read_text() for job in jobs]
        numbers = [int(number) for log in logs for number in re.findall(r"job number (\d)", log)]
        return [job["fault"] for job in jobs], numbers, logs

    assert rehearse_with("")[:2] == ([None] * 3, [1, 2, 3])
    assert run("score", "jobs", "--labels", "out/ground-truth", "--json").json["AUROC"] == 0.5

    # Stale state: the scores of the first job are written each time. A rerun must not hide that.
    for step in ("scores = served[0]['scores']", None):
        faults, numbers, _ = rehearse_with(step)
        assert (faults[:2], numbers) == ([None, None], [1, 2, 3])
        assert "24 scores but the stack has 1 frame" in faults[2]

    # A server that answers wrongly or too late gives way to a new one.
    step = "time.sleep(600 * (len(served) == 2)); status = 201 if frames > 1 else 200"
    faults, numbers, logs = rehearse_with(step, "--timeout", 5)
    assert (faults[0], "time limit" in faults[1], numbers) == (None, True, [1, 2, 1])
    assert "POST /invoke gave 200, not 201" in logs[2]


def test_an_invoke_server_that_wants_its_input_at_the_start_fails(pixels):
    image = build(QUICK.format(""), f"LABEL {METHOD}=invoke\nUSER 1000")
    said = run(*REHEARSE, "--image", image).err
    assert all(words in said for words in ("3 of 3 jobs failed", "/health", "every job again"))
    log, *later = (path.read_text() for path in sorted(Path("jobs/logs").iterdir()))
    assert later == ["", ""]  # it was started once
    assert "ValueError" in log
    assert "the server ended before GET /health" in log


def test_an_image_runs_at_the_platforms_paths_without_a_network_and_within_the_limit(pixels):
    middle = """
assert [line.split(":")[0].strip() for line in open("/proc/net/dev") if ":" in line][:1] == ["lo"]
assert len(open("/proc/net/route").readlines()) <= 1 and os.getuid() == 1000
assert not os.access(stack, os.W_OK)
for folder in ("/tmp", "/opt/ml/model", "/opt/ml/checkpoints", "/opt/ml/output/data"):
    open(folder + "/scratch", "x").close()
time.sleep(float(open("/opt/ml/model/wait").read()) * (frames == 1))
"""
    name = build(QUICK.format(middle))
    simulate.write(Path("model/wait"), "0")
    done = run(*REHEARSE, "--image", name, "--model", "model")
    assert done.code == 0, [log.read_text() for log in Path("jobs/logs").iterdir()]
    assert run("score", "jobs", "--labels", "out/ground-truth", "--json").json["AUROC"] == 0.5
    assert not Path("model/scratch").exists()
    simulate.write(Path("model/wait"), "600")
    done = run(*REHEARSE, "--image", name, "--model", "model", "--timeout", 10)
    assert "time limit" in done.err
    assert (
        subprocess.run(["pgrep", "-f", "^python3 /quick.py"], capture_output=True).returncode == 1
    )
    run(*REHEARSE, "--image", "rarescore-absent").refused(2, "rarescore-absent", "Build or load")


# Like Docker's daemon, this runs with root's rights whoever calls it: sh drops the effective user.
AS_A_DAEMON = """#!/bin/sh
if [ "$1" = unshare ]; then shift; exec "$@"; fi
exec {} "$@"
"""


def test_folders_that_another_users_jobs_made_are_removed(pixels, monkeypatch):
    """The jobs run as user 1000, and `rehearse` as user 1234."""
    skip_unless(find_engine() == "buildah" and not os.geteuid(), "needs root and Buildah")
    makes_folders = """
for place in ("/output/images/map", "/opt/ml/model/cache", "/opt/ml/checkpoints/last"):
    os.makedirs(place, 0o700)
    open(place + "/file", "x").close()
"""
    image = build(QUICK.format(makes_folders))
    simulate.write(Path("model/weights"), "0")
    words = *REHEARSE, "--image", image, "--model", "model"
    assert run(*words).code == 0  # and so all is imported, which user 1234 may be unable to
    with tempfile.TemporaryDirectory() as name, monkeypatch.context() as patch:
        home = Path(name)
        for folder in ("out", "model"):
            shutil.copytree(folder, home / folder)
        engine = simulate.write(home / "bin/buildah", AS_A_DAEMON.format(shutil.which("buildah")))
        engine.chmod(0o755)
        (home / "tmp").mkdir()
        for folder in (home, home / "tmp"):
            os.chown(folder, 1234, -1)
        patch.setenv("PATH", f"{engine.parent}{os.pathsep}{os.environ['PATH']}")
        patch.setattr(tempfile, "tempdir", str(home / "tmp"))
        patch.chdir(home)
        os.seteuid(1234)
        try:
            done = run(*words)
        finally:
            os.seteuid(0)
        assert "3 jobs succeeded" in done.out, done
        assert list((home / "tmp").iterdir()) == []
