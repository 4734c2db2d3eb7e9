"""The flags that `tune`, `predict` and `ablate` share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from rarescore_baseline.scorer import LABELS_HELP, add_json, add_settings
from rarescore_baseline.video.evidence import VideoInputs
from rarescore_baseline.video.validation import ValidationRequest


def share(text: str) -> float:
    """The type of a flag that takes a share from 0 up to 1."""
    if not 0 <= float(text) < 1:
        raise ArgumentTypeError("give a share from 0 up to 1, such as 0.3")
    return float(text)


def add_evidence(parser: ArgumentParser, nargs: str = "+") -> None:
    """Features with heads, or tables."""
    parser.add_argument(
        "inputs",
        type=Path,
        nargs=nargs,
        metavar="INPUT",
        help="for each backbone, a folder of features (with --heads) or of frame probabilities",
    )
    parser.add_argument("--heads", type=Path, metavar="DIR", help="what `baseline train` wrote")
    add_settings(parser, "reading tables", ["label_names", "sheet"])


def add_validation(parser: ArgumentParser) -> None:
    """Evidence, labels, and which videos to tune on."""
    add_evidence(parser)
    parser.add_argument("--labels", type=Path, required=True, help=LABELS_HELP)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--videos", nargs="+", metavar="ID", help="tune on these, score the others")
    choice.add_argument(
        "--hold-out", type=share, metavar="SHARE", help="of the videos, for scoring (default 0.5)"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="of that choice (default 0)")
    add_json(parser)


def video_inputs(arguments: Namespace) -> VideoInputs:
    """What the flags of `add_evidence` say."""
    return VideoInputs(
        folders=arguments.inputs,
        heads=arguments.heads,
        label_names=arguments.label_names,
        sheet=arguments.sheet,
        device=arguments.device,
    )


def validation_request(arguments: Namespace) -> ValidationRequest:
    """What the flags of `add_validation` say."""
    return ValidationRequest(
        inputs=video_inputs(arguments),
        labels=arguments.labels,
        videos=arguments.videos,
        hold_out=arguments.hold_out,
        seed=arguments.seed,
    )
