"""`baseline extract` and `finetune` beside plain DataLoader loops, on simulated 512 x 512 PNGs.

Both sides run at 224 pixels with random weights, on a GPU if there is one, and in bfloat16 if the
device has it. Each time includes loading the model and writing the result, and no imports. The
tiny network shows the rest of the work, which is what limits a GPU.
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

import entry_plain as plain
from measure import begin, verdict
from support.commands import run

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PRECISION = plain.precision(DEVICE)
BATCH_SIZE = 16
RECIPE = f"""augmentation = "base"
batch_size = {BATCH_SIZE}
least_steps = 0
learning_rate = 1e-4
freeze_batch_norm = false
patience = 1000
"""


def write_images(count):
    """Smooth colour with sensor noise, which compresses about as endoscopy does."""
    Path("images").mkdir()
    paths = np.array([f"images/{number}.png" for number in range(count)])

    def write(number: int) -> None:
        rng = np.random.RandomState(number)
        smooth = Image.fromarray(rng.randint(30, 220, (24, 24, 3), np.uint8)).resize((512, 512))
        noisy = np.asarray(smooth) + rng.normal(0, 2, (512, 512, 3))
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(paths[number])

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(count)))
    rows = [f"{path},{n % 2},{n // 2 % 2}\n" for n, path in enumerate(paths)]
    Path("labels.csv").write_text("filename,label,fold\n" + "".join(rows))
    return paths


def cost(call):
    """Wall seconds, and processor seconds with those of the decoding processes."""
    start, before = time.perf_counter(), sum(os.times()[:4])
    call()
    return time.perf_counter() - start, sum(os.times()[:4]) - before


def race(title, frames, ours, peer, repeats):
    rounds = np.array([[cost(ours), cost(peer)] for _ in range(repeats)])
    for kind, (own, other) in zip(("wall", "processor"), rounds.transpose(2, 1, 0), strict=True):
        rates = f"{frames / np.median(own):,.1f} against {frames / np.median(other):,.1f}"
        ratio = statistics.median(other / own)
        verdict(f"{title}, {rates} frames a second of {kind} time; ratio", ratio, at_least=1)


def main(models, count, epochs, repeats):
    begin(
        f"{__doc__.splitlines()[0]}\nOn {DEVICE} in {PRECISION}, {torch.get_num_threads()} threads."
    )
    paths, outs = write_images(count), map("out-{}".format, itertools.count())
    labels, fold = np.arange(count) % 2, np.arange(count) // 2 % 2
    splits = [
        (*np.split(np.flatnonzero(fold != n), [count * 2 // 5]), np.flatnonzero(fold == n))
        for n in range(2)
    ]
    Path("recipe.toml").write_text(RECIPE)

    def measure(name):
        timm.models._hub.save_for_hf(timm.create_model(name), name, safe_serialization=True)

        def ours(*words):
            shared = "--model", name, "--size", 224, "--precision", PRECISION, "--out", next(outs)
            done = run("baseline", *words, *shared)
            assert done.code == 0, done.err

        race(
            f"extract, {name}",
            count,
            lambda: ours("extract", "images", "--stills"),
            lambda: plain.extract(paths, name, DEVICE, "plain.npy"),
            repeats,
        )
        recipe = "--recipe", "recipe.toml", "--epochs", epochs
        race(
            f"finetune, {name}",
            epochs * sum(len(split[0]) for split in splits),
            lambda: ours("finetune", "labels.csv", "--images", "images", *recipe),
            lambda: plain.finetune(paths, labels, splits, name, DEVICE, epochs, BATCH_SIZE, "p.pt"),
            repeats,
        )

    for name in models:
        measure(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["test_resnet", "resnet18"], help="of timm")
    usual = 160 if DEVICE.type == "cpu" else 4000
    parser.add_argument("--images", type=int, default=usual, help="a multiple of 40")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        main(given.models, given.images, given.epochs, given.repeats)
