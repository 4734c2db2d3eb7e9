"""The custom task through every command. All data is simulated."""

import json
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rarescore
from rarescore.organiser import timing
from support.commands import ROOT, run
from support.plugins import evaluate, evaluated, plugin, write_jobs
from support.simulate import write

SIZING = """
    import numpy as np

    def mean_error(labels, predictions):
        both = labels.merge(predictions, on="id", validate="1:1")
        return (both["size_x"] - both["size_y"]).abs().mean()

    def error(labels, predictions):
        return abs(labels["size"].item() - predictions["size"].item()), 1

    def mean(total):
        return total[0] / total[1]
"""
SETTINGS = """
task = "custom"
cohort_column = "centre"
iterations = 30
[metrics]
MAE = { kind = "plugin", per_case = "error", function = "mean", higher_is_better = false }
Plain = { kind = "plugin", function = "mean_error", higher_is_better = false }
"""
PLUGIN = "--plugin", "plugin.py"
FLAGS = "--labels", "truth", *PLUGIN


@pytest.fixture
def sizing():
    """Each lesion's size and each team's error, beside the files of that challenge."""
    number = np.arange(60)
    labels = pd.DataFrame({"id": [f"scan{n}" for n in number], "size": 5.0 + number % 17})
    labels["patient"], labels["centre"] = number // 2 + 100, np.where(number < 24, "north", "south")
    write(Path("truth/labels.csv"), labels.to_csv(index=False))
    for team, error in ("far", 3), ("near", 1):
        labels[team] = error * (number % 5)
        guessed = pd.DataFrame({"id": labels["id"], "size": labels["size"] + labels[team]})
        write(Path(f"teams/{team}.csv"), guessed[::-1].to_csv(index=False))
    write(Path("input/predictions.csv"), Path("teams/near.csv").read_text())
    write(Path("truth/challenge.toml"), SETTINGS)
    plugin(SIZING)
    return labels


def score(source, labels, predictions, **arguments):
    """From Python, with the function `metric` of a plug-in as the only metric."""
    plugin(source)
    keys = {"kind": "plugin", "function": "metric"}
    keys |= {"per_case": "per_case"} if "def per_case" in source else {}
    frames = pd.DataFrame(labels), pd.DataFrame(predictions)
    arguments = {"metrics": {"M": keys}, "iterations": 40, **arguments}
    return rarescore.score(*frames, plugin="plugin.py", **arguments)


def test_it_gets_intervals_cohorts_and_groups(sizing):
    scored = run("score", "teams/far.csv", *FLAGS, "--by", "centre", "--json").json
    assert (scored["Score"], scored["Plain"]) == pytest.approx((6, 6))
    assert "|unit:patient|" in scored["signature"]
    expected = sizing.groupby("centre")["far"].mean().to_dict()
    assert {name: own["MAE"] for name, own in scored["cohorts"].items()} == pytest.approx(expected)
    assert {own["name"]: own["Score"] for own in scored["groups"]} == pytest.approx(expected)
    assert "Lower is better" in run("score", "teams/far.csv", *FLAGS).out


def test_both_forms_of_a_metric_equal_a_bootstrap_by_hand(sizing):
    result = rarescore.score("truth", "teams/far.csv", plugin="plugin.py", seed=5)
    errors, stream = sizing.groupby("patient")["far"].mean().to_numpy(), np.random.RandomState(5)
    expected = [errors[stream.randint(0, 30, 30)].mean() for _ in range(30)]
    for name in "MAE", "Plain":
        assert result.draws[name] == pytest.approx(expected)
        assert result.estimates[name].interval == pytest.approx(
            np.percentile(expected, [2.5, 97.5])
        )


