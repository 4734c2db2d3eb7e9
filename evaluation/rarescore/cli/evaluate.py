"""`rarescore evaluate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore import container
from rarescore import grand_challenge as platform
from rarescore.challenge.opening import open_challenge
from rarescore.messages import Messages


def add_arguments(parser: ArgumentParser) -> None:
    """The platform passes none, so the defaults are its paths."""
    folder = {"--input": platform.INPUT, "--output": platform.OUTPUT}
    for flag, default in folder.items():
        parser.add_argument(
            flag, type=Path, default=default, metavar="DIR", help=f"default {default}"
        )
    parser.add_argument(
        "--ground-truth",
        type=Path,
        metavar="DIR",
        help=f"default {platform.GROUND_TRUTH}, or else labels baked into the image",
    )
    parser.add_argument(
        "--check-labels",
        action="store_true",
        help="only read the ground truth, and show any fault in full, hidden names included",
    )


def run(arguments: Namespace) -> int:
    """Score a submission, or only read the labels."""
    if not arguments.check_labels:
        return container.run(
            arguments.input, arguments.ground_truth, arguments.output, arguments.plugin
        )
    labels = container.find_ground_truth(arguments.ground_truth)
    challenge = open_challenge(labels, {"plugin": arguments.plugin}, Messages())
    arrival = "algorithm jobs" if challenge.phase == "algorithm" else "uploaded files"
    print(f"The labels are readable: {challenge.truth.describe()}, for {arrival}.")
    return 0
