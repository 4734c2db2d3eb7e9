"""Settings files, presets and flags, and the questions that they ask. All data is simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rarescore
from rarescore.presets import preset_names
from support import screening_reference as slow
from support.commands import assert_holds, run
from support.simulate import write

AUROC = 'estimate = "full-set"\niterations = 30\nmetrics.AUROC.kind = "auroc"\n'


@pytest.fixture
def table():
    rng = np.random.RandomState(0)
    eye = np.arange(240) // 2
    frame = pd.DataFrame(
        {
            "filename": [f"secret{n}.png" for n in range(240)],
            "label": rng.choice(["well", "ill", "blurred"], 240, p=[0.7, 0.2, 0.1]),
            "eye": [f"e{n}" for n in eye],
            "patient_id": [f"p{n}" for n in eye // 2],
            "centre": np.where(eye < 60, "St. Anne", "B"),
            "gone": rng.rand(240) < 0.1,
        }
    )
    frame.loc[:3, ["centre", "label"]] = [["tiny", "well"]] * 3 + [["tiny", "ill"]]
    frame.to_csv("labels.csv", index=False)
    frame["score"] = (rng.normal(size=240) + (frame.label == "ill")).round(1)
    frame[["filename", "score"]].sample(frac=1, random_state=0).to_csv("a.csv", index=False)
    return frame


def score(text, *flags, labels="labels.csv"):
    write(Path("own.toml"), text)
    return run("score", "a.csv", "--labels", labels, "--settings", "own.toml", "--json", *flags)


def auroc(rows):
    return roc_auc_score(rows.label == "ill", rows.score)


def test_ignored_and_excluded_cases_are_as_if_never_there_but_need_a_score(table):
    kept = table[(table.label != "blurred") & ~table.gone]
    kept.to_csv("kept.csv", index=False)
    for protocol in AUROC, "ratio = 5\n", 'resample = "patient"\niterations = 20\n':
        found = score(
            f'{protocol}positive = "ill"\nignore = ["Blurred"]\nexcluded_column = "gone"'
        ).json
        write(Path("own.toml"), f'{protocol}positive = "ill"')
        expected = run("score", "kept.csv", "--settings", "own.toml", "--json").json
        assert found.pop("signature") != expected.pop("signature")
        assert found == expected
    kept[["filename", "score"]].to_csv("a.csv", index=False)
    score(f'{AUROC}positive = "ill"\nignore = ["blurred"]').refused(1, "missing")


@pytest.mark.parametrize("how", ["mean", "max"])
def test_rows_are_merged_into_cases_after_the_ignored_are_left_out(table, how):
    table["score"] *= 10  # whole numbers, whose means tie exactly
    table[["filename", "score"]].round().to_csv("a.csv", index=False)
    kept = table[table.label != "blurred"].round().assign(ill=lambda t: t.label == "ill")
    eyes = kept.groupby("eye").agg({"ill": "max", "score": how, "patient_id": "first"})
    text = (
        f'{AUROC}positive = "ill"\nignore = ["blurred"]\naggregate = {{by = "eye", how = "{how}"}}'
    )
    ill = sorted(set(eyes.patient_id[eyes.ill]))
    strata = ill, sorted(set(eyes.patient_id) - set(ill))
    draws = slow.full_set_draws(strata, eyes.patient_id.to_numpy(), 30)
    labels, scores, unit = (eyes[name].to_numpy() for name in ("ill", "score", "patient_id"))
    lower, _ = slow.curve_interval({"kind": "auroc"}, labels, scores, list(draws), unit=unit)
    expected = {"Score": roc_auc_score(eyes.ill, eyes.score)}
    assert_holds(score(text).json, {**expected, "AUROC 95% CI Lower Bound": lower})


def test_a_mean_does_not_pay_a_constant_for_the_number_of_images():
    frame = pd.DataFrame(
        {"id": list("abcdefgh"), "eye": list("xxxyyyzw"), "label": [1] * 6 + [0] * 2}
    )
    keys = {"aggregate": {"by": "eye"}, "metrics": {"AUROC": {"kind": "auroc"}}}
    assert rarescore.score(frame.assign(score=0.1), settings=keys).score == 0.5


def test_cohorts_get_intervals_or_a_reason_and_one_may_give_the_score(table):
    text = f'{AUROC}positive = "ill"\ncohort_column = "centre"\n'
    found, own = score(text).json, score(f'{text}score_cohort = "St. Anne"').json
    anne = auroc(table[table.centre == "St. Anne"])
    assert_holds(found, {"Score": auroc(table), "cohorts.St_ Anne.AUROC": anne})
    assert_holds(own, {"Score": anne, "AUROC": auroc(table)})
    cohort = found["cohorts"]["B"]
    assert cohort["AUROC 95% CI Lower Bound"] < cohort["AUROC"] < cohort["AUROC 95% CI Upper Bound"]
    assert found["cohorts"]["tiny"] == {
        **dict.fromkeys(cohort),
        "reason": "There are under 2 cases of a class, so there is no AUROC.",
    }
    groups = {
        group["name"]: group
        for group in score(f'{AUROC}positive = "ill"', "--by", "centre").json["groups"]
    }
    assert cohort.items() <= groups["B"].items()
    assert (groups["tiny"]["Score"], groups["tiny"]["reason"]) == (
        None,
        found["cohorts"]["tiny"]["reason"],
    )


def test_rare26_is_rare25_with_cohorts(table):
    found = score('preset = "rare25"\npositive = "ill"\ncohort_column = "centre"\nratio = 4').json
    part = table[table.centre == "B"]
    alone = rarescore.score(
        part.label == "ill", part.score, part.filename, ratio=4, preset="rare25"
    ).to_metrics()
    assert found["cohorts"]["B"].pop("reason") is None
    assert found["cohorts"]["B"].pop("estimate") == "draws"
    assert len(found["cohorts"]["B"]) == 12
    assert found["cohorts"]["B"].items() <= alone.items()


def test_the_score_cohort_drives_ranks_and_pairs(table):
    anne, ill = table.centre == "St. Anne", table.label == "ill"
    table.assign(score=np.where(anne, ill, -9.0 * ill))[["filename", "score"]].to_csv(
        "b.csv", index=False
    )
    write(
        Path("own.toml"),
        f'{AUROC}positive = "ill"\ncohort_column = "centre"\nscore_cohort = "St. Anne"',
    )
    found = run(
        "compare", "a.csv", "b.csv", "--labels", "labels.csv", "--settings", "own.toml", "--json"
    ).json
    first, second = found["submissions"]
    assert (first["name"], first["Score"]) == ("b", 1)
    assert first["AUROC"] < second["AUROC"]
    assert found["pairs"][0]["difference"] == pytest.approx(1 - auroc(table[anne]), abs=1e-12)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('estimate = "full-set"\nratio = 100', ["ratio", "estimate"]),
        ('estimate = "full-set"\nresample = "patient"', ["resample", "estimate"]),
        (f"{AUROC}recall = 0.8", ["recall", "metrics"]),
        ('targets = ["ill", "well"]\npositive = "ill"', ["positive", "targets"]),
        (
            'targets = ["ill"]\nmetrics.A = {kind = "auroc", positive = "x"}',
            ["positive", "targets"],
        ),
        ('positive = "ill"\nignore = ["ILL"]', ["ignore", "positive"]),
        ('score_cohort = "B"', ["score_cohort", "cohort_column"]),
        ('submission = "file"\nstack_size = 3', ["stack_size", "submission"]),
        (f'{AUROC}score = "AURC"', ["score", "Did you mean 'AUROC'"]),
        (
            'targets = ["ill"]\nmetrics.B.kind = "balanced_accuracy"',
            ["balanced_accuracy", "targets"],
        ),
        ('metrics.K.kind = "kappa"\naggregate.by = "eye"', ["kappa", "aggregate"]),
        ('estimate = "draws"\nmetrics.P = {kind = "ppv", ratio = 5}', ["ratio", "estimate"]),
        ('metrics.A = {kind = "auroc", ratio = 5}', ["ratio", "auroc"]),
        ('metrics.A.kind = "aurok"', ["Did you mean 'auroc'"]),
        ('metrics.S.kind = "sensitivity"', ["'S'", "(specificity) or (threshold, strict)"]),
        ('metrics.S = {kind = "sensitivity", specifity = 0.9}', ["Did you mean 'specificity'"]),
        (
            'metrics.S = {kind = "sensitivity", specificity = 95}',
            ["specificity", "less than or equal to 1"],
        ),
        (
            'metrics.P = {kind = "partial_auroc", specificity = 0.9, sensitivity = 0.9}',
            ["of one form alone"],
        ),
        ('metrics.warnings.kind = "auroc"', ["'warnings'", "Rename"]),
        ('metrics = {"a.b" = {kind = "auroc"}, a_b = {kind = "auprc"}}', ["twice"]),
        ('aggregate = {by = "eye", how = "sum"}', ["aggregate", "how", "'mean' or 'max'"]),
        ('preset = "isic2025"', ["Did you mean 'isic2024'"]),
    ],
)
def test_settings_that_make_no_sense_are_refused_by_name(table, text, words):
    score(text).refused(3, "own.toml", *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('ignore = ["blured"]', ["'blured'", "ignore"]),
        ('cohort_column = "filename"', ["single cases"]),
        ('cohort_column = "patient_id"', ["patients"]),
        ('cohort_column = "centre"\nscore_cohort = "C"', ["score_cohort", "'St. Anne'"]),
        ('cohort_column = "centre"\nscore_cohort = "tiny"', ["too few"]),
        ('aggregate.by = "centre"', ["two patients"]),
        ('aggregate.by = "eyes"', ["Did you mean 'eye'"]),
    ],
)
def test_settings_that_do_not_fit_the_labels_are_refused_with_no_hidden_name(table, text, words):
    text = f'{AUROC}positive = "ill"\n{text}'
    score(text).refused(3, "labels.csv", *words)
    write(Path("truth/challenge.toml"), text)
    write(Path("truth/labels.csv"), Path("labels.csv").read_text())
    write(Path("input/a.csv"), Path("a.csv").read_text())
    public = run(
        "evaluate", "--input", "input", "--ground-truth", "truth", "--output", "out"
    ).refused(3)
    assert not [word for word in ("secret", "Anne", "tiny", "blurred", "p0") if word in public]


def test_flags_override_the_file_which_overrides_the_preset_and_the_ground_truth(table):
    write(Path("truth/challenge.toml"), 'positive = "ill"\nseed = 7\ndecimals = 2\nratio = 5')
    write(Path("truth/labels.csv"), Path("labels.csv").read_text())
    found = score(
        "iterations = 9\nrecall = 0.5", "--preset", "rare25", "--recall", 0.8, labels="truth"
    ).json
    assert "|seed:0|iterations:9|estimate:draws|ratio:100|recall:0.8|" in found["signature"]
    assert found["signature"].endswith("positive:ill")
    assert "|ratio" not in score("", "--estimate", "full-set", labels="truth").json["signature"]
    score(AUROC, "--ratio", 5, labels="truth").refused(2, "--ratio", "estimate")
    score("", "--preset", "rare-vision").refused(2, "not for the detection task")
    score('preset = "rare25"', "--preset", "luna25").refused(2, "--preset")


def test_a_metric_flag_is_its_own_name_and_replaces_the_files(table):
    texts = ["sensitivity:specificity=0.95", "partial_auroc:sensitivity=0.8,standardised=false"]
    found = score(
        f'{AUROC}positive = "ill"\nscore = "AUROC"', *(f"--metric={t}" for t in texts)
    ).json
    ill, scores = (table.label == "ill").to_numpy(), table.score.to_numpy()
    expected = (
        slow.sensitivity(ill, scores, 0.95),
        slow.partial_auroc(ill, scores, None, 0.8, False),
    )
    names = [text.replace(".", "_") for text in texts]
    assert_holds(found, {"Score": expected[0], **dict(zip(names, expected, strict=True))})
    assert "AUROC" not in found
    score("", "--metric", "sensitivity:0.95").refused(2, "--metric")


def test_every_setting_that_moves_a_number_moves_the_signature(table):
    base = f'{AUROC}positive = "ill"\n'
    changes = [
        "",
        'ignore = ["blurred"]',
        'aggregate.by = "eye"',
        'aggregate = {by = "eye", how = "max"}',
    ]
    changes += ['metrics.AUROC.ignore = ["blurred"]', 'metrics.AUROC.positive = "well"']
    changes += ["score.AUROC = 0.5", 'cohort_column = "centre"\nscore_cohort = "B"']
    found = [score(base + change).json for change in changes]
    assert len({each["signature"] for each in found}) == len(changes)


def test_the_tag_follows_the_labels_and_the_secret_key(table):
    def tag(key, labels):
        write(Path("truth/labels.csv"), labels)
        write(Path("truth/challenge.toml"), f'positive = "ill"\ntag_key = "{key * 32}"')
        document = score("", labels="truth").json
        assert key * 32 not in json.dumps(document)
        return document["signature"].partition("|tag:")[2]

    text = Path("labels.csv").read_text()
    assert tag("a", text) == tag("a", text)
    assert len({tag("a", text), tag("b", text), tag("a", text.replace("well", "ill", 1))}) == 3


def test_the_docs_list_every_preset():
    page = (Path(__file__).parents[3] / "docs/reference/presets.md").read_text()
    assert [name for name in preset_names() if f"| `{name}` |" not in page] == []


def test_a_mean_does_not_depend_on_the_order_of_rows():
    frame = pd.DataFrame({"id": list("abcdef"), "eye": list("xxxyyy"), "label": [1, 1, 1, 0, 0, 0]})
    keys = {"aggregate": {"by": "eye"}, "metrics": {"AUROC": {"kind": "auroc"}}}
    for scale in 1, 2.0**1023:
        scores = np.array([0.1, 0.2, 0.3, 0.3, 0.2, 0.1]) * scale * 4 ** (scale == 1)
        assert rarescore.score(frame.assign(score=scores), settings=keys).score == 0.5


def test_the_cautions_are_those_of_the_cohort_that_gives_the_score(table):
    write(
        Path("own.toml"),
        'positive = "ill"\nratio = 15\ncohort_column = "centre"\nscore_cohort = "B"\n'
        'estimate = "draws"',
    )
    text = " ".join(
        run("score", "a.csv", "--labels", "labels.csv", "--settings", "own.toml").out.split()
    )
    part = table[table.centre == "B"]
    size = (part.label != "ill").sum() // 15
    assert f"samples of {size} positives" in text
    weighted = rarescore.ppv_at_recall(part.label == "ill", part.score, ratio=15)
    assert f"needs no draws, is {weighted:.4f}" in text
    assert "biased upward in 2 cohorts: 'B', 'St. Anne'" in text


def test_cohorts_may_not_stand_for_single_cases(table):
    table.drop(columns=["patient_id", "score"]).assign(eye=table.index // 4).to_csv(
        "labels.csv", index=False
    )
    for more in "", '\naggregate.by = "eye"':
        score(f'{AUROC}positive = "ill"\ncohort_column = "eye"{more}').refused(3, "single cases")


def test_a_class_that_is_no_target_is_noted_or_refused(table):
    table[["filename"]].assign(ill=table.score, well=-table.score).to_csv("a.csv", index=False)
    targets = 'targets = ["ill", "well"]\n'
    assert "counts as negative: 'blurred'" in score(targets + AUROC).err
    balanced = f'{targets}metrics.B.kind = "balanced_accuracy"\n'
    score(balanced).refused(3, "exactly one target", "ignore")
    assert score(f'{balanced}ignore = ["blurred"]').code == 0


@pytest.mark.parametrize("odd", ["-1", ""])
def test_a_target_column_holds_0_and_1_unless_the_rest_is_ignored(table, odd):
    cells = table.label.map({"ill": "1", "well": "0", "blurred": odd})
    table[["filename"]].assign(Edema=cells).to_csv("labels.csv", index=False)
    table[["filename"]].assign(Edema=table.score).to_csv("a.csv", index=False)
    score(f'{AUROC}targets = ["Edema"]').refused(3, "'Edema'", "not 0 or 1", "ignore")
    found = score(f'{AUROC}targets = ["Edema"]\nignore = ["{odd}"]').json
    assert found["Score"] == pytest.approx(auroc(table[table.label != "blurred"]), abs=1e-12)


def test_a_target_is_never_a_columns_number():
    scores = pd.DataFrame(np.eye(3)[[0, 1, 2] * 2])
    with pytest.raises(rarescore.SubmissionError, match="no column '3'"):
        rarescore.score([1, 2, 3] * 2, scores, settings={"targets": ["1", "2", "3"]})


def test_small_things_in_arguments(table):
    assert rarescore.score([1, 2], [0, 1], positive=2).auroc.full == 1
    for keys in {"task": "events"}, {"preset": "isic2024"}:
        with pytest.raises(rarescore.RarescoreError, match=next(iter(keys))):
            rarescore.score([0, 1], [0, 1], preset="luna25", settings=keys)
    outcome = score("", "--positive", "ill", "--metric", "specificity:sensitivity=.8")
    assert "sensitivity=0.8" in outcome.json["signature"]
    assert "own.toml" in outcome.err
