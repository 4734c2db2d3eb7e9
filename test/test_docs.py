"""The docs' worked examples give what they show, and their links lead somewhere."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rarescore
from rarescore.challenge.challenge import TASKS, task_named
from rarescore.metrics.kinds import KINDS
from support.commands import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shows(shown, printed):
    """A line of three dots stands for anything."""
    return re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed, re.DOTALL)


def follow(kind, text):
    """Do what a block says, and give what it prints."""
    if kind == "toml" or text.startswith("# plugin.py"):
        Path(text.partition("\n")[0].removeprefix("# ")).write_text(text)
        return ""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    words = [sys.executable, "-c"] if kind == "python" else ["bash", "-ec"]
    done = subprocess.run(
        [*words, text], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "guide",
    [
        "participants",
        "comparing",
        "decisions",
        "lesions",
        "plugins",
        "studies",
        "your-own-challenge",
    ],
)
def test_a_guide_prints_what_it_shows(guide):
    printed, checked = "", 0
    for kind, text in blocks(f"docs/guides/{guide}.md"):
        if kind == "text":
            assert shows(text, printed), printed
            checked += 1
        elif "pip install" not in text and "export.sh" not in text:
            printed = follow(kind, text)
    assert checked > 1


def test_the_sentence_for_a_paper_holds_the_guides_figures():
    page = ROOT / "docs/guides/decisions.md"
    sentence = " ".join(re.findall(r"^> (.*)", page.read_text(), re.MULTILINE))
    exec(blocks(page)[0][1], {})
    flags = "--labels", "labels.csv", "--threshold", 1.592, "--json"
    scored = run("score", "model.csv", *flags, "--prevalence", 0.01).json
    for name in "Sensitivity", "Specificity", "PPV":
        lower, upper = (scored[f"{name} 95% CI {end} Bound"] for end in ("Lower", "Upper"))
        assert re.search(rf"of {scored[name]:.1%} \([^)]*{lower:.1%} to {upper:.1%}\)", sentence)

    against = "--reference", "reader", "--margin", 0.05
    (model,) = run("compare", "model.csv", "reader.csv", *flags, *against).json["non_inferiority"]
    assert not model["Sensitivity"]["non_inferior"]  # as the guide says of this smaller margin
    for test in model["Sensitivity"], model["Specificity"]:
        gap, lower, upper = (f"{100 * x:.1f}" for x in [test["difference"], *test["interval"]])
        assert f"reader's {test['values'][1]:.1%}" in sentence
        assert re.search(rf"difference {gap} points; [^)]*{lower} to {upper}\)", sentence)


def test_the_readme_shows_what_its_first_command_prints(monkeypatch):
    monkeypatch.chdir(ROOT)
    (_, command), (_, shown), *_ = blocks("README.md")
    assert shows(shown, run(*command.partition("bin/rarescore")[2].split()).out)


def test_the_python_page_runs_and_names_all_that_is_exported():
    page = ROOT / "docs/reference/python.md"
    outcome = doctest.testfile(str(page), False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
    assert [name for name in rarescore.__all__ if f"`{name}" not in page.read_text()] == []


def test_every_setting_and_kind_of_metric_is_described():
    keys = {key for name in TASKS for key in task_named(name).settings_type.model_fields}
    for page, names in ("settings", keys), ("metrics", {kind.name for kind in KINDS}):
        text = (ROOT / f"docs/reference/{page}.md").read_text()
        assert [name for name in names if not re.search(rf"`\[?{name}\]?`", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
