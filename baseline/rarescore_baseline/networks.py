"""Frame and clip models of timm and transformers, from a hub name or a local path."""

import inspect
import json
import logging
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rarescore_baseline import checkpoints, preprocessing
from rarescore_baseline.features import Preprocessing
from rarescore_baseline.preprocessing import Normalisation
from rarescore_baseline.scorer import Size


@dataclass(frozen=True)
class ModelSource:
    """A model as a user names it. With `weights`, it is the name of one of timm's architectures."""

    model: str
    weights: Path | None = None
    size: Size | None = None
    preprocessing: Preprocessing = "model"

    @property
    def local(self) -> bool:
        """Whether it names a file or folder."""
        return self.weights is None and os.path.exists(self.model)  # noqa: PTH110 - never raises

    @property
    def bare(self) -> bool:
        """Whether it is a name in timm's own list."""
        return self.weights is not None or not (self.local or "/" in self.model)

    def file(self, name: str) -> Path:
        """One of the model's files, downloaded if need be."""
        from huggingface_hub import hf_hub_download

        if self.local:
            return Path(self.model, name)
        return Path(hf_hub_download(self.model.removeprefix("hf-hub:"), name))


class Network(nn.Module):
    """A model with its preprocessing: from RGB within 0 to 1, channels before rows, to features."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        body: nn.Module,
        size: Size,
        normalisation: Normalisation,
        pool: Callable[[Any, Tensor], Tensor] | None = None,
        kind: Preprocessing = "mean-std",
    ) -> None:
        super().__init__()
        self.body, self.size, self.preprocessing = body, size, kind
        self.library = "transformers" if pool else "timm"
        self._pool, self._reverse, self._layout = (
            pool,
            normalisation.reverse,
            torch.contiguous_format,
        )
        for name in ("mean", "std"):
            values = torch.tensor(getattr(normalisation, name)).float().reshape(-1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def place(self, device: torch.device) -> None:
        """Move to a device, in the memory layout that convolutions are quickest in."""
        self.to(device)
        if self.library == "timm" and device.type != "mps":
            self._layout = torch.channels_last
            self.body.to(memory_format=self._layout)

    def forward(self, batch: Tensor) -> Tensor:
        """A row of features for each image or clip."""
        batch = ((batch.flip(-3) if self._reverse else batch) - self.mean) / self.std
        batch = batch.contiguous(memory_format=self._layout)
        features: Tensor = self._pool(self.body, batch) if self._pool else self.body(batch)
        return features


def load_network(source: ModelSource, clip_frames: int = 1) -> Network:
    """The library is told from the model's config.json."""
    import huggingface_hub.errors
    import huggingface_hub.utils

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if not sys.stderr.isatty():
        huggingface_hub.utils.disable_progress_bars()  # type: ignore[attr-defined]
    if source.local and Path(source.model).is_file():
        from rarescore_baseline.timesformer import load_checkpoint

        return _of_transformers(source, load_checkpoint(Path(source.model)), {}, False, clip_frames)
    if source.bare or "architecture" in json.loads(source.file("config.json").read_bytes()):
        return _of_timm(source)
    body, pooled = _load_transformers(source.model.removeprefix("hf-hub:"))
    try:
        stated = json.loads(source.file("preprocessor_config.json").read_bytes())
    except (FileNotFoundError, huggingface_hub.errors.EntryNotFoundError):
        stated = {}
    return _of_transformers(source, body, stated, pooled, clip_frames)


def save_network(source: ModelSource, folder: Path) -> None:
    """Write a frame model that has been loaded before as a folder, which needs no hub."""
    if source.bare:
        from timm.models._hub import save_for_hf

        save_for_hf(_create_timm(source), folder, safe_serialization=True)
    else:
        home = source.file("config.json").parent
        weights = [*home.glob("*.safetensors")] or [*home.glob("*model*.bin"), *home.glob("*.pth")]
        folder.mkdir(exist_ok=True)
        for path in [*home.glob("*config.json"), *home.glob("*.index.json"), *weights]:
            shutil.copyfile(path, folder / path.name)


def _create_timm(source: ModelSource, **arguments: Any) -> Any:
    import timm

    name = source.model.removeprefix("hf-hub:")
    if source.weights:
        body = timm.create_model(name.removeprefix("timm/"), num_classes=0)
        checkpoints.fill(body, checkpoints.read_state(source.weights))
        if arguments:
            body.set_input_size(**arguments)
        return body
    prefix = "" if source.bare else "local-dir:" if source.local else "hf-hub:"
    if source.local and (weights := Path(name, "model.safetensors")).is_file():
        # From a folder, timm hands this file to torch.load, which only a recent torch can read.
        arguments["pretrained_cfg_overlay"] = {"source": "", "file": str(weights)}
    return timm.create_model(prefix + name, pretrained=True, num_classes=0, **arguments)


def _of_timm(source: ModelSource) -> Network:
    import timm.data

    body = _create_timm(source)
    wants = timm.data.resolve_model_data_config(body)
    _, height, width = wants["input_size"]
    size = source.size or (width, height)
    if size != (width, height) and body.pretrained_cfg.get("fixed_input_size"):
        body = _create_timm(source, img_size=size[::-1])
    return Network(body, size, Normalisation(wants["mean"], wants["std"]))


def _load_transformers(name: str) -> tuple[Any, bool]:
    """The model, and whether its pooling layer was trained. Nothing else may be left untrained."""
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    body, report = transformers.AutoModel.from_pretrained(
        name, output_loading_info=True, trust_remote_code=False, dtype=torch.float32
    )
    missing = sorted(key for key in report["missing_keys"] if "num_batches_tracked" not in key)
    if untrained := [key for key in missing if "pooler" not in key]:
        raise ValueError(f"its weights lack {untrained[0]}")
    for key in missing:  # never used, but if left random it would make each run's files differ
        body.state_dict()[key].zero_()
    return getattr(body, "vision_model", body), not missing


def _of_transformers(
    source: ModelSource, body: Any, stated: dict[str, Any], pooled: bool, clip_frames: int
) -> Network:
    import transformers

    config = body.config
    if config.model_type == "timesformer":
        config.num_frames = clip_frames  # it fits its time embeddings to the clip
    if hasattr(config, "mask_ratio"):
        config.mask_ratio = 0.0
    has_token = any(name.endswith("cls_token") for name, _ in body.named_parameters())
    usual = preprocessing.stated_size(stated, config)
    size, options = source.size or usual, {}
    if size != usual and "interpolate_pos_encoding" in inspect.signature(body.forward).parameters:
        options["interpolate_pos_encoding"] = True

    def pool(body: Any, batch: Tensor) -> Tensor:
        output = body(**{body.main_input_name: batch}, **options)
        states: Tensor = output.last_hidden_state
        if pooled and getattr(output, "pooler_output", None) is not None:
            return torch.flatten(output.pooler_output, 1)
        if states.ndim > 3:
            return states.flatten(2).mean(dim=2)
        return states[:, 0] if has_token else states.mean(dim=1)

    plain = preprocessing.stated_normalisation(stated)
    if stated and source.preprocessing == "model":
        try:
            own = preprocessing.measured_normalisation(
                transformers.AutoImageProcessor.from_pretrained(
                    source.model.removeprefix("hf-hub:"), trust_remote_code=False
                )
            )
        except (ValueError, KeyError, TypeError):
            raise ValueError(
                "its image processor cannot be followed; --preprocessing mean-std does without"
            ) from None
        if not own.equals(plain):
            return Network(body, size, own, pool, "model")
    return Network(body, size, plain, pool)
