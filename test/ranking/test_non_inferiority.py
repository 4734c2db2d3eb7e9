"""Not worse by more than a margin, and the paired test of two rates. All data is simulated."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import rarescore
from rarescore.messages import UsageError
from rarescore.ranking import significance
from rarescore.ranking.significance import PairedSamples
from support import simulate
from support.commands import run
from support.teams import AUROC, models


def decisions(found, positives, negatives=200):
    """Labels, and for each count a submission that finds that many of the first positives."""
    labels = np.repeat([0, 1], [negatives, positives])
    return labels, {
        name: np.r_[np.zeros(negatives), np.arange(positives) < count]
        for name, count in found.items()
    }


def at_threshold(labels, teams, margin, **arguments):
    ranking = rarescore.compare(
        labels, teams, threshold=0.5, reference="old", margin=margin, iterations=400, **arguments
    )
    return ranking.to_dict()["non_inferiority"]


def slow_score_statistic(only_a, only_b, cases, supposed):
    """Tango's statistic, with the likelihood maximised numerically."""

    def misfit(share_b):
        shares = [share_b + supposed, share_b, 1 - 2 * share_b - supposed]
        counts = [only_a, only_b, cases - only_a - only_b]
        return -sum(n * np.log(max(share, 1e-300)) for n, share in zip(counts, shares, strict=True))

    bounds = max(0, -supposed), (1 - supposed) / 2
    share_b = optimize.minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-12}).x
    variance = cases * (2 * share_b + supposed - supposed**2)
    return (only_a - only_b - cases * supposed) / variance**0.5


@given(st.integers(0, 9), st.integers(0, 9), st.integers(20, 200))
def test_two_rates_get_tangos_interval_and_mcnemars_p_value(only_a, only_b, cases):
    per_case = np.repeat([1, -1, 0], [only_a, only_b, cases - only_a - only_b])
    samples = stats.zscore(np.arange(50), ddof=1) * per_case.std() / cases**0.5
    row = per_case.mean() + np.r_[0, samples]
    tested = PairedSamples(row[None], "", cases, "", span=1, is_rate=True)
    test = significance.paired_test(tested, row, 0 * row)
    critical = significance.critical_value(tested)
    found = [slow_score_statistic(only_a, only_b, cases, bound) for bound in test.interval]
    assert found == pytest.approx([critical, -critical], abs=1e-4)
    mcnemar = abs(only_a - only_b) / max(only_a + only_b, 1) ** 0.5
    expected = 2 * stats.t.sf(mcnemar, significance.degrees_of_freedom(tested))
    assert test.p_value == pytest.approx(expected)


@pytest.mark.parametrize(("positives", "verdict"), [(20, False), (50, False), (158, True)])
def test_agreement_on_every_case_proves_little_on_few_cases(positives, verdict):
    labels, teams = decisions({"old": positives, "new": positives}, positives)
    (found,) = at_threshold(labels, teams, margin=0.05)
    assert (found["difference"], found["non_inferior"]) == (0, verdict)
    assert (found["AUROC"]["non_inferior"], found["AUROC"]["interval"]) == (False, None)
    wilson = 1.96**2 / (positives + 1.96**2)
    assert found["Sensitivity"]["interval"] == pytest.approx([-wilson, wilson], rel=0.13)
    assert found["Specificity"]["non_inferior"] is True  # it rests on the 200 negatives


def test_copies_of_an_image_count_as_their_patient():
    labels, teams = decisions({"old": 100, "new": 100}, 100)
    assert at_threshold(labels, teams, 0.05)[0]["non_inferior"] is True
    patients = np.arange(len(labels)) // 5
    assert at_threshold(labels, teams, 0.05, groups=patients)[0]["non_inferior"] is False