@pytest.mark.usefixtures("svg_only")
def test_it_is_packed_checked_evaluated_compared_and_reported(sizing):
    assert run("pack", "truth", "--out", "phase", *PLUGIN).out.endswith(" --plugin plugin.py\n")
    assert json.loads(Path("phase/leaderboard.json").read_text())["score_default_sort"] == "asc"
    assert run("check", "teams/far.csv", "--cases", "phase/cases.json").code == 0
    kit = "--labels", "truth/labels.csv", "--settings", "phase/starter-kit/challenge.toml"
    assert run("score", "teams/far.csv", *kit, *PLUGIN, "--json").json["Score"] == 6
    assert "--plugin plugin.py" in Path("phase/starter-kit/rules.md").read_text()
    assert not list(Path("phase").rglob("*.py"))
    assert run("score", "teams/far.csv", "--labels", "phase", *PLUGIN, "--json").json["Score"] == 6
    write(Path("short.csv"), "id,size\nscan0,1\n")
    assert "59 missing ids" in run("check", "short.csv", "--cases", "phase/cases.json").out
    packed, plain = (evaluated(*PLUGIN, truth=t) for t in ("phase/ground-truth.tar.gz", "truth"))
    assert packed["MAE"] == 2
    assert packed | {"signature": ""} == plain | {"signature": ""}

    flags = "--labels", "phase/ground-truth", *PLUGIN, "--json", "--report", "paper"
    ranking = run("compare", "teams", *flags).json
    assert [row["name"] for row in ranking["submissions"]] == ["near", "far"]
    assert ranking["pairs"][0]["difference"] == pytest.approx(-4)
    assert ranking["winner"]["clear"]
    assert set(pd.read_csv("paper/tables/cohorts.csv")["cohort"]) == {"north", "south"}


def test_a_packed_phase_refuses_a_missing_or_different_plugin_and_does_not_run_it(sizing):
    run("pack", "truth", "--out", "phase", *PLUGIN)
    digest = tomllib.loads(Path("phase/ground-truth/challenge.toml").read_text())["plugin_sha256"]
    truth = "phase/ground-truth"
    assert f"|plugin:{digest[:12]}" in evaluated(*PLUGIN, truth=truth)["signature"]
    other = plugin("open('ran', 'w').close()", "other.py")
    run("score", "input", "--labels", truth).refused(3, digest[:12], "--plugin")
    run("score", "input", "--labels", truth, *other).refused(3, digest[:12], "other.py has")
    evaluate(*other, truth=truth).refused(3, "does not hold the plug-in")
    assert not Path("ran").exists()
    write(Path("windows.py"), Path("plugin.py").read_bytes().replace(b"\n", b"\r\n"))
    assert evaluated("--plugin", "windows.py", truth=truth)["Score"] == 2


def test_no_code_is_run_from_a_ground_truth_its_settings_or_an_upload(sizing):
    for folder in "truth", "input":
        plugin("open('ran', 'w').close()", f"{folder}/plugin.py")
    evaluate().refused(3, "functions of a plug-in")
    assert evaluated(*PLUGIN)["Score"] == 2
    write(Path("truth/challenge.toml"), f'plugin = "truth/plugin.py"\n{SETTINGS}')
    run("score", "input", *FLAGS).refused(3, "never taken from settings")
    assert not Path("ran").exists()


def test_it_is_split_by_patient(sizing):
    outcome = run("split", "truth", "--phase", "a=0.5", "b=0.5", "--out", "parts", *PLUGIN)
    assert outcome.code == 0, outcome.err
    a, b = (pd.read_csv(f"parts/{name}.csv") for name in "ab")
    assert set(a["patient"]).isdisjoint(b["patient"])
    both = pd.concat([a, b]).set_index("id")["size"]
    assert both.to_dict() == sizing.set_index("id")["size"].to_dict()
    assert a["centre"].value_counts().to_dict() == {"north": 12, "south": 18}


def test_it_is_amended(sizing):
    run("pack", "truth", "--out", "phase", *PLUGIN)
    write(Path("gone.csv"), "patient_id\n102\n")
    write(Path("right.csv"), "id,size\nscan1,100\n")
    changes = "--exclude", "gone.csv", "--relabel", "right.csv"
    outcome = run("amend", "phase", *changes, "--out", "new", *PLUGIN)
    assert "Relabelled 1 case" in outcome.out, outcome.err
    sizing.loc[1, "near"] = 100 - 7
    expected = round(sizing[sizing["patient"] != 102]["near"].mean(), 4)
    assert evaluated(*PLUGIN, truth="new/ground-truth")["Plain"] == expected
    upload = pd.read_csv("teams/near.csv").query("id != 'scan4'")
    upload.to_csv("input/predictions.csv", index=False)
    assert evaluated(*PLUGIN, truth="new/ground-truth")["MAE"] == expected
    write(Path("right.csv"), "id,size\nscan1,large\n")
    run("amend", "phase", *changes, "--out", "no", *PLUGIN).refused(3, "'size'", "another type")


