"""A plug-in's readers for each task, and what the container shows of them. All is simulated."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK

import rarescore
from support.commands import run
from support.plugins import evaluate, evaluated, plugin, write_jobs
from support.simulate import write

READ_LABELS = """
    import json
    from rarescore import SubmissionError

    def read_labels(folder):
        lines = (folder / "labels.dat").read_text().split()
        return [{"id": line[1:], "label": int(line[0])} for line in lines]
"""
READ_UPLOAD = """
    def read_upload(folder):
        print("reading")
        (file,) = folder.rglob("*.csv")
        return dict(zip(["id", "score"], zip(*eval_lines(file))))

    def eval_lines(file):
        return [(line[1:].split("]")[0], float(line.split("]")[1])) for line in file.open()]
"""
READ_JOB = """
    def read_job(job):
        name = job.inputs["scan"]
        if "risk" not in job.outputs["answer"]:
            raise SubmissionError(f"Write a risk for {name}, study {name.split('^')[0].lower()}.")
        return [{"id": name.split("^")[0], "score": job.outputs["answer"]["risk"]}]
"""
PLUGIN = "--plugin", "plugin.py"


@pytest.fixture
def cases():
    """A detection challenge in shapes of its own, and the same as an ordinary table."""
    stream = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"S{n:02}" for n in range(40)]})
    table["label"] = stream.permutation(40) % 2
    table["score"] = stream.random(40) + table["label"] / 2
    write(Path("truth/labels.dat"), "\n".join(table["label"].astype(str) + table["id"]))
    write(Path("truth/challenge.toml"), 'iterations = 20\n[metrics]\nAUROC = { kind = "auroc" }\n')
    lines = "".join(f"[{row.id}]{row.score}\n" for row in table.itertuples())
    write(Path("team.ini"), lines)
    write(Path("upload/predictions.csv"), lines)
    write_jobs("input", {f"{row.id}^t0.nii": {"risk": row.score} for row in table.itertuples()})
    return table


def auroc(table):
    from sklearn.metrics import roc_auc_score

    return round(roc_auc_score(table["label"], table["score"]), 4)


def test_an_upload_is_read_alike_as_a_file_a_zip_and_on_the_platform(cases):
    plugin(READ_LABELS + READ_UPLOAD)
    assert evaluated(*PLUGIN, given="upload")["Score"] == auroc(cases)
    with zipfile.ZipFile("team.zip", "w") as archive:
        archive.write("team.ini", "wrapped/scores.csv")
    for given in "team.ini", "team.zip":
        outcome = run("score", given, "--labels", "truth", *PLUGIN, "--json")
        assert (round(outcome.json["Score"], 4), outcome.err[:8]) == (auroc(cases), "reading\n")
    teams = {"file": "team.ini", "frame": cases[["id", "score"]]}
    ranking = rarescore.compare("truth", teams, plugin="plugin.py")
    assert (ranking.rejected, ranking.pairs[0].difference.value) == ((), 0)


def test_labels_that_rarescore_wrote_are_not_read_by_the_plugin(cases):
    plugin(READ_LABELS)
    write(Path("plain/predictions.csv"), cases[["id", "score"]].to_csv(index=False))
    assert run("pack", "truth", "--out", "phase", "--keep-ids", *PLUGIN).code == 0
    for flags in (), PLUGIN:
        assert evaluated(*flags, given="plain", truth="phase/ground-truth")["Score"] == auroc(cases)
    assert evaluated(given="plain", truth="phase")["Score"] == auroc(cases)
    assert run("split", "truth", "--phase", "a=0.5", "b=0.5", "--out", "parts", *PLUGIN).code == 0
    outcome = run("pack", "parts/a", "--out", "a", "--keep-ids", *PLUGIN)
    assert "Packed 10 positives and 10 negatives" in outcome.out, outcome


def test_jobs_go_through_pack_check_amend_and_audit(cases):
    plugin(READ_LABELS + READ_JOB)
    assert evaluated(*PLUGIN)["Score"] == auroc(cases)
    assert run("pack", "truth", "--out", "phase", *PLUGIN).code == 0
    assert not list(Path("phase").rglob("output-schema*")) + list(Path("phase").rglob("*.py"))
    assert "Accepted" in run("check", "input", "--cases", "phase/cases.json", *PLUGIN).out
    assert "Accepted" in run("check", "input", "--cases", "truth", *PLUGIN).out
    unlisted = run("check", "input", *PLUGIN)
    assert "Well formed" in unlisted.out
    assert "checked as detection" in unlisted.out + unlisted.err
    run("check", "input", "--cases", "phase/cases.json").refused(3, "--plugin")
    write(Path("gone.csv"), "id\nS00\n")
    assert run("amend", "phase", "--exclude", "gone.csv", "--out", "new", *PLUGIN).code == 0
    assert evaluated(*PLUGIN, truth="new/ground-truth")["Score"] == auroc(cases[1:])
    assert run("audit", "phase", *PLUGIN, "--submission", "input", "--json").json["seconds"] > 0


def test_a_readers_refusal_reaches_the_participant_without_the_hidden_names(cases):
    plugin(READ_LABELS + READ_JOB)
    for job in "job3", "job4":
        write(Path(f"input/{job}/output/answer.json"), "{}")
    evaluate(*PLUGIN).refused(1, "Job job3: Write a risk for [hidden], study [hidden].")
    run("score", "input", "--labels", "truth", *PLUGIN).refused(1, "S03^t0.nii")
    assert "2 problems" in run("check", "input", *PLUGIN).out


def test_a_piece_of_a_hidden_name_is_masked_and_the_rest_of_the_text_stays(cases):
    refusal = "f\"Give {job.inputs['scan'][:8]} a hidden risk from 0 to 1, in 2D.\""
    plugin(READ_LABELS + f"\n    def read_job(job): raise SubmissionError({refusal})")
    write_jobs("input", {"HIDDEN00x0.mha": {}})
    evaluate(*PLUGIN).refused(1, "Give [hidden] a hidden risk from 0 to 1, in 2D.")


def test_a_table_of_jobs_meets_the_usual_checks_which_quote_nothing_in_public(cases):
    plugin(
        READ_LABELS
        + READ_JOB.replace('"score": job.outputs["answer"]["risk"]', '**job.outputs["answer"]')
    )
    write_jobs(
        "input", {f"{name}^t0.nii": {"risk": "SECRET", "SECRET": "x"} for name in cases["id"]}
    )
    assert "SECRET" not in evaluate(*PLUGIN).refused(1, "read_job")
    run("score", "input", "--labels", "truth", *PLUGIN).refused(1, "as read_job read it")


@pytest.mark.parametrize("returned", ["None", "5", "{'id': 'a'}", "[{'id': 'a'}, {'id': 1}]"])
def test_a_reader_that_gives_no_table_is_named(cases, returned):
    plugin(f"def read_labels(folder): return {returned}")
    run("score", "team.ini", "--labels", "truth", *PLUGIN).refused(3, "plugin.py: read_labels gave")


def test_a_plugin_without_effect_or_that_is_absent_is_refused(cases):
    cases.to_csv("both.csv", index=False)
    run("score", "both.csv", *plugin("def read_label(folder): pass")).refused(2, "no effect")
    run("score", "both.csv", "--plugin", "absent.py").refused(2, "absent.py")


NOISE = """
    import ctypes, logging, os, subprocess, sys, warnings

    def noise():
        print("SECRET")
        print("SECRET", file=sys.__stdout__)
        os.write(2, b"SECRET")
        ctypes.CDLL(None).puts(b"SECRET")
        subprocess.run("echo SECRET; echo SECRET >&2", shell=True)
        logging.error("SECRET"), warnings.warn("SECRET")

    noise()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a shell and the C library")
