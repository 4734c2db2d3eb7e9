"""`rarescore baseline ablate`."""

from argparse import ArgumentParser, Namespace

from rarescore_baseline.cli import inputs
from rarescore_baseline.scorer import Messages, show
from rarescore_baseline.video.validation import ablate_videos


def add_arguments(parser: ArgumentParser) -> None:
    """Validation videos."""
    inputs.add_validation(parser)


def run(arguments: Namespace) -> None:
    """Print the table."""
    messages = Messages()
    result = ablate_videos(inputs.validation_request(arguments), messages)
    show(arguments, messages.notes, result, result.to_dict())
