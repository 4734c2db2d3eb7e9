"""Where the work runs: the device, its precision, and this process among torchrun's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from rarescore.baseline.features import Precision
from rarescore.errors import UsageError


class Shard(NamedTuple):
    """This process among those that torchrun started. They share files, and never talk."""

    rank: int
    size: int
    local_rank: int

    @classmethod
    def from_environment(cls) -> "Shard":
        """The only one, unless RANK and WORLD_SIZE say otherwise."""
        defaults = {"RANK": "0", "WORLD_SIZE": "1", "LOCAL_RANK": "0"}
        values = [os.environ.get(key, default) for key, default in defaults.items()]
        if not all(map(str.isdecimal, values)) or int(values[0]) >= int(values[1]):
            raise UsageError("RANK must be a whole number under WORLD_SIZE. Set both, or neither.")
        return cls(*map(int, values))

    @property
    def title(self) -> str:
        """What this process's lines start with."""
        return f"Process {self.rank + 1} of {self.size}: " if self.size > 1 else ""


def choose_device(wanted: str | None, local_rank: int = 0) -> torch.device:
    """The device that a flag names, or else a GPU if there is one."""
    if wanted is None:
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        mps = torch.backends.mps.is_available()
        wanted = f"cuda:{local_rank % gpus}" if gpus else "mps" if mps else "cpu"
    try:
        device = torch.empty(1, device=wanted).device
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(f"torch cannot use the device {wanted} here. Try --device cpu.") from None
    if device.type == "cuda":
        torch.cuda.set_device(device)  # or every process would pin memory through the first GPU
    return device


def fastest_precision(device: torch.device) -> Precision:
    """Half precision where the hardware has it."""
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return "bfloat16" if native else "float32"


def usual_batch(device: torch.device) -> int:
    """Frames for one pass of a frozen network. On a processor, few enough to stay in its cache."""
    return min(8 * torch.get_num_threads(), 32) if device.type == "cpu" else 64


@contextmanager
def computing(device: torch.device, precision: Precision) -> Iterator[None]:
    """Mixed precision, or true single precision, which cuDNN's convolutions otherwise round off."""
    if precision == "float32":
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield
    else:
        with torch.autocast(device.type, getattr(torch, precision)):
            yield


@contextmanager
def memory_advice() -> Iterator[None]:
    """Say what to do when the GPU is full."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise UsageError("The GPU's memory is full. Lower --batch-size.") from None
