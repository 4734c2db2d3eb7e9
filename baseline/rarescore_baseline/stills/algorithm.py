"""An entry as an algorithm of the platform: one stack in, one score per frame out.

Run as a module, this is the entry point of the image that `baseline export` describes.
"""

import os
import sys
from pathlib import Path

import torch

from rarescore_baseline.devices import choose_device
from rarescore_baseline.scorer import (
    INPUT,
    MODEL,
    OUTPUT,
    SUFFIXES,
    Floats,
    Pixels,
    RarescoreError,
    SubmissionError,
    UsageError,
    blame,
    read_stack,
    to_json,
    write_file,
)
from rarescore_baseline.stills.ensembles import DESCRIPTION, open_entry


def read_job() -> Pixels:
    """The frames of the stack in the job's input folder."""
    folder = Path(os.environ.get("RARESCORE_INPUT", INPUT))
    found = [path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES]
    if len(found) != 1:
        raise UsageError(
            f"{folder}: a job has one stack, but there are {len(found)}. Run this under "
            "`rarescore rehearse`, or give `predict` an input and --out."
        )
    with blame(SubmissionError):
        return read_stack(found[0])


def write_job(scores: Floats, socket: str, *, force: bool) -> Path:
    """Write a score for each frame into the job's output folder."""
    output = Path(os.environ.get("RARESCORE_OUTPUT", OUTPUT), f"{socket}.json")
    write_file(output, to_json(scores.tolist()), force=force)
    return output


def main(socket: str) -> None:
    """Do one job with the weights that were uploaded beside the image."""
    model = Path(os.environ.get("RARESCORE_MODEL", MODEL))
    if not (model / DESCRIPTION).is_file():
        sys.exit(f"{model}: there are no weights. Upload model.tar.gz, or give `rehearse` --model.")
    try:
        device = _usable_device()
        scores = open_entry([model]).scores(read_job(), device)
        print(f"Wrote {write_job(scores, socket, force=True)}, on {device}.")
    except RarescoreError as error:
        sys.exit(str(error))


def _usable_device() -> torch.device:
    """The GPU, or else the processor: nobody can give a flag to a job on the platform."""
    try:
        return choose_device(None)
    except UsageError as error:
        print(f"This job runs on the processor. {error}")
        return torch.device("cpu")


if __name__ == "__main__":
    main(*sys.argv[1:])
