"""The inputs that `tune`, `predict` and `ablate` share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from rarescore.baseline.video.probabilities import Evidence, evidence_of_tables
from rarescore.baseline.video.recipe import Order
from rarescore.baseline.video.targets import labelled_rows, labelled_videos, split
from rarescore.baseline.video.tuning import Tuner, Video
from rarescore.cli import options
from rarescore.display import first_few
from rarescore.errors import LabelsError, SubmissionError, UsageError
from rarescore.remarks import Remarks
from rarescore.tasks.events.api import as_challenge
from rarescore.tasks.events.metrics.cuts import apparent_cut
from rarescore.tasks.events.model import Events
from rarescore.tasks.events.settings import Cut, EventSettings, are_regions

if TYPE_CHECKING:
    from rarescore.baseline.trained import Trained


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
    options.add_settings(parser, "reading tables", ["label_names", "sheet"])


def add_validation(parser: ArgumentParser) -> None:
    """Evidence, labels, and which videos to tune on."""
    add_evidence(parser)
    parser.add_argument("--labels", type=Path, required=True, help=options.LABELS_HELP)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--videos", nargs="+", metavar="ID", help="tune on these, score the others")
    choice.add_argument(
        "--hold-out", type=share, metavar="SHARE", help="of the videos, for scoring (default 0.5)"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="of that choice (default 0)")
    options.add_json(parser)


def open_heads(arguments: Namespace) -> "Trained | None":
    """The heads of --heads. Without that flag, torch is not loaded."""
    if arguments.heads is None:
        return None
    from rarescore.baseline.trained import open_trained

    return open_trained(arguments.heads)


def open_evidence(
    arguments: Namespace, heads: "Trained | None", settings: EventSettings, remarks: Remarks
) -> Evidence:
    """What the heads say of the inputs, or else the inputs as tables."""
    if heads is None:
        return evidence_of_tables(arguments.inputs, settings, remarks)
    from rarescore.baseline.devices import choose_device
    from rarescore.baseline.video.training import evidence_of_heads

    return evidence_of_heads(arguments.inputs, heads, choose_device(arguments.device))


def require_regions(evidence: Evidence, order: Order) -> None:
    """Refuse to put regions in order where a table has no column for one."""
    absent = list(compress(evidence.absent, are_regions(evidence.absent)))
    if absent and order != "none":
        raise SubmissionError(
            f"The tables have no column for {first_few(absent)}, so the regions cannot be put in "
            "order. Add them, or tune with --order none."
        )


@dataclass(frozen=True)
class Validation:
    """Labelled videos that the heads have not seen: some to tune on, and the rest."""

    evidence: Evidence
    truth: Events
    settings: EventSettings
    tuning: list[Video]
    held_out: list[str]

    @property
    def tuner(self) -> Tuner:
        """A tuner on the metric that the leaderboard ranks on."""
        return Tuner(self.tuning, self.evidence.members, self.truth, self.settings.ranked_threshold)

    @property
    def cut(self) -> Cut:
        """The cut of the labels."""
        return apparent_cut(self.truth) or "tuple"

    def unseen(self) -> Iterator[Video]:
        """The held-out videos, one by one."""
        return _on_the_true_axis(self.evidence, self.truth, self.held_out)


def _on_the_true_axis(evidence: Evidence, truth: Events, names: Sequence[str]) -> Iterator[Video]:
    """Each video, once its frames are known to be numbered as its labels are."""
    for video in evidence.each(names):
        labelled_rows(truth, video.name, video.frames)
        yield video


def open_validation(arguments: Namespace, hold_out: float, remarks: Remarks) -> Validation:
    """`hold_out` is the share to keep from tuning where no flag says otherwise."""
    changes = {"labels": arguments.label_names, "sheet": arguments.sheet, "seed": arguments.seed}
    challenge = as_challenge(arguments.labels, changes, remarks)
    truth, settings = challenge.truth.events, challenge.settings
    evidence = open_evidence(arguments, open_heads(arguments), settings, remarks)
    if list(evidence.label_names) != settings.labels:
        raise LabelsError(
            f"{arguments.heads}: the heads know the labels {first_few(evidence.label_names)}, "
            f"unlike {arguments.labels}. Give the ground truth or --label-names of the training."
        )
    videos = labelled_videos(truth, evidence.videos, remarks)
    unseen = [video for video in videos if video not in evidence.trained_on]
    seen = [video for video in arguments.videos or () if video in evidence.trained_on]
    if seen or not unseen:
        raise UsageError(
            f"{arguments.heads}: the heads were trained on {first_few(seen or videos)}, so tuning "
            "there would mislead. Use videos that `baseline train` kept for validation."
        )
    kept = 1 - (hold_out if arguments.hold_out is None else arguments.hold_out)
    chosen, rest = split(unseen, arguments.videos, kept, settings.seed, "--videos")
    tuning = list(_on_the_true_axis(evidence, truth, chosen))
    return Validation(evidence, truth, settings, tuning, rest)
