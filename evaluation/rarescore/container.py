"""The platform's entry point: an input folder and a ground truth in, metrics.json out."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from rarescore import grand_challenge as platform
from rarescore.challenge.opening import open_challenge
from rarescore.display import printable
from rarescore.files.output import to_json, write_file
from rarescore.files.sources import open_files
from rarescore.messages import LabelsError, Messages, RarescoreError, UsageError, blame
from rarescore.plugin import output_dropped
from rarescore.scoring.plan import SIGNER


def find_ground_truth(given: Path | None) -> Path:
    """The given folder, or else the platform's tarball, or else labels baked into the image."""
    for folder in [given] if given else [platform.GROUND_TRUTH, platform.BAKED_GROUND_TRUTH]:
        with blame(LabelsError):
            if folder.is_file() or (folder.is_dir() and open_files(folder).sources):
                return folder
    message = (
        "There are no labels: the ground truth folder is empty and none are baked into the image. "
        "Upload the tarball that `rarescore pack` wrote, and make it the phase's active one."
    )
    raise LabelsError(f"{given or platform.GROUND_TRUTH}: {message}", public=message)


def evaluate(
    input_folder: Path, ground_truth: Path | None, output: Path, plugin: Path | None = None
) -> list[str]:
    """Score one submission, and return the lines for the log.

    After a failure there is no metrics.json of ours, not even an older one.
    """
    target = output / platform.METRICS
    _remove_own_result(target)
    challenge = open_challenge(find_ground_truth(ground_truth), {"plugin": plugin}, Messages())
    messages = Messages()
    submission = challenge.read_public(input_folder, messages)
    metrics = challenge.leaderboard_result(submission, messages).to_published()
    write_file(target, to_json(metrics))
    warnings = [f"Warning: {warning}" for warning in metrics["warnings"]]
    return [f"Score {metrics['Score']}, written to {target}", *warnings]


def _remove_own_result(target: Path) -> None:
    """Make way for a new result. A file that rarescore did not sign is left, and refused."""
    if not os.path.lexists(target):
        return
    if not _is_own_result(target):
        raise UsageError(
            f"{target}: this exists, and is no result of rarescore. Move it, or give another "
            "--output folder."
        )
    try:
        target.unlink()
    except OSError as error:
        raise UsageError(
            f"{target}: cannot be replaced ({error.strerror}). Give a writable --output folder."
        ) from None


def _is_own_result(path: Path) -> bool:
    try:
        return path.is_file() and str(json.loads(path.read_bytes())["signature"]).startswith(SIGNER)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return False


def run(
    input_folder: Path, ground_truth: Path | None, output: Path, plugin: Path | None = None
) -> int:
    """`evaluate`, with the exit code and the one line that a participant may see."""
    try:
        with output_dropped() if plugin else nullcontext():
            log = evaluate(input_folder, ground_truth, output, plugin)
    except RarescoreError as error:
        line, code = error.public, error.exit_code
    except Exception as error:  # its text and traceback could hold anything hidden
        line, code = (
            f"The evaluation stopped on an unexpected error ({type(error).__name__}). Please tell "
            "the organisers, who can run `rarescore score` on this submission for the details.",
            3,
        )
    else:
        # A log that cannot be written is no fault of the evaluation, whose result stays.
        print("\n".join(log))
        return 0
    line = printable(line)
    if len(line) >= platform.LONGEST_MESSAGE:
        line = f"{line[:600]} ... {line[-400:]}"
    print(line, file=sys.stderr)
    return code
