"""The time, memory and page size of `compare --report` on simulated teams with ten targets."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from measure import RARESCORE, begin, process, verdict

CLASSES = ["Angioectasia", "Bleeding", "Erosion", "Erythema", "Foreign Body"]
CLASSES += ["Lymphangiectasia", "Normal", "Polyp", "Ulcer", "Worms"]
SHARES = [0.03, 0.02, 0.07, 0.02, 0.02, 0.02, 0.76, 0.03, 0.02, 0.01]
IMAGES = 4000
MEGABYTES = {27: 5, 100: 10}


def write_challenge(folder, teams):
    """Labels with about Capsule Vision's shares of classes, and teams from good to poor."""
    rng = np.random.RandomState(0)
    classes = rng.choice(len(CLASSES), IMAGES, p=SHARES)
    ids = pd.Index([f"frame_{number}.jpg" for number in range(IMAGES)], name="image_path")
    pd.DataFrame({"label": np.array(CLASSES)[classes]}, ids).to_csv(folder / "labels.csv")
    (folder / "teams").mkdir()
    for team, skill in enumerate(np.linspace(3, 0.4, teams)):
        logits = rng.normal(size=(IMAGES, len(CLASSES))) + skill * np.eye(len(CLASSES))[classes]
        table = pd.DataFrame(softmax(logits, axis=1).round(5), ids, CLASSES)
        table.to_csv(folder / "teams" / f"{team}th_team_predicted_test_dataset.csv")


def main():
    begin(f"The report: simulated teams, {IMAGES:,} images in ten classes")
    for teams, allowed in MEGABYTES.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_challenge(folder, teams)
            command = [*RARESCORE, "compare", folder / "teams", "--labels", folder / "labels.csv"]
            command += ["--preset", "capsule-vision-2024"]
            without, whole = process(command), process([*command, "--report", folder / "report"])
            megabytes = (folder / "report/index.html").stat().st_size / 1e6
        print(
            f"{teams} teams: {whole}, of which the report {whole.seconds - without.seconds:.1f} s"
        )
        verdict("megabytes of the page", megabytes, at_most=allowed)


if __name__ == "__main__":
    main()