def test_a_rate_that_is_worse_by_the_margin_seldom_passes():
    """The old model finds all, so the chance of passing is a binomial sum and needs no trials."""
    for positives, margin in (20, 0.2), (80, 0.05), (158, 0.05), (158, 0.1):
        missed = range(15)
        labels, teams = decisions({"old": positives}, positives)
        teams |= decisions({str(n): positives - n for n in missed}, positives)[1]
        passed = [
            int(r["name"])
            for r in at_threshold(labels, teams, margin)
            if r["Sensitivity"]["non_inferior"]
        ]
        assert 0 < stats.binom.pmf(passed, positives, margin).sum() <= 0.03


def test_perfect_twins_get_no_verdict_where_the_classes_are_weighted():
    labels, metrics = np.arange(320) >= 200, {"AUPRC": {"kind": "auprc", "ratio": 100}}
    teams = dict.fromkeys(["old", "new"], np.arange(320))
    ranking = rarescore.compare(labels, teams, metrics=metrics, reference="old", margin=0.2)
    (found,) = ranking.to_dict()["non_inferiority"]
    assert (found["non_inferior"], found["interval"]) == (False, None)
    assert "the same in every bootstrap sample" in " ".join(str(ranking).split())


def test_the_difference_is_the_pairs_seen_from_the_submission():
    labels, scores = models({"good": 0.93, "old": 0.9, "poor": 0.8})
    ranking = rarescore.compare(labels, scores, reference="old", margin=0.02, iterations=200)
    document = ranking.to_dict()
    assert (document["reference"], document["margin"]) == ("old", 0.02)
    pairs = {(pair["a"], pair["b"]): pair["AUROC"] for pair in document["pairs"]}
    good, poor = (row["AUROC"] for row in document["non_inferiority"])
    assert good["interval"] == pytest.approx(pairs["good", "old"]["interval"])
    assert poor["difference"] == -pairs["old", "poor"]["difference"]
    assert poor["interval"] == pytest.approx(-np.flip(pairs["old", "poor"]["interval"]))
    assert (good["non_inferior"], poor["non_inferior"]) == (True, False)


@pytest.mark.parametrize(("metric", "bad_end"), [("auroc", 0), ("brier", 1)])
def test_the_verdict_turns_at_the_bad_end_of_the_interval(metric, bad_end):
    labels, scores = models({"old": 0.9, "new": 0.8})
    teams = {name: stats.norm.cdf(values - 1.5) for name, values in scores.items()}
    keys = {"metrics": {"M": {"kind": metric}}, "estimate": "full-set", "iterations": 100}

    def against(margin):
        ranking = rarescore.compare(labels, teams, reference="old", margin=margin, **keys)
        return ranking.non_inferiority[0].by_metric["M"]

    edge = abs(against(0.5).interval[bad_end])
    assert (against(edge).non_inferior, against(edge * 1.001).non_inferior) == (False, True)


@pytest.mark.parametrize("positives", [20, 400])
def test_an_interval_that_differs_from_the_pairs_is_explained(positives):
    labels, scores = models({"old": 0.9, "new": 0.85}, (600, positives))
    ranking = rarescore.compare(
        labels, scores, reference="old", margin=0.1, iterations=100, **AUROC
    )
    own, of_pair = ranking.non_inferiority[0].ranked.interval, ranking.pairs[0].difference.interval
    wider = np.ptp(own) > np.ptp(of_pair) + 1e-9
    assert wider == (positives == 20)
    assert ("can be wider" in " ".join(str(ranking).split())) == wider
    assert ("was widened" in ranking.methods) == wider


def test_a_margin_that_any_value_of_a_further_metric_meets_proves_nothing():
    labels, scores = models({"old": 0.95, "new": 0.6})
    metrics = {
        "A": {"kind": "auroc"},
        "P": {"kind": "partial_auroc", "specificity": 0.95, "standardised": False},
    }
    keys = {"metrics": metrics, "estimate": "full-set", "iterations": 50}
    ranking = rarescore.compare(labels, scores, reference="old", margin=0.1, **keys)
    test = ranking.non_inferiority[0].by_metric["P"]
    assert not test.non_inferior and "would pass every submission" in test.reason


