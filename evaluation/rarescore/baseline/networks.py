"""Frozen frame and clip models of timm and transformers, from a hub name or a local path."""

import json
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rarescore.files.images import Size

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Network:
    """A loaded model, and the input that it expects."""

    forward: Callable[[Tensor], Tensor]
    size: Size
    mean: Sequence[float]
    std: Sequence[float]


def load_network(model: str, local: bool, clip_frames: int, device: torch.device) -> Network:
    """The library is told from the model's config.json. A bare name is one of timm's."""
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