def test_the_audit_says_what_it_left_out_and_whether_the_hour_would_do(sizing, monkeypatch):
    audit = run("audit", "truth", *PLUGIN, "--json").json
    assert [each["kind"] for each in audit["findings"]] == ["unchecked"]
    assert "left out" in run("audit", "truth", *PLUGIN).out
    # Each call of this function takes 5 s by the audit's clock, and there are 3 x 1,001 calls.
    slow = """
    from pathlib import Path

    def mean_error(labels, predictions):
        with Path("clock").open("a") as clock:
            clock.write(".....")
        return predictions["guess"].mean()
    """
    plugin(SIZING + slow)
    write(Path("clock"), "")
    monkeypatch.setattr(timing, "perf_counter", lambda: Path("clock").stat().st_size)
    untimed = " ".join(run("audit", "truth", *PLUGIN).out.split())
    assert "(untimed)" in untimed
    assert "mean_error failed on 24 cases: KeyError: 'guess'" in untimed
    pd.read_csv("teams/far.csv").assign(guess=1).to_csv("far.csv", index=False)
    outcome = run("audit", "truth", *PLUGIN, "--submission", "far.csv", "--iterations", 1000)
    assert outcome.code == 3
    assert "about 250 minutes" in outcome.out
    assert Path("clock").stat().st_size < 100


CASES = {"id": list("abcdefghijkl"), "value": range(12)}


def test_a_sample_has_its_own_ids_patients_and_copies():
    labels = pd.DataFrame({"id": [*"aab", "a#2", "c"], "patient_id": list("ppppq")})
    predictions = {"id": [*"ccab", "a#2"], "box": [[1], [2], [3], None, None]}
    source = """
    def metric(labels, predictions):
        assert set(labels.groupby("patient_id").size()) <= {4, 1}
        assert set(labels.groupby("id").size()) <= {2, 1}
        assert {*predictions["id"]} <= {*labels["id"]}
        total = sum(box[0] for box in predictions["box"]) / labels["patient_id"].nunique()
        for box in predictions["box"]:
            box[0] = 99
        labels.loc[:, "patient_id"] = "x"
        predictions["id"] = "x"
        return total
    """
    assert set(score(source, labels, predictions, settings={"empty_cases": True}).draws["M"]) == {3}


@pytest.mark.parametrize("form", ["csv", "json", "parquet", "xlsx"])
def test_columns_keep_their_types_also_once_packed(form):
    table = pd.DataFrame({"id": ["007", "7"], "n": [1, 2], "x": [0.5, 2], "yes": [True, False]})
    table["word"] = ["NA", "1b"]
    if form == "parquet":
        table["when"], table["grade"] = (
            pd.Timestamp(0),
            pd.Categorical(["b", "a"], ["b", "a"], True),
        )
    keywords = {"orient": "records"} if form == "json" else {"index": False}
    getattr(table, "to_excel" if form == "xlsx" else f"to_{form}")(f"t.{form}", **keywords)
    table.to_pickle("table.pickle")
    flags = plugin("""
    import pandas as pd

    def same(*frames):
        if {*frames[0]["id"]} == {"007", "7"}:
            for frame in frames:
                pd.testing.assert_frame_equal(frame, pd.read_pickle("table.pickle"))
        return 1
    """)
    flags += "--metric", "plugin:function=same", "--iterations", 2
    assert run("pack", f"t.{form}", "--out", "phase", *flags).code == 0
    for labels in f"t.{form}", "phase/ground-truth":
        assert run("score", f"t.{form}", "--labels", labels, *flags, "--json").json["Score"] == 1


@pytest.mark.parametrize("cell", ["#DIV/0!", '"1,300.5"', "4 mm"])
def test_text_among_measurements_is_refused_with_its_place(sizing, cell):
    upload = Path("input/predictions.csv")
    rows = [f"scan{n},{cell if n == 3 else n / 8}" for n in range(60)]
    write(upload, "\n".join(["id,size", *rows]))
    evaluate(*PLUGIN).refused(1, "row 5: 'size' is no plain number")


COUNT = """
    def metric(labels, predictions):
        assert predictions["value"].dtype == int
        return len(predictions)
"""


