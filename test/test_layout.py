"""The code is laid out as docs/development.md says."""

import importlib
import re
from collections import Counter
from operator import attrgetter
from pathlib import Path

import pytest
from sklearn.metrics import recall_score

import rarescore
from rarescore.metrics import kinds
from support import simulate
from support.commands import ROOT

PACKAGE = Path(rarescore.__file__).parent


def section(title):
    text = (ROOT / "docs/development.md").read_text()
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0]


def test_the_way_of_one_score_names_functions_that_exist():
    listed = re.findall(r"`(\S+)\.py`, `(\S+)`", section("The way of one score"))
    assert len(listed) > 5
    for path, name in listed:
        module = importlib.import_module(f"rarescore.{path}".replace("/", "."))
        assert attrgetter(name)(module).__module__ == module.__name__


def test_no_two_classes_share_a_name():
    files = [*PACKAGE.rglob("*.py"), *(ROOT / "baseline").rglob("*.py")]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    counts = Counter(re.findall(r"^class (\w+)", text, re.MULTILINE))
    assert counts["CaseTable"] == 1
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_layout_table_names_every_package_and_nothing_that_is_gone():
    first_cells = re.findall(r"^\| (`.*?) \|", section("Layout"), re.MULTILINE)
    named = set(re.findall(r"`(.*?)`", " ".join(first_cells)))
    packages = {f"{path.parent.name}/" for path in PACKAGE.glob("*/__init__.py")}
    assert packages - named == set()
    assert [name for name in named if not (PACKAGE / name).exists()] == []


def test_the_example_of_a_new_metric_scores():
    example = re.search(r"```python\n(.*?)```", section("Adding a metric"), re.DOTALL)[1]
    defined = {}
    exec(example, defined)
    labels, scores = simulate.scored_cases(300, 40)
    definition = {"kind": "miss_rate", "threshold": 0.3}
    kinds.KINDS.append(defined["MISS_RATE"])
    try:
        result = rarescore.score(labels, scores, metrics={"M": definition}, estimate="full-set")
    finally:
        kinds.KINDS.remove(defined["MISS_RATE"])
    assert result.score == pytest.approx(1 - recall_score(labels, scores >= 0.3), abs=1e-12)
