"""Full-set metrics beside a scikit-learn loop, and `evaluate` at ISIC 2024's size. Simulated."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve

import rarescore
from measure import RARESCORE, begin, process, seconds, verdict
from support import simulate

METRICS = {
    "AUROC": {"kind": "auroc"},
    "pAUC": {"kind": "partial_auroc", "specificity": 0.9},
    "Sensitivity": {"kind": "sensitivity", "specificity": 0.95},
}


def loop(labels, scores):
    """The plain percentiles of the three metrics, on the samples that rarescore draws."""
    stream, values = np.random.RandomState(0), []
    strata = np.flatnonzero(labels), np.flatnonzero(1 - labels)
    for _ in range(1000):
        rows = np.concatenate([stream.choice(each, len(each)) for each in strata])
        sample = labels[rows], scores[rows]
        false, true, _ = roc_curve(*sample, drop_intermediate=False)
        areas = roc_auc_score(*sample), roc_auc_score(*sample, max_fpr=0.1)
        values.append([*areas, true[false <= 0.05].max()])
    return np.percentile(values, [2.5, 97.5], axis=0).T


def main():
    begin("Full-set metrics: 23,176 negatives, 3,232 positives, 1,000 samples (simulated)")
    labels, scores = simulate.scored_cases(*simulate.TEST_SET)
    results, bounds = [], []
    ours = seconds(lambda: results.append(rarescore.score(labels, scores, metrics=METRICS)), 9)
    peer = seconds(lambda: bounds.append(loop(labels, scores)))
    found = np.percentile(list(results[0].draws.values()), [2.5, 97.5], axis=1).T
    assert np.allclose(found, bounds[0], rtol=0, atol=1e-12)
    print(f"rarescore.score {ours:.3f} s; scikit-learn loop {peer:.1f} s")
    verdict("loop / score", peer / ours, at_least=25)

    labels, scores = simulate.scored_cases(499_600, 400)
    table = pd.DataFrame({"isic_id": [f"ISIC_{n:07}" for n in range(len(labels))]})
    with tempfile.TemporaryDirectory() as name:
        truth, upload = Path(name, "truth"), Path(name, "input")
        simulate.write(truth / "challenge.toml", 'preset = "isic2024"')
        table.assign(target=labels).to_csv(truth / "labels.csv", index=False)
        shuffled = table.assign(target=scores).sample(frac=1, random_state=0)
        simulate.write(upload / "submission.csv", shuffled.to_csv(index=False))
        folders = ["--input", upload, "--ground-truth", truth, "--output", name]
        cost = process([*RARESCORE, "evaluate", *folders])
    print(f"\nevaluate on 500,000 cases with 400 positives: {cost}")
    verdict("peak MiB", cost.mebibytes, at_most=1024)


if __name__ == "__main__":
    main()
