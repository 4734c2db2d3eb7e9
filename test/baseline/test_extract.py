"""`extract` with real pretrained weights, and the whole entry from pixels to metrics.json."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from support import pictures, simulate
from support.commands import needs_extra, run
from support.entry_models import DINO, RESNET, downloaded

torch = needs_extra()
COLOURS = {"stomach": (200, 90, 60), "small intestine": (190, 190, 70), "colon": (60, 110, 160)}


def extract(*words):
    return run("baseline", "extract", *words)


def write_video(path, frames):
    import av

    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=5, options={"qmax": "3"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in [*(av.VideoFrame.from_ndarray(f, format="rgb24") for f in frames), None]:
            container.mux(stream.encode(frame))


def generated_video(seed):
    """Three regions by colour, and a polyp that is a checked disc. Gives frames and events."""
    rng = np.random.RandomState(seed)
    first, second, polyp = rng.randint(14, 20), rng.randint(34, 40), rng.randint(20, 26)
    spans = [(0, first - 1), (first, second - 1), (second, 53)]
    runs = [(*span, name) for span, name in zip(spans, COLOURS, strict=True)]
    frames = np.concatenate([np.full((b - a + 1, 64, 64, 3), COLOURS[n]) for a, b, n in runs])
    y, x = np.indices((64, 64))
    disc = np.hypot(x - 24, y - 32) < 20
    frames[polyp : polyp + 8, disc] = (255 * ((x // 4 + y // 4) % 2))[disc, None]
    frames = (frames + rng.normal(0, 4, frames.shape)).clip(0, 255).astype(np.uint8)
    return frames, simulate.as_tuples([*runs, (polyp, polyp + 7, "polyp")])


def timesformer():
    """The real architecture, small and with random weights."""
    import transformers

    torch.manual_seed(0)
    shape = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1}
    shape |= {"intermediate_size": 96, "image_size": 32, "num_frames": 8}
    model = transformers.TimesformerModel(transformers.TimesformerConfig(**shape)).eval()
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return model


def frame_folder(folder, count=7, step=5, size=32):
    frames = np.random.RandomState(count).randint(0, 256, (count, size, size, 3), dtype=np.uint8)
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"frame_{90 + step * number}.PNG")
    return frames


def normalised(frames):
    values = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(np.moveaxis(values, -1, -3), dtype=torch.float32)


def test_a_generated_video_goes_from_real_weights_to_the_leaderboard():
    downloaded(RESNET)
    timesformer().save_pretrained("clip-model")
    videos = []
    for number in range(4):
        frames, events = generated_video(number)
        write_video(Path(f"videos/v{number}.mp4"), frames)
        videos.append({"video_id": f"v{number}", "events": events})
    simulate.write(Path("truth/events.json"), {"videos": videos})
    simulate.write(Path("test/events.json"), {"videos": videos[3:]})
    both = "clip", "frame", "--heads", "heads"
    for words in (
        ["extract", "videos", "--model", RESNET, "--out", "frame"],
        ["extract", "videos", "--model", "clip-model", "--clip", "--out", "clip"],
        ["train", *both[:2], "--labels", "truth", "--validation", "v2", "v3", "--out", "heads"],
        ["tune", *both, "--labels", "truth", "--videos", "v2", "--out", "tuning.json"],
        ["predict", *both, "--tuning", "tuning.json", "--videos", "v3", "--out", "input/p.json"],
    ):
        done = run("baseline", *words)
        assert (done.code, done.err) == (0, "")
    assert run("evaluate", "--input", "input", "--ground-truth", "test", "--output", ".").code == 0
    metrics = json.loads(Path("metrics.json").read_text())
    assert metrics["present_only"]["mAP_50"] > 0.9
    swapped = "clip", "other", "--heads", "heads", "--out", "p.json"
    extract("videos", "--model", "clip-model", "--clip", "--no-flip", "--out", "other")
    run("baseline", "predict", *swapped).refused(2, "not like those of 'frame'")


def test_frame_models_give_their_own_librarys_features_by_name_and_from_a_folder():
    import timm
    import transformers

    batch = normalised(frame_folder(Path("v"), 2, size=224))
    resnet, dino = downloaded(RESNET), downloaded(DINO)
    with torch.no_grad():
        of_timm = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()(
            batch
        )
        of_dino = transformers.AutoModel.from_pretrained(DINO)(batch).pooler_output
    names = [RESNET, "resnet18.a1_in1k", resnet, DINO, dino]
    for number, (name, expected) in enumerate(
        zip(names, [of_timm] * 3 + [of_dino] * 2, strict=True)
    ):
        assert extract("v", "--model", name, "--out", number).code == 0
        np.testing.assert_allclose(np.load(f"{number}/v.npy"), expected, atol=1e-3)
    assert extract("v", "--model", resnet, "--out", 0).code == 0
    extract("v", "--model", DINO, "--out", 0).refused(2, "another model")
    extract("v", "--model", RESNET, "--clip", "--out", "x").refused(2, "--clip")


def test_the_reports_frame_architecture_loads_from_a_folder():
    import timm

    model = timm.create_model("vit_small_patch16_dinov3.lvd1689m", num_classes=0).eval()
    timm.models._hub.save_for_hf(model, "dinov3", safe_serialization=True)
    batch = normalised(frame_folder(Path("v"), 1, size=256))
    assert extract("v", "--model", "dinov3", "--out", "out").code == 0
    np.testing.assert_allclose(np.load("out/v.npy"), model(batch).detach(), atol=1e-3)


def test_a_model_with_untrained_layers_is_refused_and_an_untrained_pooler_is_not_used():
    import safetensors.torch
    import transformers

    sizes = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 16, "image_size": 32}
    config = transformers.ViTConfig(num_hidden_layers=1, **sizes)
    model = transformers.ViTModel(config, add_pooling_layer=False).eval()
    model.save_pretrained("vit")
    expected = model(normalised(frame_folder(Path("v")))).last_hidden_state[:, 0].detach()
    assert extract("v", "--model", "vit", "--out", "out").code == 0
    np.testing.assert_allclose(np.load("out/v.npy"), expected, atol=1e-4)
    saved = safetensors.torch.load(Path("vit/model.safetensors").read_bytes())
    del saved["layernorm.weight"]
    safetensors.torch.save_file(saved, "vit/model.safetensors")
    extract("v", "--model", "vit", "--out", "other").refused(2, "lack layernorm")


def test_clips_are_four_frames_with_stride_two_from_a_folder_or_an_original_checkpoint():
    model, frames = timesformer(), frame_folder(Path("v"))
    model.save_pretrained("folder")
    renames = [
        ("embeddings.cls_token", "cls_token"),
        ("embeddings.position_embeddings", "pos_embed"),
        ("embeddings.time_embeddings", "time_embed"),
        ("embeddings.patch_embeddings.projection", "patch_embed.proj"),
        ("encoder.layer", "blocks"),
        ("attention.attention", "attn"),
        ("attention.output.dense", "attn.proj"),
        ("intermediate.dense", "mlp.fc1"),
        ("output.dense", "mlp.fc2"),
        ("layernorm_before", "norm1"),
        ("layernorm_after", "norm2"),
        ("temporal_layernorm", "temporal_norm1"),
        ("layernorm", "norm"),
        ("temporal_dense", "temporal_fc"),
    ]
    original = {"head.mlp.0.weight": torch.zeros(1)}
    for key, value in model.state_dict().items():
        for old, new in renames:
            key = key.replace(old, new)
        original[f"backbone.{key}"] = value
    optimiser = {"param_groups": [{"lr": np.float64(1e-4), "step": np.int64(3)}]}
    saved = {
        "teacher": original,
        "student": {},
        "args": argparse.Namespace(),
        "optimizer": optimiser,
    }
    # The published file was written under numpy 1, whose scalars go by another name.
    torch.save(saved, "endo.pth", _use_new_zipfile_serialization=False)
    written = Path("endo.pth").read_bytes()
    assert b"numpy._core" in written
    Path("endo.pth").write_bytes(written.replace(b"numpy._core", b"numpy.core"))
    torch.save(saved, "new.pth")

    model.config.num_frames = 4
    clips = frames[np.clip(np.arange(7)[:, None] + [-4, -2, 0, 2], 0, 6)]
    for number, name in enumerate(["folder", "endo.pth", "new.pth"]):
        assert extract("v", "--model", name, "--clip", "--out", number, "--batch-size", 3).code == 0
        for file, pixels in (("v.npy", clips), ("flipped/v.npy", clips[:, :, :, ::-1])):
            expected = model(normalised(pixels)).last_hidden_state[:, 0].detach()
            np.testing.assert_allclose(np.load(f"{number}/{file}"), expected, atol=1e-4)
    assert np.load("0/frames/v.npy").tolist() == list(range(90, 125, 5))
    extract("v", "--model", "folder", "--out", "x").refused(2, "--clip")


@pytest.mark.parametrize("suffix", [".avi", ".mkv", ".mp4"])
def test_a_cut_off_video_is_named_and_the_same_command_resumes(suffix):
    timesformer().save_pretrained("model")
    for name in "ab":
        write_video(Path(f"videos/{name}{suffix}"), generated_video(0)[0])
    video = Path(f"videos/a{suffix}")
    whole = video.read_bytes()
    video.write_bytes(whole[: len(whole) * 3 // 4])
    words = "videos", "--model", "model", "--clip", "--out", "out"
    extract(*words).refused(1, video.name, "cut off")
    assert [path.name for path in Path("out").rglob("*.npy")] == ["b.npy"] * 2
    run("baseline", "train", "out", "--out", "heads").refused(1, "lacks 'a'")
    video.write_bytes(whole)
    assert "1 video into out, on cpu; 1 done earlier" in extract(*words, "--device", "cpu").out
    assert np.load("out/a.npy").shape == (54, 64)


def test_two_processes_under_torchrun_write_what_one_does():
    timesformer().save_pretrained("model")
    for count in (3, 4, 5):
        frame_folder(Path(f"videos/{count}"), count)
    words = "baseline", "extract", "videos", "--model", "model", "--clip", "--out"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    torchrun += ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    command = [*torchrun, "-m", "rarescore", *words, "two"]
    said = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert "1 of 2: Extracted 2 videos" in said
    assert "2 of 2: Extracted 1 video" in said
    run(*words, "one")
    for path in Path("one").rglob("*.npy"):
        np.testing.assert_allclose(np.load(Path("two", *path.parts[1:])), np.load(path), atol=1e-4)


def test_stills_give_an_entry_that_rehearse_runs_on_stacks():
    downloaded(RESNET)
    pictures.write_images(Path("train"), 24, 12, size=(32, 32), gap=80)
    pictures.write_images(Path("test"), 9, 4, size=(32, 32), seed=1, centre="new", gap=80)
    stills = "--stills", "--model", RESNET, "--flip", "--out"
    assert "Extracted 36 images" in extract("train/images", *stills, "features").out
    train = "baseline", "train", "features", "--labels", "train/labels.csv", "--folds", 3
    assert run(*train, "--out", "heads").code == 0

    run("pack", "test/labels.csv", "--images", "test/images", "--out", "phase", "--frames", 12)
    entry = sys.executable, "-m", "rarescore", "baseline", "predict", "--heads", "heads"
    assert run("rehearse", "--stacks", "phase/stacks", "--out", "jobs", "--", *entry).code == 0
    assert run("score", "jobs", "--labels", "phase/ground-truth", "--json").json["AUROC"] > 0.8

    extract("test/images", *stills, "unseen")
    run("baseline", "predict", "unseen", "--heads", "heads", "--out", "table.csv")
    by_name = pd.read_csv("table.csv", index_col="filename")["score"]
    stacks = json.loads(Path("phase/ground-truth/labels.json").read_text())
    for job in json.loads(Path("jobs/predictions.json").read_text()):
        names = [record["filename"] for record in stacks[job["inputs"][0]["image"]["name"]]]
        scores = json.loads(Path("jobs", job["outputs"][0]["file"]).read_text())
        assert scores == pytest.approx(by_name[names].tolist(), abs=1e-4)
