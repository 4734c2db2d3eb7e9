"""`score` on a large simulated CSV, beside a process that only reads it with pandas; and what an
oversized upload and a very wide table cost.
"""

import gzip
import tempfile
from pathlib import Path

import pandas as pd

from measure import RARESCORE, begin, processes, python, verdict
from support import simulate


def oversized(folder):
    labels, scores = simulate.scored_cases(270, 30)
    table = pd.DataFrame({"id": range(300), "label": labels})
    simulate.write(folder / "truth/labels.csv", table.to_csv(index=False))
    upload = pd.DataFrame({"id": range(300), "score": scores})
    simulate.write(folder / "fair/predictions.csv", upload.to_csv(index=False))
    with gzip.open(simulate.write(folder / "large/predictions.csv", ""), "wb") as stream:
        stream.writelines([b"[", *[b"0," * 1_000_000] * 250, b"0]"])
    words = "evaluate", "--ground-truth", folder / "truth", "--output", folder, "--input"
    refused = ["sh", "-c", '"$@" 2>&1 | grep -q "far larger"', "sh", *RARESCORE, *words]
    ours, fair = processes([*refused, folder / "large"], [*RARESCORE, *words, folder / "fair"])
    print(f"\nRefusing a gzip of 250 million zeros against 300 cases {ours}; a fair upload {fair}")
    verdict("seconds", ours.seconds, at_most=2)
    verdict("peak MiB", ours.mebibytes, at_most=286)


def wide(folder):
    for width in (2000, 16_000):
        table = pd.DataFrame(0.5, range(5), ["score", *(f"f{n}" for n in range(width))])
        table.to_csv(folder / f"{width}.csv", index=False)
    few, many = processes(*([*RARESCORE, "check", folder / f"{n}.csv"] for n in (2000, 16_000)))
    print(f"\n`check` on 5 rows of 2,000 columns {few}; of 16,000 {many}")
    verdict("time for 8 times the columns", many.seconds / few.seconds, at_most=8)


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
            score = [*RARESCORE, "score", *words]
            ours, peer = processes(score, python(read, *files), repeats=5)
            print(f"{title}: score {ours}; pandas {peer}")
            verdict("score / pandas", ours.seconds / peer.seconds, at_most=4)
            verdict("peak MiB", ours.mebibytes, at_most=1536)
        oversized(Path(folder))
        wide(Path(folder))


if __name__ == "__main__":
    main()
