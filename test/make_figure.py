"""Draw the README's figure again, from simulated teams: `python test/make_figure.py`."""

import shutil
import sys
import tempfile
from pathlib import Path

from rarescore.cli import main
from support import simulate
from support.commands import ROOT

if __name__ == "__main__":
    aurocs = [0.925, 0.92, 0.915, 0.90, 0.895, 0.88, 0.86, 0.83]
    teams = {f"Simulated {letter}": auroc for letter, auroc in zip("ABCDEFGH", aurocs, strict=True)}
    with tempfile.TemporaryDirectory() as name:
        simulate.write_teams(Path(name), teams, *simulate.TEST_SET)
        words = f"{name}/teams", "--labels", f"{name}/labels.csv", "--report", f"{name}/report"
        names = "name,display_name\n" + "".join(f"{team},{team}\n" for team in teams)
        simulate.write(Path(name, "names.csv"), names)
        flags = "--names", f"{name}/names.csv", "--figure-width", "88"
        if code := main(["compare", *words, *flags]):
            sys.exit(code)
        shutil.copy(
            f"{name}/report/figures/ranks-ppv-90recall.png", ROOT / "docs/rank-stability.png"
        )
