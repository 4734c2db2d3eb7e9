"""The report under a limit on the address space, as clusters set it."""

import json
import subprocess
import sys

from support.commands import ROOT, skip_unless


def limited(*words):
    skip_unless(sys.platform == "linux", "needs a ulimit -v that is enforced")
    command = ["sh", "-c", 'ulimit -v 6000000; exec "$@"', "-", sys.executable, "-m", "rarescore"]
    return subprocess.run([*command, *words], capture_output=True, text=True, check=False)


def test_the_score_and_the_tables_come_without_the_figures(here):
    words = ROOT / "test/input", "--labels", ROOT / "ground-truth", "--report", "r", "--json"
    done = limited("score", *words)
    assert done.returncode == 0 and json.loads(done.stdout)["Score"] > 0
    assert sorted(path.name for path in (here / "r").iterdir()) == ["index.html", "tables"]
    for text in (done.stderr, (here / "r/index.html").read_text(encoding="utf-8")):
        assert "The report has no figures" in text and "ulimit -v" in text


def test_the_score_comes_before_a_timeline_as_a_picture_is_refused(here):
    sample = ROOT / "test/event-sample"
    words = sample / "input", "--labels", sample / "ground-truth", "--timeline", "all.pdf"
    done = limited("score", *words, "--json")
    assert json.loads(done.stdout)["Score"] > 0 and "all.pdf was not written" in done.stderr
    assert done.returncode == 2 and "ulimit -v" in done.stderr and not any(here.iterdir())
