"""The rules in sentences, which serve the report's methods and a challenge's site."""

import re
import tomllib

import pytest

from rarescore.challenge.challenge import task_named
from rarescore.metrics.kinds import KINDS
from rarescore.metrics.metric import Metric
from rarescore.scoring.methods import meaning
from support.commands import ROOT

PRESETS = sorted((ROOT / "evaluation/rarescore/presets").glob("*.toml"))


def rules_of(task="detection", **keys):
    own = task_named(task)
    return " ".join(own.module("methods").rules(own.settings_type(task=task, **keys)))


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_a_presets_rules_name_the_score_and_define_nothing_by_itself(preset):
    text = rules_of(**tomllib.loads(preset.read_text()))
    assert text.count("The Score is ") == 1
    assert not re.search(r"\b(was|were|took)\b|\b(\w+)(:| is| is the) \2[.:]", text)


@pytest.mark.parametrize(
    ("name", "definition", "sentence"),
    [
        ("PPV", {"kind": "ppv", "threshold": 0.4}, "PPV is read at a threshold of 0.4."),
        ("F1", {"kind": "f1", "threshold": 0.5, "strict": True}, "F1 is read above a threshold"),
        ("NPV", {"kind": "npv", "prevalence": 0.01}, "NPV is read at 1% prevalence."),
        ("Se", {"kind": "sensitivity", "specificity": 0.9}, "Se is the sensitivity at 90% spec"),
        ("B", {"kind": "brier"}, "B is the Brier score. The Score is B, and lower is better."),
        ("K", {"kind": "kappa"}, "K is Cohen's kappa."),
        ("A", {"kind": "auroc"}, "A is the AUROC."),
    ],
)
def test_a_metric_is_defined_by_what_its_title_adds(name, definition, sentence):
    assert rules_of(metrics={name: definition}).startswith(sentence)


def test_a_metric_that_is_named_as_its_kind_needs_no_definition():
    plain = [kind for kind in KINDS if not kind.parameters]
    assert {meaning(Metric(kind.title(), kind)) for kind in plain} == {""}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "only a lesion of its own class"),
        ({"pool_classes": True}, "not told apart by class"),
        ({"classes": ["a", "b"]}, "The classes that count are a and b."),
        ({"mark_name": "a"}, "Only the class a counts."),
        ({"metrics": {"A": {"kind": "lesion_ap", "class_column": "c"}}}, "its classes from c."),
        ({"metrics": {"A": {"kind": "coco_ap"}}}, "upper envelope at 101 recalls"),
        ({"metrics": {"A": {"kind": "coco_ar", "iou": 0.7}}}, "average recall at IoU 0.7."),
        ({"metrics": {"A": {"kind": "froc", "per": "area"}}}, "by the sum of area."),
        ({"metrics": {"A": {"kind": "auroc"}}}, "For A, a case is positive if it has a lesion"),
        ({"threshold": 0.4}, "F1 is the lesion F1 at a threshold of 0.4."),
    ],
)
def test_the_rules_of_lesions_follow_the_settings(keys, words):
    assert words in rules_of("lesions", shape="boxes", **keys)
    assert not keys or words not in rules_of("lesions", shape="boxes")


def test_the_rules_give_each_estimate_that_the_settings_allow():
    assert "instead that of all cases" in rules_of()
    assert "instead" not in rules_of(estimate="draws")
    assert "10 positive and 1,000 negative patients" in rules_of(resample="patient")
    assert "median" not in rules_of(estimate="full-set")


@pytest.mark.parametrize(("axes", "unit"), [(2, "pixels"), (3, "mm")])
def test_a_radius_has_the_unit_of_the_points(axes, unit):
    hit = {"by": "distance", "radius": 5}
    assert f"at most 5 {unit} from" in rules_of("lesions", shape="points", axes=axes, hit=hit)


def test_what_metrics_share_is_said_once():
    text = rules_of(threshold=0.5, targets=["cancer", "polyp"])
    assert text.count("averaged") == 1 and "Each metric is averaged over cancer and polyp." in text
    assert "equals a threshold counts as positive" in text


@pytest.mark.parametrize("rule", ["pooled", "rare-vision"])
def test_the_score_of_events_is_defined(rule):
    assert "mAP_50 is the mAP at an IoU of 0.5." in rules_of("events", event_rule=rule)
