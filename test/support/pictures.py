"""Simulated images with a label sheet, and a tiny algorithm that reads their stacks."""

import numpy as np
from PIL import Image

from support import simulate

# The score of a frame is its mean red less its mean green.
ALGORITHM = """
import json, os, pathlib, SimpleITK
folder = pathlib.Path(os.environ.get("RARESCORE_INPUT", "/input"))
(entry,) = json.loads((folder / "inputs.json").read_text())
(stack,) = (folder / entry["interface"]["relative_path"]).iterdir()
frames = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(stack))
scores = [float(frame[..., 0].mean() - frame[..., 1].mean()) for frame in frames]
output = pathlib.Path(os.environ.get("RARESCORE_OUTPUT", "/output"))
(output / "stacked-neoplastic-lesion-likelihoods.json").write_text(json.dumps(scores))
"""


def redness(pixels):
    return float(pixels[..., 0].mean() - pixels[..., 1].mean())


def write_images(folder, negatives=40, positives=9, size=(12, 8), seed=0, centre="sim", gap=25):
    """labels.csv, with the positives first, and images/. Returns each file name's pixels."""
    rng, lines, pixels = np.random.RandomState(seed), [], {}
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number, label in enumerate([1] * positives + [0] * negatives):
        patient = f"{centre}{'ab'[number // 2 % 2]}_{label}{number // 2:04}"
        name = f"{patient}_{number % 2}.png"
        image = rng.randint(60, 120, (size[1], size[0], 3))
        image[..., 0] += int(np.clip(40 + gap * label + rng.normal(0, 12), 0, 130))
        pixels[name] = image.astype(np.uint8)
        Image.fromarray(pixels[name]).save(folder / "images" / name)
        lines.append(f"{name},{'neo' if label else 'ndbe'},{patient}\n")
    simulate.write(folder / "labels.csv", "filename,class,patient_id\n" + "".join(lines))
    return pixels
