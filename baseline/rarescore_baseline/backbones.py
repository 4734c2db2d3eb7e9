"""A backbone at work: from pixels to features."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rarescore_baseline.devices import cause_of, computing, memory_is_full
from rarescore_baseline.features import Origin, Precision
from rarescore_baseline.networks import ModelSource, Network, load_network
from rarescore_baseline.scorer import Singles, UsageError, quoted

_PROBE_VALUES = 32


class Backbone(NamedTuple):
    """A loaded network on its device, what identifies it, and the number of its features."""

    network: Network
    origin: Origin
    width: int
    device: torch.device


def open_backbone(
    source: ModelSource, device: torch.device, clip_frames: int = 1, clip_stride: int = 1
) -> Backbone:
    """Load a model and try it. With one frame to a clip it is a frame model."""
    model = source.model
    if source.weights and not source.weights.is_file():
        raise UsageError(f"{quoted(source.weights)}: there is no such file. Check --weights.")
    if not source.local and (model.startswith((".", "/")) or model.count("/") > 1):
        raise UsageError(f"{quoted(model)}: there is no such file or folder. Check --model.")
    try:
        network = load_network(source, clip_frames).eval()
    except (ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:  # the hub and both libraries raise errors of many kinds
        remedy = (
            f"Give --model the name in timm of the architecture that {source.weights} is for."
            if source.weights
            else "Give the name of a timm or transformers model that can be downloaded, or its "
            "folder."
        )
        raise UsageError(
            f"{quoted(model)}: the model cannot be loaded ({cause_of(error)}). {remedy}"
        ) from None
    width, height = network.size
    clip = torch.from_numpy(np.indices((clip_frames, height, width, 3)).prod(axis=0) % 251)
    try:
        with torch.no_grad(), computing(device, "float32"):
            network.place(device)
            probe = network(as_input((clip[None] if clip_frames > 1 else clip).to(device)))[0].cpu()
    except torch.OutOfMemoryError:
        raise memory_is_full("Stop what else uses it, or choose a smaller model.") from None
    except (RuntimeError, ValueError, TypeError, AttributeError, IndexError, AssertionError) as e:
        what = "such clip" if clip_frames > 1 else "single frame"
        raise UsageError(
            f"{quoted(model)}: the model takes no {what} of {width} x {height} ({cause_of(e)}). "
            "Check --size, and use --clip for a clip model alone, with the --clip-frames that it "
            "was made for."
        ) from None
    origin = Origin(
        model=str(Path(model).resolve()) if source.local else model,
        weights=str(source.weights.resolve()) if source.weights else None,
        size=network.size,
        preprocessing=network.preprocessing,
        clip_frames=clip_frames,
        clip_stride=clip_stride,
        flip=False,
        # Sums over slices, since the values of a convolutional network are often zero.
        probe=[round(float(part.sum()), 5) for part in probe.tensor_split(_PROBE_VALUES)],
    )
    return Backbone(network, origin, len(probe), device)


def source_of(origin: Origin, moved_to: str | Path | None = None) -> ModelSource:
    """The model that made some features, where it was then or where it is now."""
    weights = Path(origin.weights) if origin.weights and not moved_to else None
    return ModelSource(str(moved_to or origin.model), weights, origin.size, origin.preprocessing)


def reopen_backbone(
    origin: Origin, moved_to: str | Path | None, device: torch.device, owner: Path
) -> Backbone:
    """The very frame model that `owner` was trained on."""
    source = source_of(origin, moved_to)
    backbone = open_backbone(source, device, 1, origin.clip_stride)
    if not backbone.origin.matches(origin.model_copy(update={"flip": False})):
        raise UsageError(
            f"{quoted(source.model)}: its weights are not those that {owner} was trained on. "
            "Put that model back, or give it to `predict` with --model."
        )
    return backbone


def as_input(pixels: Tensor) -> Tensor:
    """From bytes with the channels last, to values within 0 to 1 with the channels before rows."""
    return pixels.movedim(-1, -3) / 255


class Extractor:
    """A frozen backbone. It takes the network over, and tunes it for speed."""

    def __init__(self, backbone: Backbone, flip: bool, precision: Precision = "float32") -> None:
        self.device, self._network = backbone.device, backbone.network
        self.origin = backbone.origin.model_copy(update={"flip": flip, "precision": precision})
        body = self._network.body
        # Each batch norm is folded into the convolution before it.
        if self._network.library == "timm" and nn.BatchNorm2d in map(type, body.modules()):
            from torch.fx.experimental.optimization import fuse

            with suppress(Exception):  # a network that cannot be traced is only slower
                self._network.body = fuse(body)
            self._network.place(self.device)
        for layer in self._network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):  # autocast would do this for every batch
                layer.to(getattr(torch, precision))

    def embed(self, batches: Iterable[Tensor]) -> Iterator[Singles]:
        """Each batch of frames or clips as features: views by rows by values.

        A batch is handed on only once the next is under way, so that a GPU does not wait.
        """
        started = None
        for batch in batches:
            earlier, started = started, self._start(batch)
            if earlier:
                yield self._finish(*earlier)
        if started:
            yield self._finish(*started)

    def _start(self, pixels: Tensor) -> tuple[Tensor, torch.cuda.Event | None]:
        on_cuda = self.device.type == "cuda"
        with torch.inference_mode():
            batch = as_input(pixels)
            with computing(self.device, self.origin.precision):
                views = [self._network(batch)]
                if self.origin.flip:
                    views.append(self._network(batch.flip(-1)))
            features = torch.stack(views).float().to("cpu", non_blocking=on_cuda)
        return features, torch.cuda.current_stream().record_event() if on_cuda else None

    def _finish(self, features: Tensor, copied: torch.cuda.Event | None) -> Singles:
        if copied:
            copied.synchronize()
        values: Singles = features.numpy().copy()  # which frees the pinned memory
        if not np.isfinite(values).all():
            raise UsageError(
                f"{quoted(self.origin.model)}: its features are not finite in "
                f"{self.origin.precision}. Try --precision float32 and a new folder."
            )
        return values
