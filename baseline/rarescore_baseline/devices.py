"""Where the work runs: the device, its precision, and this process among torchrun's."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from rarescore_baseline.features import Precision
from rarescore_baseline.scorer import UsageError, printable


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
    """The device that a flag names, or else a GPU if there is one.

    Plain `cuda` gives each of torchrun's processes a GPU of its own, as far as they go round.
    """
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if gpus:  # `repeatable` needs this, and cuBLAS reads it at its first use
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    if gpus and wanted in (None, "cuda"):
        wanted = f"cuda:{local_rank % gpus}"
    elif wanted is None:
        wanted = "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        with memory_advice("Stop what else uses it, or choose another with --device."):
            # A card that is too old for this build of torch can allocate, but not compute.
            trial = torch.ones(1, device=wanted) + 1
            trial.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"torch cannot use the device {wanted} here ({cause_of(error)}). Give --device "
            "another one, such as cpu, or install a build of torch that supports it."
        ) from None
    if trial.device.type == "cuda":
        torch.cuda.set_device(trial.device)  # or every process would pin memory through GPU 0
    return trial.device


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
def repeatable(device: torch.device) -> Iterator[None]:
    """On a CUDA GPU, use the kernels that give the same bits each time, as a resumed run needs.

    torch warns of an operation that has no such kernel. Where it only warns, its fused attention
    kernels keep a backward pass that varies, so attention takes the plain kernel.
    """
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextmanager
def memory_advice(remedy: str = "Lower --batch-size.") -> Iterator[None]:
    """Say what to do when the GPU is full."""
    try:
        yield
    except RuntimeError as error:
        # With no room even to start on the card, torch passes on CUDA's own error.
        if isinstance(error, torch.OutOfMemoryError) or "CUDA error: out of memory" in str(error):
            raise memory_is_full(remedy) from None
        raise


def memory_is_full(remedy: str) -> UsageError:
    """The error that stands for torch's `OutOfMemoryError`."""
    return UsageError(f"The GPU's memory is full. {remedy}")


def cause_of(error: Exception) -> str:
    """The first sentence of a library's message."""
    sentence = re.split(r"[.:]?\n|\. ", str(error).strip())[0]
    return printable(sentence[:200].rstrip(".:") or type(error).__name__)
