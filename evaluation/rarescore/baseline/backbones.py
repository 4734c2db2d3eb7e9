"""Frozen frame and clip models of timm and transformers, from a hub name or a local path."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from rarescore.arrays import Pixels, Singles
from rarescore.baseline.features import Origin
from rarescore.display import printable, quoted
from rarescore.errors import UsageError
from rarescore.files.images import Size

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PROBE_VALUES = 32


@dataclass(frozen=True)
class Network:
    """A loaded model, and the input that it expects."""

    forward: Callable[[Tensor], Tensor]
    size: Size
    mean: Sequence[float]
    std: Sequence[float]


class Extractor:
    """A backbone. With one frame to a clip it is a frame model."""

    def __init__(
        self, model: str, clip_frames: int, clip_stride: int, flip: bool, device: torch.device
    ) -> None:
        self._device, self._flip, self._clips = device, flip, clip_frames > 1
        local = os.path.exists(model)  # noqa: PTH110 - never raises
        if not local and (model.startswith((".", "/")) or model.count("/") > 1):
            raise UsageError(f"{quoted(model)}: there is no such file or folder. Check --model.")
        try:
            self._network = _load(model, local, clip_frames, device)
        except (ModuleNotFoundError, MemoryError):
            raise
        except Exception as error:  # the hub and both libraries raise errors of many kinds
            raise UsageError(
                f"{quoted(model)}: the model cannot be loaded ({_cause(error)}). Give the name of "
                f"a "
                "timm or transformers model that can be downloaded, or its folder."
            ) from None
        width, height = self._network.size
        picture = np.indices((clip_frames, height, width, 3)).prod(axis=0) % 251
        try:
            probe = self.embed(picture.astype(np.uint8)[None])[0, 0]
        except (RuntimeError, ValueError, TypeError, AttributeError, IndexError) as error:
            raise UsageError(
                f"{quoted(model)}: the model takes no "
                f"{'such clip' if self._clips else 'single frame'} "
                f"({_cause(error)}). Use --clip for a clip model alone, with the --clip-frames "
                "that it was made for."
            ) from None
        self.origin = Origin(
            model=str(Path(model).resolve()) if local else model,
            size=self._network.size,
            clip_frames=clip_frames,
            clip_stride=clip_stride,
            flip=flip,
            # Sums over slices, since the values of a convolutional network are often zero.
            probe=[round(float(part.sum()), 5) for part in np.array_split(probe, _PROBE_VALUES)],
        )

    def shrink(self, pixels: Pixels) -> Pixels:
        """A frame at the model's size: stretched, not cropped, as a lesion may be at the edge."""
        return np.asarray(
            Image.fromarray(pixels).resize(self._network.size, Image.Resampling.BICUBIC)
        )

    def embed(self, clips: Pixels) -> Singles:
        """Features as views by clips by values, from clips by frames by rows by columns by RGB."""
        network = self._network
        with torch.inference_mode():
            batch = torch.from_numpy(clips).to(self._device) / 255
            batch = (batch - batch.new_tensor(network.mean)) / batch.new_tensor(network.std)
            batch = batch.permute(0, 1, 4, 2, 3)
            batch = (batch if self._clips else batch[:, 0]).contiguous()
            try:
                views = [
                    network.forward(view) for view in [batch, batch.flip(-1)][: 1 + self._flip]
                ]
            except torch.OutOfMemoryError:
                raise UsageError(
                    "The GPU's memory is full. Lower --batch-size, and resume."
                ) from None
            features: Singles = torch.stack(views).float().cpu().numpy()
        return features


def _cause(error: Exception) -> str:
    """The first sentence of a library's message."""
    sentence = re.split(r"[.:]?\n|\. ", str(error).strip())[0]
    return printable(sentence[:200].rstrip(".:") or type(error).__name__)


def _load(model: str, local: bool, clip_frames: int, device: torch.device) -> Network:
    import huggingface_hub
    import timm

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if not sys.stderr.isatty():
        huggingface_hub.utils.disable_progress_bars()  # type: ignore[attr-defined]
    if Path(model).is_file():
        from rarescore.baseline.timesformer import load_checkpoint

        network = load_checkpoint(Path(model))
        return _of_transformers(network, {}, False, clip_frames, device)
    name = model.removeprefix("hf-hub:")
    if not local and "/" not in name:
        return _of_timm(timm.create_model(name, pretrained=True, num_classes=0), device)

    def described(file: str) -> dict[str, Any]:
        path = Path(name, file) if local else Path(huggingface_hub.hf_hub_download(name, file))
        return dict(json.loads(path.read_text(encoding="utf-8")))

    if "architecture" in described("config.json"):
        source = f"{'local-dir' if local else 'hf-hub'}:{name}"
        return _of_timm(timm.create_model(source, pretrained=True, num_classes=0), device)
    network, pooled = _load_transformers(name)
    try:
        preparation = described("preprocessor_config.json")
    except (FileNotFoundError, huggingface_hub.errors.EntryNotFoundError):
        preparation = {}
    return _of_transformers(network, preparation, pooled, clip_frames, device)


def _of_timm(network: Any, device: torch.device) -> Network:
    import timm.data

    wants = timm.data.resolve_model_data_config(network)
    _, height, width = wants["input_size"]
    return Network(network.eval().to(device), (width, height), wants["mean"], wants["std"])


def _load_transformers(name: str) -> tuple[Any, bool]:
    """The model, and whether its pooling layer was trained. Nothing else may be left untrained."""
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    network, report = transformers.AutoModel.from_pretrained(
        name, output_loading_info=True, trust_remote_code=False, dtype=torch.float32
    )
    missing = sorted(key for key in report["missing_keys"] if "num_batches_tracked" not in key)
    if untrained := [key for key in missing if "pooler" not in key]:
        raise ValueError(f"its weights lack {untrained[0]}")
    return getattr(network, "vision_model", network), not missing


def _of_transformers(
    network: Any, preparation: dict[str, Any], pooled: bool, clip_frames: int, device: torch.device
) -> Network:
    config = network.eval().to(device).config
    if config.model_type == "timesformer":
        config.num_frames = clip_frames  # it fits its time embeddings to the clip
    if hasattr(config, "mask_ratio"):
        config.mask_ratio = 0.0
    has_token = any(name.endswith("cls_token") for name, _ in network.named_parameters())

    def forward(batch: Tensor) -> Tensor:
        output = network(**{network.main_input_name: batch})
        states: Tensor = output.last_hidden_state
        if pooled and getattr(output, "pooler_output", None) is not None:
            return torch.flatten(output.pooler_output, 1)
        if states.ndim > 3:
            return states.flatten(2).mean(dim=2)
        return states[:, 0] if has_token else states.mean(dim=1)

    crop = preparation.get("crop_size") if preparation.get("do_center_crop", True) else None
    size = crop or preparation.get("size") or getattr(config, "image_size", 224)
    if isinstance(size, dict):
        size = size.get("shortest_edge") or (size["height"], size["width"])
    height, width = (size, size) if isinstance(size, int) else size
    mean, std = (
        preparation.get("image_mean", _IMAGENET[0]),
        preparation.get("image_std", _IMAGENET[1]),
    )
    if not preparation.get("do_normalize", True):
        mean, std = [0.0], [1.0]
    return Network(forward, (width, height), mean, std)
