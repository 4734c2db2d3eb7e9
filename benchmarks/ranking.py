"""`compare --json` on eleven simulated teams, beside a scikit-learn loop."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from measure import RARESCORE, begin, processes, seconds, verdict
from significance import ELEVEN, models
from support import reference
from support.simulate import TEST_SET


def main():
    begin("Ranking: eleven simulated teams at the test set's size, all 55 pairs")
    labels, teams, _ = models(np.random.RandomState(0), TEST_SET, ELEVEN, 1)
    ids = [f"image_{number}.png" for number in range(len(labels))]
    with tempfile.TemporaryDirectory() as name:
        truth, folder = Path(name, "labels.csv"), Path(name, "teams")
        folder.mkdir()
        pd.DataFrame({"filename": ids, "label": labels}).to_csv(truth, index=False)
        for team, scores in teams.items():
            table = pd.DataFrame({"filename": ids, "score": scores})
            table.to_csv(folder / f"{team}.csv", index=False)
        command = [*RARESCORE, "compare", folder, "--labels", truth, "--json"]
        (ours,) = processes(command, repeats=7)
    loop = seconds(lambda: reference.thirteen_values(labels, teams["0"]))
    print(f"compare, the whole process: {ours}; the loop for one team: {loop:.1f} s")
    verdict("compare / loop", ours.seconds / loop, at_most=1)


if __name__ == "__main__":
    main()
