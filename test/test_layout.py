"""The code is laid out as docs/development.md says."""

import re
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
