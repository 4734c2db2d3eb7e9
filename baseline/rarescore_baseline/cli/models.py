"""The flags that name a model and say how it runs, which `extract` and `finetune` share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from rarescore_baseline.features import Precision, Preprocessing

if TYPE_CHECKING:
    from rarescore_baseline.model_options import ModelOptions


def whole(text: str) -> int:
    """The type of a flag that takes a whole number from 0."""
    if not text.isdecimal() or int(text) > 4096:
        raise ArgumentTypeError("give a whole number from 0 to 4096")
    return int(text)


def add_model(parser: ArgumentParser, usual_precision: str) -> None:
    """What goes with --model."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--weights", type=Path, metavar="FILE", help="a state dict for the architecture in --model"
    )
    group.add_argument("--size", type=whole, metavar="PIXELS", help="default: the model's own")
    group.add_argument(
        "--preprocessing",
        choices=get_args(Preprocessing),
        help="follow a transformers model's image processor (default), or its mean and std alone",
    )
    group.add_argument("--precision", choices=get_args(Precision), help=usual_precision)
    group.add_argument(
        "--workers", type=whole, metavar="N", help="processes that decode (default: by the cores)"
    )


def model_options(arguments: Namespace) -> "ModelOptions":
    """What those flags and --device say, apart from --size."""
    from rarescore_baseline.model_options import ModelOptions

    return ModelOptions(
        weights=arguments.weights,
        preprocessing=arguments.preprocessing,
        precision=arguments.precision,
        workers=arguments.workers,
        device=arguments.device,
    )