@pytest.mark.parametrize(
    ("ending", "code"),
    [("pass", 0), ("sys.exit('SECRET')", 3), ("sys.exit(0)", 3), ("{}['SECRET']", 3)],
)
def test_the_container_shows_nothing_that_a_plugin_prints_or_raises(cases, ending, code):
    plugin(NOISE + READ_LABELS + READ_JOB.replace("name = job", f"noise(); {ending}; name = job"))
    folders = "--input", "input", "--ground-truth", "truth", "--output", "out"
    command = sys.executable, "-m", "rarescore", "evaluate", *folders, *PLUGIN
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, Path("out/metrics.json").exists()) == (code, not code)
    assert "SECRET" not in done.stdout + done.stderr
    assert "'read_job'" in done.stderr if code else done.stderr == ""


def test_only_a_reader_of_submissions_may_refuse_in_public(cases):
    plugin(READ_LABELS.replace("lines = ", "raise SubmissionError('SECRET'); ") + READ_JOB)
    assert "SECRET" not in evaluate(*PLUGIN).refused(3, "'read_labels'")
    local = run("score", "input", "--labels", "truth", *PLUGIN)
    assert (local.code, "Traceback" in local.err, "SECRET" in local.err) == (3, True, True)


def test_no_link_or_path_in_an_upload_leads_a_reader_elsewhere(cases):
    plugin(READ_LABELS + READ_UPLOAD)
    Path("upload/more.txt").symlink_to(Path("truth/labels.dat").resolve())
    evaluate(*PLUGIN, given="upload").refused(1, "leads outside")
    with zipfile.ZipFile("team.zip", "w") as archive:
        archive.writestr("../scores.csv", "")
    run("score", "team.zip", "--labels", "truth", *PLUGIN).refused(1, "not plain")