def test_events():
    truth, close = simulate.event_pair(12, jitter=1)
    teams = {"close": close, "far": simulate.event_pair(12, jitter=25)[1]}
    for reference, verdict in ("far", True), ("close", False):
        ranking = rarescore.compare(truth, teams, reference=reference, margin=0.01, iterations=100)
        assert ranking.non_inferiority[0].non_inferior is verdict


def test_an_interval_stays_within_the_possible_differences():
    labels = np.repeat([0, 1], [600, 10])
    nearly_perfect = labels * 1.0 + np.linspace(0, 0.1, 610)
    nearly_perfect[-1] = -1
    teams = {"a": nearly_perfect, "b": -labels + np.linspace(0, 0.1, 610)}
    keys = {"metrics": {"AUPRC": {"kind": "auprc"}}, "estimate": "full-set", "iterations": 200}
    difference = rarescore.compare(labels, teams, **keys).pairs[0].difference
    assert difference.interval[1] == 1 < 2 * difference.value - difference.interval[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"reference": "old"}, "needs a reference and a margin"),
        ({"margin": 0.1}, "needs a reference and a margin"),
        ({"reference": "Old.csv", "margin": 0.1}, "Did you mean 'old'"),
        ({"reference": "old", "margin": 5}, "would pass every submission"),
        *(({"reference": "old", "margin": m}, "above 0") for m in (0, -0.1, np.nan, "0.1", True)),
    ],
)
def test_a_wrong_reference_or_margin_is_refused(arguments, words):
    labels, scores = models({"old": 0.9, "new": 0.8})
    with pytest.raises(UsageError, match=words):
        rarescore.compare(labels, scores, iterations=10, **AUROC, **arguments)


def test_the_command_equals_python_and_needs_its_reference(here):
    simulate.write_teams(here, {"old": 0.85, "new": 0.9}, 300, 60)
    words = "compare", "teams", "--labels", "labels.csv", "--reference", "old", "--margin", 0.05
    paths = {path.stem: path for path in Path("teams").iterdir()}
    ranking = rarescore.compare("labels.csv", paths, reference="old", margin=0.05)
    assert run(*words, "--json").json == ranking.to_dict()
    assert "Against old, with a margin of 0.05" in run(*words).out
    Path("teams/old.csv").write_text("filename,score\nx,0.5\n")
    run(*words).refused(1, "The reference 'old' cannot be scored", "missing")


def test_the_command_that_a_reader_is_given_compares_decisions():
    labels, scores = models({"model": 0.9})
    scores["a reader"] = np.r_[np.arange(600) < 12, np.arange(120) < 102] * 1
    pd.DataFrame({"id": range(720), "label": labels}).to_csv("labels.csv", index=False)
    for name, values in scores.items():
        pd.DataFrame({"id": range(720), "score": values}).to_csv(f"{name}.csv", index=False)
    files = ["model.csv", "a reader.csv"]
    reason = run("compare", *files, "--labels", "labels.csv", "--json").json["winner"]["reason"]
    filled = {"SUBMISSION...": files, "LABELS": ["labels.csv"], "T": ["-0.1"], "M": ["0.05"]}
    command = shlex.split(reason.partition("run: rarescore ")[2])
    words = [each for word in command for each in filled.get(word, [word])]
    (found,) = run(*words, "--json").json["non_inferiority"]
    sensitivities = [np.mean(scores["model"][600:] >= -0.1), 0.85]
    assert found["Sensitivity"]["values"] == pytest.approx(sensitivities)
    assert found["Specificity"]["values"][1] == pytest.approx(0.98)
    assert (found["non_inferior"], found["Sensitivity"]["non_inferior"]) == (False, True)


def test_near_an_auroc_of_1_a_small_test_set_gets_a_wider_interval():
    labels, scores = models({"old": 0.98, "new": 0.92}, (200, 20))
    ranking = rarescore.compare(labels, scores, reference="old", margin=0.1, **AUROC)
    assert ranking.names == ["old", "new"]
    _, largest_loss = ranking.pairs[0].difference.interval
    assert ranking.non_inferiority[0].ranked.interval[0] < -1.1 * largest_loss
