"""The package as users install it, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.commands import PUBLISHED, ROOT, assert_holds, skip_unless


def call(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(source, work):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", work, source, cwd=work)
    return next(work.glob("*.whl"))


def git_url(source, work):
    skip_unless(shutil.which("git"), "needs git")
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=0"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        call("git", *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("route", [wheel, git_url])
def test_an_installed_copy_scores_the_sample(route, tmp_path):
    source = tmp_path / "source"
    for folder in "evaluation", "baseline":
        shutil.copytree(ROOT / folder, source / folder)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--target", site]
    call(sys.executable, "-m", "pip", "install", *offline, route(source, tmp_path), cwd=tmp_path)
    source.rename(tmp_path / "gone")

    # -S leaves out the .pth file of the checkout's own editable install.
    path = [str(site), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    start = f"import sys; sys.path += {path}; exec(open('site/bin/rarescore').read())"
    words = ["score", ROOT / "test/input", "--labels", ROOT / "ground-truth", "--json"]
    printed = call(sys.executable, "-S", "-c", start, *words, "--report", "report", cwd=tmp_path)
    expected = json.loads((ROOT / "test/expected/metrics.json").read_text())
    assert_holds(
        json.loads(printed), {key: expected[key] for key in list(expected)[:13]}, PUBLISHED
    )
    assert (tmp_path / "report/index.html").exists()