AREAS = """
    import pandas as pd
    import SimpleITK

    def read_job(job):
        assert (job.inputs["age"], job.inputs["notes"]) == (61, "my notes.txt")
        area = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(job.outputs["mask"])).sum()
        rows = [(job.inputs["scan"], area)] if area else []
        return pd.DataFrame(rows, columns=["id", "area"])

    def total(labels, predictions):
        return predictions["area"].sum()
"""


def test_a_job_has_values_files_and_images_and_needs_no_row_if_it_ran():
    write(Path("truth/labels.csv"), "id,area\nslide1,1\nslide2,2\nslide3,0\n")
    write(Path("truth/challenge.toml"), '[metrics]\nSum = { kind = "plugin", function = "total" }')
    jobs = []
    for n, area in enumerate([4, 0, 1], 1):
        (folder := Path(f"input/{n}/output/images/mask")).mkdir(parents=True)
        mask = SimpleITK.GetImageFromArray(np.uint8(np.arange(9) < area).reshape(3, 3))
        SimpleITK.WriteImage(mask, folder / "any.mha")
        inputs = [
            {"socket": {"slug": "scan"}, "image": {"name": f"slide{n}.tif"}},
            {"socket": {"slug": "age"}, "value": 61},
            {"socket": {"slug": "notes"}, "file": "https://example.invalid/my%20notes.txt?x=1"},
        ]
        output = {"socket": {"slug": "mask", "relative_path": "images/mask"}, "image": {"name": ""}}
        jobs.append({"pk": n, "inputs": inputs, "outputs": [output]})
    write(Path("input/predictions.json"), json.dumps(jobs))
    assert evaluated(*plugin(AREAS), "--input", "input")["Score"] == 5
    assert "Accepted" in run("check", "input", "--cases", "truth", *PLUGIN).out
    for wrong in jobs[:2], [*jobs, jobs[0]]:
        write(Path("input/predictions.json"), json.dumps(wrong))
        assert "slide" not in evaluate(*PLUGIN).refused(3, "archive")