def test_every_case_needs_a_row_unless_the_settings_say_otherwise():
    some = {"id": list("ab"), "value": [1, 2]}
    with pytest.raises(rarescore.SubmissionError, match=r"10 missing ids.*empty_cases"):
        score(COUNT, CASES, some)
    assert score(COUNT, CASES, some, settings={"empty_cases": True}).score == 2
    with pytest.raises(rarescore.SubmissionError, match="extra id"):
        score(COUNT, CASES, some | {"id": list("az")}, settings={"empty_cases": True})
    bare = CASES | {"value": pd.array([1] + [None] * 11, dtype=object)}
    with pytest.raises(rarescore.SubmissionError, match=r"an id but no prediction.*empty_cases"):
        score(COUNT, CASES, bare)
    assert score(COUNT, CASES, bare, settings={"empty_cases": True}).score == 1


@pytest.mark.parametrize("cell", ["", "NaN", "NA"])
@pytest.mark.parametrize(("other", "words"), [("", "no prediction"), (",1", "'size' is blank")])
def test_a_team_cannot_blank_its_hard_cases(sizing, cell, other, words):
    run("pack", "truth", "--out", "phase", *PLUGIN)
    rows = [f"scan{n},{cell if n == 3 else n / 8}{other}" for n in range(60)]
    write(Path("input/predictions.csv"), "\n".join([f"id,size{other and ',count'}", *rows]))
    evaluate(*PLUGIN).refused(1, "row 5", words)
    checked = run("check", "input", "--cases", "phase/cases.json")
    assert (checked.code, words in checked.out) == (1, True)


@pytest.mark.parametrize(("usual", "gap"), [(0.5, np.nan), ("a", None), ([[1.0]], [[1, np.nan]])])
def test_only_the_listed_columns_may_have_gaps(usual, gap):
    gapped = CASES | {"more": [usual] * 11 + [gap]}
    with pytest.raises(rarescore.SubmissionError, match=r"'more' is blank.*blank_columns"):
        score(COUNT, CASES, gapped, settings={"empty_cases": True})
    assert score(COUNT, CASES, gapped, settings={"blank_columns": ["more"]}).score == 12


def test_an_excluded_column_leaves_cases_out():
    labels = CASES | {"gone": ["yes"] * 3 + [""] * 9}
    assert score(COUNT, labels, CASES, settings={"excluded_column": "gone"}).score == 9
    twice = {"id": list("aa"), "patient": [1, 2]}
    with pytest.raises(rarescore.LabelsError, match="'patient' differs from an earlier row"):
        score(COUNT, twice, CASES)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def metric(a, b): pass", "metric returned None"),
        ("def metric(a, b): return '0.5'", "metric returned"),
        ("def metric(a, b): return [1, 2]", "metric returned"),
        ("def metric(a, b): return float('inf')", "metric returned inf"),
        ("def metric(a, b): return float('nan')", "metric returned NaN on the full set"),
        ("def metric(a, b): return 1 / 0", "metric failed on 12 cases:\nTraceback.*line 1"),
        ("def metrics(a, b): return 1", "metric is not in the file. Did you mean 'metrics'"),
        ("def metric(:", "could not be run.*SyntaxError"),
        ("metric = sum\ndef per_case(a, b): return range(a.value[0] + 1)", "per_case must.*'b'"),
        ("metric = sum\ndef per_case(a, b): return None", "per_case must.*'a'"),
    ],
)
def test_a_function_that_gives_no_number_is_named(source, words):
    with pytest.raises(rarescore.LabelsError, match=f"(?s)plugin.py: .*{words}"):
        score(source, CASES, CASES)


@pytest.mark.usefixtures("svg_only")
@pytest.mark.parametrize(("needed", "has_interval"), [(4, True), (1, False)])
def test_samples_with_no_value_are_left_out(needed, has_interval):
    source = f"""
    def per_case(labels, predictions):
        return predictions.value[0], labels.value[0] < {needed}

    def metric(total):
        return total[0] if total[1] else float("nan")
    """
    result = score(source, CASES, CASES, iterations=500)
    draws = result.draws["M"]
    assert np.isnan(draws).any()
    expected = pytest.approx(np.nanpercentile(draws, [2.5, 97.5])) if has_interval else None
    assert result.ranked.interval == expected
    assert any("no interval" in text for text in result.warnings) != has_interval

    for name, gain in ("labels", 0), ("teams/a", 0), ("teams/b", 5):
        write(Path(f"{name}.csv"), pd.DataFrame(CASES).eval(f"value = value + {gain}").to_csv())
    flags = "--metric", "plugin:function=metric,per_case=per_case", "--report", "paper", "--json"
    ranking = run("compare", "teams", "--labels", "labels.csv", *PLUGIN, *flags).json
    assert [row["first_place_share"] for row in ranking["submissions"]] == [1, 0]
    assert ranking["winner"]["clear"] == has_interval
    assert has_interval or "no value" in ranking["winner"]["reason"]


