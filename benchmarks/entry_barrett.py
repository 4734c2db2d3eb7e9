"""Frozen against fine-tuned against their ensemble, on 137 real Barrett's images from EDD2020.

An argument is a folder to work in, which lets the runs resume. It takes about a quarter of an hour
on one core, and downloads two small models.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from measure import SHARED, begin
from support.commands import run

MODELS = {
    "resnet18": (["--model", "timm/resnet18.a1_in1k"], []),
    "dinov2-small": (["--model", "facebook/dinov2-small", "--size", 112], ["--lora", 8]),
}
COMPARE = "--metric", "auroc", "--estimate", "full-set", "--patient-column", "group"


def baseline(*words, out):
    if not Path(out, "out-of-fold.csv").exists():
        done = run("baseline", *words, "--out", out)
        assert done.code == 0, done.err
    return out


def compare(runs, centre):
    files = [f"{Path(each).name}.csv" for each in runs]
    for each, file in zip(runs, files, strict=True):
        table = pd.read_csv(f"{each}/out-of-fold.csv")
        table = table[table.centre == centre] if centre else table
        table.to_csv(file, index=False)
        if "raw" in table:
            print(f"{file} before recalibration: AUROC {roc_auc_score(table.label, table.raw):.3f}")
    print(run("compare", *files, *COMPARE).out)


def main(work):
    begin(__doc__.splitlines()[0])
    if not (archive := SHARED / "data" / "barrett-images.zip").exists():
        sys.exit(f"This benchmark needs the images, at {archive}.")
    shutil.unpack_archive(archive, work)
    os.chdir(work)
    for name, (model, tuning) in MODELS.items():
        features = baseline(
            "extract", "images", "--stills", "--flip", *model, out=f"{name}/features"
        )
        for folds in (5, "centre"):
            home, split = f"{name}/{folds}", ("--folds", folds)
            runs = [
                baseline("train", features, "--labels", "labels.csv", *split, out=f"{home}/frozen"),
                baseline(
                    *("finetune", "labels.csv", "--images", "images", *model, *tuning, *split),
                    out=f"{home}/fine-tuned",
                ),
            ]
            runs.append(baseline("ensemble", *runs, out=f"{home}/ensemble"))
            # Across centres, a pooled figure would mostly show which centre gets higher scores.
            for centre in ("AJ", "B") if folds == "centre" else (None,):
                print(f"\n== {name}, {f'trained without centre {centre}' if centre else '5 folds'}")
                compare(runs, centre)
    table = pd.read_csv("labels.csv")
    auroc = roc_auc_score(table["class"] == "neo", table.centre == "AJ")
    print(f"\nThe centre alone has an AUROC of {auroc:.3f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(*sys.argv[1:] or [temporary])