def test_lesions_and_events_take_readers_and_a_submission_with_nothing():
    write(Path("truth/labels.csv"), "id,x,y,diameter\na,5,5,4\nb,9,9,4\n")
    write(Path("truth/challenge.toml"), 'task = "lesions"\n[metrics]\nF1 = { kind = "lesion_f1" }')
    plugin("""
    import pandas as pd

    def read_job(job):
        return pd.DataFrame(job.outputs["answer"], columns=["id", "x", "y", "score"])
    """)
    for marks, f1 in ([["a", 5, 6, 0.5]], 0.6667), ([], 0):
        write_jobs("input", {"all.tif": marks})
        assert evaluated(*PLUGIN)["Score"] == f1
    assert rarescore.score_lesions("truth", "input", plugin="plugin.py").score == 0

    write(Path("events/spans.dat"), "0-9")
    write(Path("spans.dat"), "2-9")
    plugin("""
    def read_labels(folder):
        start, end = map(int, next(folder.iterdir()).read_text().split("-"))
        return [{"video_id": "v", "start": start, "end": end, "label": "polyp"}]

    read_upload = read_labels
    """)
    result = rarescore.score_events("events", "spans.dat", labels=["polyp"], plugin="plugin.py")
    assert result.mean_ap == (1, 0)

    source = Path("plugin.py").read_text().replace("read_upload = read_labels", "")
    plugin(source + "def read_job(job): return job.outputs['answer']")
    write_jobs("input", {"v.mp4": [{"video_id": "v", "start": 0, "end": 9, "label": "polyp"}]})
    flags = "--label-names", "polyp", "--allow", "empty", *PLUGIN
    assert run("pack", "events", "--out", "phase", *flags).code == 0
    assert evaluated(*PLUGIN, truth="phase/ground-truth")["Score"] == 1


def rehearse(written, *flags):
    """One job, which writes this JSON."""
    write(Path("custom.toml"), 'metrics.M = { kind = "plugin", function = "any" }')
    Path("stacks").mkdir()
    SimpleITK.WriteImage(SimpleITK.Image(4, 4, SimpleITK.sitkUInt8), "stacks/S00^t0.mha")
    algorithm = (
        f"import os; open(os.environ['RARESCORE_OUTPUT'] + '/answer.json', 'w').write('{written}')"
    )
    sockets = "--input-socket", "scan", "--output-socket", "answer"
    folders = "--stacks", "stacks", "--out", "jobs"
    return run("rehearse", *folders, *sockets, *flags, "--", sys.executable, "-c", algorithm)


OF_TWO_TASKS = pytest.mark.parametrize("task", [(), ("--settings", "custom.toml")])


@OF_TWO_TASKS
@pytest.mark.parametrize(("written", "code"), [('{"risk": 0.5}', 0), ('{"risk": 1}', 0), ("{}", 1)])
def test_rehearse_has_read_job_check_each_output(cases, written, code, task):
    outcome = rehearse(written, *task, *plugin(READ_LABELS + READ_JOB))
    assert (outcome.code, "Write a risk" in outcome.err) == (code, bool(code))


@OF_TWO_TASKS
@pytest.mark.parametrize("column", ["which", "patient_id"])
def test_rehearse_and_evaluate_blame_a_reader_that_gives_no_id(cases, task, column):
    plugin(READ_LABELS + READ_JOB.replace('"id"', repr(column)))
    outcome = rehearse('{"risk": 0.5}', *task, *PLUGIN)
    assert (outcome.code, 'read_job gave rows with no "id"' in outcome.err) == (3, True)
    evaluate(*PLUGIN).refused(3, "'read_job'")


@pytest.mark.parametrize(
    ("settings", "row", "code"),
    [
        ('metrics.M = { kind = "plugin", function = "any" }', '"x": 1, "y": null', 1),
        ('metrics.M = { kind = "plugin", function = "any" }', '"x": null', 0),
        ('task = "lesions"\nshape = "points"', '"x": 1, "y": 2, "score": 0.5', 0),
        ('task = "lesions"\nshape = "points"', '"x": 1, "y": null, "score": 0.5', 1),
        ('task = "lesions"\nshape = "points"', '"x": null', 0),
        ('task = "detection"', '"score": "high", "x": 1', 1),
    ],
)
def test_rehearse_has_the_task_check_the_table_of_read_job(settings, row, code):
    write(Path("own.toml"), settings)
    plugin("def read_job(job): return [{'id': 'a', **job.outputs['answer']}]")
    outcome = rehearse(f"{{{row}}}", "--settings", "own.toml", *PLUGIN)
    assert (outcome.code, "as read_job read it" in outcome.err) == (code, bool(code)), outcome.err


