"""A backbone at work: from pixels to features."""

import os
import re
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from rarescore.arrays import Pixels, Singles
from rarescore.baseline.features import Origin
from rarescore.baseline.networks import load_network
from rarescore.display import printable, quoted
from rarescore.errors import UsageError

_PROBE_VALUES = 32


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
            self._network = load_network(model, local, clip_frames, device)
        except (ModuleNotFoundError, MemoryError):
            raise
        except Exception as error:  # the hub and both libraries raise errors of many kinds
            raise UsageError(
                f"{quoted(model)}: the model cannot be loaded ({_cause(error)}). Give the name of "
                "a timm or transformers model that can be downloaded, or its folder."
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
                views = [network.forward(batch)]
                if self._flip:
                    views.append(network.forward(batch.flip(-1)))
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
