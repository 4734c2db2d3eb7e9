"""Ground truths that each release packed, beside the metrics.json that it gave. All simulated."""

import json
import shutil
from pathlib import Path

import pytest

from support.commands import ROOT, assert_holds, flat, run
from support.simulate import write

BUNDLES = [
    *(("bundle-1-defaults", name) for name in ("plain", "preset", "threshold", "metrics")),
    *(("bundle-2", name) for name in ("plain", "threshold", "allowed")),
]


def estimates(folder):
    leaves = flat(json.loads(Path(folder, "metrics.json").read_text()))
    return {key: v for key, v in leaves.items() if isinstance(v, float) and "Bound" not in key}


@pytest.mark.parametrize(("archive", "name"), BUNDLES)
def test_a_bundle_gives_the_estimates_that_it_gave_also_when_packed_again(archive, name):
    shutil.unpack_archive(ROOT / f"test/stored/{archive}.zip")
    stored = f"{name}/ground-truth.tar.gz"
    assert run("pack", stored, "--out", "again", "--allow", "constant").code == 0
    for truth in stored, "again/ground-truth":
        run("evaluate", "--input", f"{name}/input", "--ground-truth", truth, "--output", "now")
        assert_holds(estimates("now"), estimates(name))
        assert estimates("now").keys() == estimates(name).keys()
    assert run("check", f"{name}/input", "--cases", f"{name}/cases.json").code == 0


def test_a_file_of_format_1_that_pack_did_not_write_takes_the_present_defaults():
    write(Path("truth/labels.csv"), "id,label\na,1\nb,0\nc,0\nd,0\n")
    write(Path("truth/challenge.toml"), "format_version = 1\nthreshold = 0.5\n")
    write(Path("input/predictions.csv"), "id,score\na,0.9\nb,0.8\nc,0.2\nd,0.1\n")
    run("evaluate", "--input", "input", "--ground-truth", "truth", "--output", "now")
    assert estimates("now")["Score"] == round((1 + 2 / 3) / 2, 4)