def test_rehearse_asks_for_a_forgotten_plugin_and_blames_no_file(cases):
    run("pack", "truth", "--out", "phase", *plugin(READ_LABELS + READ_JOB))
    outcome = rehearse("{}", "--settings", "phase/starter-kit/challenge.toml")
    assert "cases.json" not in outcome.refused(3, "Add --plugin FILE")


MARKS = """
    import pandas as pd

    def read_job(job):
        return pd.DataFrame(job.outputs["answer"], columns=[COLUMN, "x", "y", "score"])

    def found(labels, predictions):
        return 2 * len(predictions) / (len(labels) + len(predictions))
"""
F1 = {
    "lesions": 'task = "lesions"\nmetrics.F1 = { kind = "lesion_f1" }',
    "custom": 'metrics.F1 = { kind = "plugin", function = "found" }',
}


def marked(task, column="id"):
    """Four cases with a lesion each, and a function that runs the jobs of some marked cases."""
    write(Path("truth/labels.csv"), "id,x,y,diameter\n" + "".join(f"{n},5,5,4\n" for n in "abcd"))
    write(Path("truth/challenge.toml"), f"iterations = 5\n{F1[task]}")
    plugin(MARKS.replace("COLUMN", repr(column)))

    def write_marks(*jobs):
        outputs = [
            [[c.lower(), *([5, 5, 1] if c.islower() else [None] * 3)] for c in j] for j in jobs
        ]
        write_jobs("input", {f"upload{n}.mha": rows for n, rows in enumerate(outputs)})

    return write_marks


@pytest.mark.parametrize(
    ("task", "column"), [("lesions", "id"), ("lesions", "seriesuid"), ("custom", "id")]
)
def test_a_missing_job_is_refused_though_no_job_is_named_after_a_case(task, column):
    write_marks = marked(task, column)
    write_marks("a", "b", "c", "")
    assert evaluated(*PLUGIN)["Score"] == 0.8571
    write_marks("", "", "", "")
    assert evaluated(*PLUGIN)["Score"] == 0
    for jobs in ("a", "b", "c"), ("a", "b", ""):
        write_marks(*jobs)
        assert "'d'" not in evaluate(*PLUGIN).refused(3, "no job accounts", "archive")
        run("score", "input", "--labels", "truth", *PLUGIN).refused(3, "'d'")


@pytest.mark.parametrize(("task", "code"), [("lesions", 3), ("custom", 1)])
def test_jobs_of_several_cases_must_name_all_between_them(task, code):
    write_marks = marked(task)
    write_marks("ab", "cD")  # a capital is a row with only an id
    assert evaluated(*PLUGIN)["Score"] == 0.8571
    write_marks("ab", "c")
    evaluate(*PLUGIN).refused(code, "read_job")


def test_a_job_that_is_listed_twice_is_refused():
    marked("lesions")("a", "b", "c", "d")
    jobs = json.loads(Path("input/predictions.json").read_text())
    write(Path("input/job4/output/answer.json"), Path("input/job0/output/answer.json").read_text())
    write(Path("input/predictions.json"), json.dumps([*jobs, jobs[0] | {"pk": "job4"}]))
    evaluate(*PLUGIN).refused(3, "job0", "job4", "duplicates")


def test_rows_with_no_id_are_the_organisers_fault():
    marked("custom")("a", "b", "c", "d")
    plugin(MARKS.replace('[COLUMN, "x", "y", "score"])', '["id", "x", "y", "score"])[["x"]]'))
    evaluate(*PLUGIN).refused(3, "'read_job'")
    run("score", "input", "--labels", "truth", *PLUGIN).refused(3, 'no "id"')


def test_text_among_a_readers_numbers_is_shown_with_its_row():
    marked("custom")("a", "b", "c", "d")
    write(Path("input/job2/output/answer.json"), '[["c", "5", 5, 1]]')
    run("score", "input", "--labels", "truth", *PLUGIN).refused(3, "'id': 'c', 'x': '5'")
    assert "'c'" not in evaluate(*PLUGIN).refused(3, "'read_job'")
