"""`score` on a large simulated CSV, beside a process that only reads it with pandas."""

import tempfile
from pathlib import Path

import pandas as pd

from measure import RARESCORE, begin, processes, python, verdict
from support import simulate


def main():
    labels, scores = simulate.scored_cases(*(100 * size for size in simulate.TEST_SET))
    begin(f"Tables: {len(labels):,} rows of filename, label and score (simulated)")
    names = [f"image_{number:07}.png" for number in range(len(labels))]
    table = pd.DataFrame({"filename": names, "label": labels, "score": scores})
    read = "import pandas; [pandas.read_csv(path) for path in sys.argv[1:]]"
    with tempfile.TemporaryDirectory() as folder:
        both, truth, guesses = (Path(folder, f"{name}.csv") for name in ("both", "truth", "scores"))
        table.sample(frac=1, random_state=1).to_csv(both, index=False)
        table[["filename", "label"]].to_csv(truth, index=False)
        table[["filename", "score"]].sample(frac=1, random_state=0).to_csv(guesses, index=False)
        for title, words, files in (
            ("One file", [both], [both]),
            ("Two files, in different orders", [guesses, "--labels", truth], [guesses, truth]),
        ):
            ours, peer = processes([*RARESCORE, "score", *words], python(read, *files), repeats=5)
            print(f"{title}: score {ours}; pandas {peer}")
            verdict("score / pandas", ours.seconds / peer.seconds, at_most=4)
            verdict("peak MiB", ours.mebibytes, at_most=1536)


if __name__ == "__main__":
    main()
