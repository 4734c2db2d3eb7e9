"""The reference entry on a GPU beside the processor, on simulated images and with random weights.

Each part goes through the commands. `frozen` and `video` extract, train and predict. A recipe's
name trains that recipe's own architecture for two epochs on two folds, once through and once killed
and resumed. `ensemble` pools two runs and exports them. With no GPU, both sides are the processor.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import av
import numpy as np
import pandas as pd
import timm
import tomli_w
import torch
import transformers
from PIL import Image

from measure import RARESCORE, ROOT, begin
from rarescore_baseline.devices import fastest_precision
from support import simulate
from support.commands import run
from support.entry_models import scene, weights

GPU = "cuda" if torch.cuda.is_available() else "cpu"
USUAL = fastest_precision(torch.device(GPU)) if GPU == "cuda" else "float32"
RECIPES = ROOT / "evaluation/rarescore/baseline/stills/finetune/recipes"
LABELLED = "labels.csv", "--images", "images"
REGIONS = {"stomach": (200, 90, 60), "small intestine": (190, 190, 70), "colon": (60, 110, 160)}


def baseline(*words: object) -> None:
    """Run a step that must succeed, and pass on torch's warnings."""
    done = run("baseline", *words)
    print(done.err, end="", file=sys.stderr)
    if done.code:
        sys.exit(done.code)


def write_images(folder: str, seeds: range) -> None:
    """PNGs of 512 x 512 and their label table. Every other one has a red patch."""
    Path(folder).mkdir()
    for seed in seeds:
        pixels = scene(seed)
        if seed % 2:
            pixels[20:60, 30:70, 0] = 230
        Image.fromarray(pixels).resize((512, 512)).save(f"{folder}/{seed}.png", compress_level=1)
    rows = "".join(f"{seed}.png,{seed % 2}\n" for seed in seeds)
    Path("labels.csv" if folder == "images" else f"{folder}.csv").write_text(
        "filename,label\n" + rows
    )


def random_network(name: str, folder: str = "model") -> None:
    """timm starts residual branches near zero, which would hide their rounding, so they get 0.2."""
    torch.manual_seed(0)
    model = timm.create_model(name.removeprefix("timm/"))
    for key, weight in model.named_parameters():
        if weight.ndim == 1 and not key.endswith("bias") and weight.abs().max() < 1e-3:
            weight.data.fill_(0.2)
    batch = torch.randn(4, *model.pretrained_cfg["input_size"])
    torch.optim.swa_utils.update_bn([batch], model)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)


def compare_features(title: str, *words: object) -> None:
    """Extract into TITLE-cpu, and into a folder for each precision of the GPU."""

    def extract(device: str, precision: str, out: str) -> np.ndarray:
        baseline("extract", *words, "--device", device, "--precision", precision, "--out", out)
        return np.concatenate([np.load(path) for path in sorted(Path(out).glob("*.npy"))])

    exact = extract("cpu", "float32", f"{title}-cpu")
    for precision in ("float32", "bfloat16", "float16") if GPU == "cuda" else ("float32",):
        gap = extract(GPU, precision, f"{title}-{precision}") - exact
        share = np.linalg.norm(gap) / np.linalg.norm(exact)
        print(f"{title}: features in {precision} differ by {share:.1e} of their norm")


def predict(source: str, folder: str, device: str) -> pd.Series:
    baseline("predict", source, "--run", folder, "--device", device, "--out", "s.csv", "--force")
    return pd.read_csv("s.csv", index_col="filename").score


def report(title: str, found: pd.Series, expected: pd.Series) -> None:
    gap = (found - expected).abs()
    print(
        f"{title}: scores from {expected.min():.1e} to {expected.max():.1e} differ by at most "
        f"{gap.max():.1e}, and by at most {(gap / expected).max():.1e} of their value"
    )


def frozen(model: str | None) -> None:
    random_network(model or "resnet50")
    compare_features("frozen", "images", "--stills", "--flip", "--model", "model")
    for out in "ab":
        baseline(
            "train", f"frozen-{USUAL}", "--labels", "labels.csv", "--device", GPU, "--out", out
        )
    same = Path("a/heads.safetensors").read_bytes() == Path("b/heads.safetensors").read_bytes()
    print(f"frozen: two trainings give {'the same' if same else 'OTHER'} heads")
    report("frozen", predict("new", "a", GPU), predict("new", "a", "cpu"))
    baseline("extract", "new", "--stills", "--flip", "--model", "model", "--out", "new-features")
    report(f"frozen, from {USUAL}", predict("new-features", "a", GPU), predict("new", "a", GPU))


def recipe(name: str, model: str | None, precision: str | None) -> None:
    values = tomllib.loads((RECIPES / f"{name}.toml").read_text())
    random_network(model or values["model"])
    Path("recipe.toml").write_text(tomli_w.dumps(values | {"epochs": 2, "folds": 2, "repeats": 1}))
    words = ["finetune", *LABELLED, "--recipe", "recipe.toml", "--model", "model", "--device", GPU]
    words += ["--precision", precision] if precision else []
    baseline(*words, "--out", "whole")
    command = [*RARESCORE, "baseline", *words, "--out", "resumed"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if b", epoch 1" in line)
        process.kill()
    if not any(Path("resumed/models").glob("*.checkpoint")):
        sys.exit(f"{name}: the run was not killed within a model.")
    baseline(*words, "--out", "resumed")
    same = weights("whole") == weights("resumed")
    print(f"{name}: a resumed run gives {'the same' if same else 'OTHER'} weights")
    report(name, predict("new", "whole", GPU), predict("new", "whole", "cpu"))


