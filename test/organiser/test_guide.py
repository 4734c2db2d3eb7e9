"""The organiser's guide, run as it is written; and a bundle of the first release."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import pictures, simulate
from support.commands import ROOT, run
from support.engine import find_engine

pytestmark = pytest.mark.usefixtures("here")
GUIDE = (ROOT / "docs/guides/organisers.md").read_text()
PACK, AUDIT, REHEARSE, EXPORT, COMPARE = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)


def shell(commands):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    own = {"PATH": path, "CHECKOUT": str(ROOT), "RARESCORE_IMAGE": "rarescore-test"}
    done = subprocess.run(["bash", "-ec", commands], env=os.environ | own, capture_output=True)
    assert done.returncode == 0, done


def test_from_images_to_the_paper():
    pixels = pictures.write_images(Path(), 400, 40)
    simulate.write(Path("training.csv"), "filename,class,patient_id\na,neo,x_1\nb,ndbe,x_2\n")
    simulate.write(Path("algorithm.py"), re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1])
    shell(PACK + AUDIT + REHEARSE)
    listed = re.findall(r"^\| `([\w./-]+)` \| (?:hidden|public)", GUIDE, re.MULTILINE)
    assert {name.rstrip("/") for name in listed} == {p.name for p in Path("phase").iterdir()}
    assert json.loads(Path("result/metrics.json").read_text())["AUROC"] > 0.85

    shutil.copytree("jobs", "teams/red")
    simulate.write(Path("teams/blue.json"), {k: v[..., 2].mean() for k, v in pixels.items()})
    shell(COMPARE)
    assert "red" in Path("paper/tables/leaderboard.csv").read_text().splitlines()[1]


def test_export_takes_what_pack_wrote():
    find_engine()
    pictures.write_images(Path())
    shell(PACK + EXPORT)
    (truth,), (image,) = (
        list(Path("upload").glob(f"{n}-*.tar.gz")) for n in ("*truth", "rarescore")
    )
    assert image.stat().st_size > 10**7
    assert run("audit", truth, "--stacks", "phase/stacks").code == 0


def test_a_bundle_and_a_rehearsal_of_format_1_still_open():
    shutil.unpack_archive(ROOT / "test/stored/bundle-1.zip")
    truth = "--ground-truth", "phase/ground-truth.tar.gz"
    assert run("evaluate", "--input", "jobs", *truth, "--output", "now").code == 0
    now, then = (json.loads(Path(f"{n}/metrics.json").read_text()) for n in ("now", "then"))
    assert now | {"signature": ""} == then | {"signature": ""}
    assert run("check", "jobs", "--cases", "phase/cases.json").code == 0
    run("rehearse", "--stacks", "phase", "--out", "jobs", "--", "true").refused(2, "2 jobs")
