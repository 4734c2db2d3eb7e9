"""Loading models and pixels: state dicts, preprocessing, decoding and stretching."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import pictures
from support.commands import needs_extra, run
from support.entry_models import baseline, scene, tiny_timm, tiny_vit

torch = needs_extra()

import transformers  # noqa: E402

from rarescore.messages import InputError  # noqa: E402
from rarescore_baseline import loading  # noqa: E402


def one_image(side=32):
    Path("v").mkdir()
    image = Image.fromarray(scene(0)).resize((side, side))
    image.save("v/0.png")
    return image


def features(out, *words):
    baseline("extract", "v", "--out", out, *words)
    return np.load(f"{out}/v.npy")


SIZE, CROP = {"shortest_edge": 32}, {"height": 32, "width": 32}
PROCESSED = {
    "MobileViT": (
        {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [4, 4, 4, 8, 8, 8, 8]},
        {"size": SIZE, "crop_size": CROP},
    ),
    "EfficientNet": (
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128},
        {"size": CROP, "rescale_factor": 1 / 127.5, "rescale_offset": True},
    ),
    "Vivit": (
        {"hidden_size": 12, "intermediate_size": 8, "num_hidden_layers": 1, "num_frames": 4}
        | {"image_size": 32},
        {"size": SIZE, "crop_size": CROP},
    ),
}


def processed_model(name):
    torch.manual_seed(0)
    shape, settings = PROCESSED[name]
    config = getattr(transformers, f"{name}Config")(initializer_range=0.3, **shape)
    model = transformers.AutoModel.from_config(config)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_parameters()
            layer.momentum = 1
    with torch.no_grad():
        model(torch.randn(8, *[4] * (name == "Vivit"), 3, 32, 32))  # which sets their statistics
    processor = getattr(transformers, f"{name}ImageProcessor")(**settings)
    for part in (model, processor):
        part.save_pretrained("model")
    return model.eval(), processor


@pytest.mark.parametrize("name", PROCESSED)
def test_a_models_own_image_processor_is_followed(name):
    (model, processor), image, clip = processed_model(name), one_image(), name == "Vivit"
    inputs = processor([image] * 4 if clip else image, return_tensors="pt")
    expected = model(**inputs).pooler_output.detach().numpy()
    words = "--model", "model", *["--clip"] * clip
    np.testing.assert_allclose(features("own", *words), expected, atol=1e-3)
    assert np.abs(features("plain", *words, "--preprocessing", "mean-std") - expected).max() > 0.01


def test_features_and_heads_of_format_1_keep_the_preprocessing_that_made_them():
    processed_model("MobileViT")
    pictures.write_images(Path(), 12, 12, size=(32, 32))
    extract = "extract", "images", "--stills", "--model", "model", "--out"
    baseline(*extract, "old", "--preprocessing", "mean-std")
    manifest = json.loads(Path("old/features.json").read_text()) | {"format_version": 1}
    for key in ("weights", "preprocessing", "precision"):
        del manifest["origin"][key]
    Path("old/features.json").write_text(json.dumps(manifest))
    shutil.rmtree("old/thumbnails")
    before = np.load("old/part-000000.npy")

    words = "--labels", "labels.csv", "--folds", 2, "--epochs", 2, "--out", "heads"
    assert "no thumbnails" in baseline("train", "old", *words)
    for source in ("old", "images"):
        baseline("predict", source, "--heads", "heads", "--out", f"{source}.csv")
    old, new = (
        np.loadtxt(f"{n}.csv", delimiter=",", skiprows=1, usecols=1) for n in ("old", "images")
    )
    np.testing.assert_allclose(new, old, atol=1e-5)
    baseline(*extract, "new")
    refusal = run("baseline", "predict", "new", "--heads", "heads", "--out", "x.csv")
    refusal.refused(2, "--preprocessing mean-std")
    Path("old/part-000000.npy").unlink()
    baseline(*extract, "old")
    np.testing.assert_array_equal(np.load("old/part-000000.npy"), before)


@pytest.mark.parametrize(("name", "size"), [("test_resnet", []), ("test_vit", ["--size", 64])])
def test_a_state_dict_for_a_named_architecture_equals_its_folder(name, size):
    one_image()
    state = tiny_timm("folder", name).state_dict()
    torch.save({"teacher": {f"module.backbone.{k}": v for k, v in state.items()}}, "w.pth")
    found = features("a", "--model", name, "--weights", "w.pth", *size)
    np.testing.assert_allclose(found, features("b", "--model", "folder", *size), atol=1e-5)
    extract = "baseline", "extract", "v", "--out", "c", "--model"
    run(*extract, "resnet18", "--weights", "w.pth").refused(2, "w.pth", "architecture")
    run(*extract, "w.pth").refused(2, "--weights")


def test_a_deeper_networks_weights_are_not_cut_to_fit():
    import timm

    one_image()
    torch.save(timm.create_model("test_resnet", layers=[2, 1, 1, 1]).state_dict(), "w.pth")
    words = "v", "--model", "test_resnet", "--weights", "w.pth", "--out", "out"
    run("baseline", "extract", *words).refused(2, "layer1.1")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize("extra", [Trap(), np.array([Trap()])])
def test_no_object_in_a_checkpoint_is_loaded(extra):
    one_image()
    torch.save({"model": tiny_timm("folder").state_dict(), "extra": extra}, "w.pth")
    words = "v", "--model", "test_resnet", "--weights", "w.pth", "--out", "out"
    run("baseline", "extract", *words).refused(2, "plain tensors")
    assert not Path("sprung").exists()


def test_processes_and_half_precision_change_no_more_than_rounding():
    tiny_vit("model")
    Path("v").mkdir()
    for number in range(9):
        Image.fromarray(scene(number)[: 40 + number // 4]).save(f"v/{number}.png")
    words = "--model", "model", "--batch-size", 3, "--size", 48
    exact = features("exact", *words, "--workers", 0)
    np.testing.assert_array_equal(features("shared", *words, "--workers", 2), exact)
    assert 0 < np.abs(features("half", *words, "--precision", "bfloat16") - exact).max() < 0.05


def test_a_damaged_frame_spoils_only_its_own_video():
    tiny_vit("model")
    for video in "ab":
        Path("videos", video).mkdir(parents=True)
        for number in range(5):
            Image.fromarray(scene(number)).save(f"videos/{video}/{number}.png")
    Path("videos/a/1.png").write_bytes(Path("videos/a/1.png").read_bytes()[:2000])
    words = "baseline", "extract", "--model", "model", "--batch-size", 2, "--workers", 1
    run(*words, "videos", "--out", "out").refused(1, "a/1.png", "damaged")
    assert run(*words, "videos/b", "--out", "alone").code == 0
    assert [path.name for path in Path("out").glob("*.npy")] == ["b.npy"]
    np.testing.assert_array_equal(np.load("out/b.npy"), np.load("alone/b.npy"))


def test_the_quick_png_decoder_gives_pillows_pixels_and_refuses_damage():
    image, path = Image.fromarray(scene(0)[:37, :51]), Path("a.png")
    for mode, options in [
        ("L", {}),
        ("RGBA", {}),
        ("RGB", {"transparency": (1, 2, 3)}),
        ("RGB", {}),
    ]:
        image.convert(mode).save(path, **options)
        np.testing.assert_array_equal(loading.read_pixels(path), image.convert(mode).convert("RGB"))
    whole = path.read_bytes()
    for cut in range(30, len(whole) - 30, 97):
        path.write_bytes(whole[:cut])
        with pytest.raises(InputError, match="damaged"):
            loading.read_pixels(path)
    image.save(path, save_all=True, append_images=[image.rotate(90)])
    with pytest.raises(InputError, match="several frames"):
        loading.read_pixels(path)


@pytest.mark.parametrize("size", [(40, 24), (200, 120)])
def test_stretching_on_the_device_is_pillows_filter(size):
    noise = np.random.RandomState(0).randint(0, 256, (70, 90, 3), np.uint8)
    expected = np.asarray(Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC), int)
    gaps = np.abs(loading.stretch(torch.from_numpy(noise)[None], size)[0].numpy() - expected)
    assert gaps.max() <= 1
    assert gaps.mean() < 0.01


def test_the_process_exits_with_its_objects_still_collectable():
    """Libraries built with nanobind, as newer triton is, otherwise list their types as leaked."""
    code = (
        "import atexit, gc, sys; from rarescore.cli import launch; "
        "atexit.register(lambda: print(gc.get_freeze_count())); "
        "sys.argv[1:] = ['baseline', 'predict']; launch()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert int(done.stdout) < 1000  # Python 3.12 keeps a few hundred objects there by itself