def test_a_team_on_which_a_function_fails_is_listed_and_the_others_are_ranked():
    plugin("def metric(labels, predictions): return predictions['value'].mean()")
    whole = pd.DataFrame(CASES)
    teams = {"whole": whole, "odd": whole.rename(columns={"value": "other"})}
    metrics = {"M": {"kind": "plugin", "function": "metric"}}
    ranking = rarescore.compare(whole, teams, metrics=metrics, iterations=5, plugin="plugin.py")
    ((name, reason),) = ranking.rejected
    assert (ranking.names, name, "KeyError: 'value'" in reason) == (["whole"], "odd", True)
    assert "\n  KeyError: 'value'\n" in str(ranking)


def test_a_cohort_with_no_value_gets_a_reason():
    source = "def metric(a, b): return a.value.max() if a.value.max() > 5 else float('nan')"
    labels = CASES | {"site": ["low"] * 6 + ["high"] * 6}
    cohorts = score(source, labels, CASES, settings={"cohort_column": "site"}).to_dict()["cohorts"]
    assert (cohorts["high"]["M"], cohorts["low"]["M"]) == (11, None)
    assert "no value" in cohorts["low"]["reason"]


def test_a_plain_function_gets_a_bar_that_moves_with_each_sample(monkeypatch):
    from rich import progress

    bars = []

    def track(items, description, total, **_):
        bars.append((description, total, len(items := list(items))))
        return items

    monkeypatch.setattr(progress, "track", track)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    score(COUNT, CASES, CASES)
    assert bars == [("Bootstrap", 40, 40)]


def test_a_stored_phase_opens_with_its_figures():
    zipfile.ZipFile(ROOT / "test/stored/custom-1.zip").extractall()
    metrics, stored = evaluated(*PLUGIN, truth="ground-truth.tar.gz"), Path("metrics.json")
    unsigned = {"signature": ""}
    assert metrics | unsigned == json.loads(stored.read_text()) | unsigned


def test_samples_that_all_agree_give_no_interval():
    result = score("def metric(labels, predictions): return 1", CASES, CASES)
    assert (result.score, result.ranked.interval) == (1, None)
    assert "the same in nearly every bootstrap sample" in result.warnings[0]


@pytest.mark.parametrize(
    ("cell", "refusal"),
    [("[[1, 0], [n, 1]]", ""), ("{str(n): 1}", "keys and values"), ("np.ones((2, 2))", "tolist")],
)
def test_a_cell_reaches_the_metric_as_the_reader_gave_it_or_is_refused(cell, refusal):
    flags = plugin(f"""
    import numpy as np

    def read_labels(folder):
        return [dict(id=f"c{{n}}", mask={cell}) for n in range(3)]

    read_upload = read_labels

    def rows(labels, predictions):
        return len(labels["mask"][0] + predictions["mask"][0])
    """)
    write(Path("any.dat"), "")
    flags += "--metric", "plugin:function=rows", "--iterations", 2, "--json"
    outcome = run("score", "any.dat", "--labels", "any.dat", *flags)
    if refusal:
        outcome.refused(3, "'mask'", refusal)
    else:
        assert outcome.json["Score"] == 4


def test_a_comma_that_may_mark_thousands_is_refused(sizing):
    rows = [f'scan{n},"1,{n:03}"' for n in range(60)]
    write(Path("input/predictions.csv"), "\n".join(["id,size", *rows]))
    evaluate(*PLUGIN).refused(1, "thousands")


def test_jobs_with_no_reader_are_the_organisers_fault(sizing):
    write_jobs("jobs", {"scan0.mha": [1]})
    evaluate(*PLUGIN, given="jobs").refused(3, "no function read_job")


def test_check_refuses_an_upload_that_is_too_large_for_the_container(sizing, monkeypatch):
    monkeypatch.setattr("rarescore.tasks.custom.task._upload_bytes", lambda cases: cases)
    evaluate(*PLUGIN).refused(1, "far larger")
    outcome = run("check", "input", "--cases", "truth", *PLUGIN)
    assert (outcome.code, "far larger" in outcome.out) == (1, True)