def ensemble(model: str | None) -> None:
    random_network(model or "resnet18")
    baseline("extract", "images", "--stills", "--model", "model", "--out", "features")
    baseline("train", "features", "--labels", "labels.csv", "--out", "frozen")
    baseline("finetune", *LABELLED, "--model", "model", "--epochs", 2, "--out", "tuned")
    baseline("ensemble", "frozen", "tuned", "--pool", "noisy-or", "--out", "both")
    expected = predict("new", "both", "cpu")
    report("ensemble", predict("new", "both", GPU), expected)

    baseline("export", "both", "--out", "upload")
    algorithm = sys.executable, "-m", "rarescore_baseline.stills.algorithm"
    path = os.pathsep.join(["upload", *sys.path])
    socket = simulate.OUTPUT_SOCKET["slug"]
    jobs = "--stacks", "phase/stacks", "--model", "upload/model.tar.gz", "--out", "jobs"
    for words in (
        ("pack", "new.csv", "--images", "new", "--out", "phase"),
        ("rehearse", *jobs, "--", "env", f"PYTHONPATH={path}", *algorithm, socket),
    ):
        if (done := run(*words)).code:
            sys.exit(done.err)
    (job,) = json.loads(Path("jobs/predictions.json").read_text())
    (stack,) = json.loads(Path("phase/ground-truth/labels.json").read_text()).values()
    scores = json.loads(Path("jobs", job["outputs"][0]["file"]).read_text())
    print("export:", *(log.read_text().strip() for log in Path("jobs/logs").iterdir()))
    report("export", pd.Series(scores, [frame["filename"] for frame in stack]), expected)


def write_video(name: str, rng: np.random.RandomState) -> dict[str, object]:
    """Sixty frames that pass through three regions, each of one colour. Gives the true events."""
    edges = [0, rng.randint(15, 25), rng.randint(35, 45), 60]
    runs = [(edges[n], edges[n + 1] - 1, region) for n, region in enumerate(REGIONS)]
    with av.open(f"videos/{name}.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=5, width=336, height=336)
        for colour in np.repeat(list(REGIONS.values()), np.diff(edges), axis=0):
            pixels = (0.7 * colour + 0.3 * scene(rng.randint(10**6))).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    return {"video_id": name, "events": simulate.as_tuples(runs)}


def video(model: str | None) -> None:
    Path("videos").mkdir()
    videos = [write_video(f"v{number}", np.random.RandomState(number)) for number in range(4)]
    simulate.write(Path("truth.json"), {"videos": videos})
    random_network(model or "vit_small_patch16_dinov3")
    shape = transformers.TimesformerConfig(
        hidden_size=192, intermediate_size=768, num_hidden_layers=2, num_attention_heads=3
    )
    transformers.TimesformerModel(shape).save_pretrained("timesformer")
    compare_features("frame", "videos", "--model", "model")
    compare_features("clip", "videos", "--model", "timesformer", "--clip")

    def features(kind: str) -> tuple[str, str]:
        return f"clip-{kind}", f"frame-{kind}"

    truth = "--labels", "truth.json"
    baseline("train", *features(USUAL), *truth, "--validation", "v2", "v3", "--out", "heads")
    baseline("tune", *features(USUAL), *truth, "--heads", "heads", "--out", "tuning.json")
    for kind, device in ((USUAL, GPU), ("cpu", "cpu")):
        words = "--heads", "heads", "--tuning", "tuning.json", "--device", device
        baseline("predict", *features(kind), *words, "--out", f"{kind}.json")
    found, expected = (json.loads(Path(f"{kind}.json").read_text()) for kind in (USUAL, "cpu"))
    count = sum(len(each["events"]) for each in expected["videos"])
    print(f"video: the {count} events are {'the same' if found == expected else 'OTHER ones'}")


if __name__ == "__main__":
    own = {"frozen": frozen, "ensemble": ensemble, "video": video}
    every = [*own, *sorted(path.stem for path in RECIPES.glob("*.toml"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=every, help=", ".join(every))
    parser.add_argument("--model", help="an architecture of timm, in place of each part's own")
    parser.add_argument("--precision", help="of the recipes' training")
    given = parser.parse_args()
    card = torch.cuda.get_device_name() if GPU == "cuda" else "the processor"
    begin(f"{__doc__.splitlines()[0]}\nOn {card}, with torch {torch.__version__}.")
    for part in given.parts:
        with tempfile.TemporaryDirectory() as work:
            os.chdir(work)
            write_images("images", range(120))
            write_images("new", range(120, 136))
            if part in own:
                own[part](given.model)
            else:
                recipe(part, given.model, given.precision)
