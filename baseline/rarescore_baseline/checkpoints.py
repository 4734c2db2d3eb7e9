"""Reading a checkpoint as plain tensors. No object in it is ever run."""

import argparse
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

_WRAPPERS = ("teacher", "model_state", "state_dict", "model")
# A training checkpoint keeps its flags, and learning rates that came out of a numpy schedule.
_SCALAR = np.float64(0).__reduce__()[0]
_HARMLESS: list[Any] = [
    argparse.Namespace,
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),  # its name before numpy 2
    np.dtype,
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
]


def read_state(path: Path) -> dict[str, Tensor]:
    """The weights by their bare names. Of a teacher and a student, it is the teacher's."""
    if path.suffix == ".safetensors":
        saved = safetensors.torch.load_file(path)
    else:
        try:
            with torch.serialization.safe_globals(_HARMLESS):
                saved = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise ValueError("it is not a checkpoint of plain tensors") from None
    saved = next((saved[key] for key in _WRAPPERS if key in saved), saved)
    return {
        re.sub(r"^((module|backbone|model|_orig_mod)\.)*", "", name): value
        for name, value in saved.items()
    }


def fill(network: nn.Module, state: dict[str, Tensor]) -> None:
    """Give a network all its weights. Those of layers that it lacks, such as a head, are left."""
    own = network.state_dict()
    layers = {name.partition(".")[0] for name in own}
    given = {name: value for name, value in state.items() if name.partition(".")[0] in layers}
    for name in [*own, *given]:
        if name.endswith("num_batches_tracked"):
            continue
        if name not in given:
            raise ValueError(f"the weights lack {name}")
        if name not in own or own[name].shape != given[name].shape:
            raise ValueError(f"the weights' {name} does not fit this architecture")
    network.load_state_dict(given, strict=False)
