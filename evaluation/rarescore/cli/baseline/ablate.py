"""`rarescore baseline ablate`."""

from argparse import ArgumentParser, Namespace

from rarescore.baseline.video.ablation import ablate
from rarescore.cli import options
from rarescore.cli.baseline import inputs
from rarescore.errors import UsageError
from rarescore.remarks import Remarks


def add_arguments(parser: ArgumentParser) -> None:
    """Validation videos."""
    inputs.add_validation(parser)


def run(arguments: Namespace) -> None:
    """Print the table."""
    remarks = Remarks()
    found = inputs.open_validation(arguments, 0.5, remarks)
    if not found.held_out:
        raise UsageError("No video is left to score. Keep some from both training and tuning.")
    inputs.require_regions(found.evidence, "viterbi")
    members = list(found.evidence.members)
    result = ablate(found.tuner, members, found.unseen(), found.truth, found.settings, found.cut)
    options.show(arguments, remarks.notes, result, result.to_dict())
