"""`pack` on 3,000 simulated images of 512 x 512, beside a plain SimpleITK loop."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from measure import RARESCORE, begin, process, python, verdict

IMAGES, REPEATS = 3000, 3
LOOP = """
import pathlib, SimpleITK
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
pathlib.Path(sys.argv[2]).mkdir()
for first in range(0, len(paths), 384):
    frames = [SimpleITK.ReadImage(path) for path in paths[first : first + 384]]
    SimpleITK.WriteImage(SimpleITK.JoinSeries(frames), f"{sys.argv[2]}/{first}.tiff")
"""


def write_images(folder):
    """Smooth colours with a little noise, which a PNG packs about as it does a photograph."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    for number in range(IMAGES):
        coarse = Image.fromarray(rng.integers(0, 240, (8, 8, 3), dtype=np.uint8))
        pixels = np.asarray(coarse.resize((512, 512))) | rng.integers(0, 4, (512, 512, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"images/{number}.png", compress_level=1)
    rows = (f"{number}.png,{int(number % 20 == 0)}\n" for number in range(IMAGES))
    (folder / "labels.csv").write_text("filename,label\n" + "".join(rows))


def main():
    begin(__doc__)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_images(folder)
        images, out = folder / "images", folder / "out"
        commands = {
            "pack": [*RARESCORE, "pack", folder / "labels.csv", "--images", images, "--out", out],
            "loop": python(LOOP, images, out),
        }
        costs = {name: [] for name in commands}
        for _ in range(REPEATS):
            for name, command in commands.items():
                costs[name].append(process(command))
                shutil.rmtree(out)
    pack, loop = (sorted(each)[REPEATS // 2] for each in costs.values())
    print(f"pack: {pack}\nloop: {loop}")
    verdict("pack / loop", pack.seconds / loop.seconds, at_most=1)
    verdict("MiB", pack.mebibytes, at_most=1536)


if __name__ == "__main__":
    main()
