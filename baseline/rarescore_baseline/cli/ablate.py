"""`rarescore baseline ablate`."""

from argparse import ArgumentParser, Namespace

from rarescore_baseline.cli import inputs
from rarescore_baseline.scorer import Remarks, show
from rarescore_baseline.video.validation import ablate_videos


def add_arguments(parser: ArgumentParser) -> None:
    """Validation videos."""
    inputs.add_validation(parser)


def run(arguments: Namespace) -> None:
    """Print the table."""
    remarks = Remarks()
    result = ablate_videos(inputs.validation_request(arguments), remarks)
    show(arguments, remarks.notes, result, result.to_dict())
