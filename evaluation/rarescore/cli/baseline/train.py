"""`rarescore baseline train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from rarescore.baseline.features import Features, open_features, require_videos
from rarescore.baseline.video.targets import labelled_videos, split
from rarescore.cli import options
from rarescore.cli.baseline.inputs import share
from rarescore.display import counted, first_few, printable
from rarescore.errors import InputError, LabelsError, UsageError, blame
from rarescore.files.output import require_empty
from rarescore.remarks import Remarks
from rarescore.tasks.challenge import AnyChallenge
from rarescore.tasks.detection.inputs.stills import find_images, truth_of_folders
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.opening import open_challenge

if TYPE_CHECKING:
    from rarescore.baseline.heads import Schedule

_VALIDATION_SHARE = 0.3
_FOLDS = 5


def add_arguments(parser: ArgumentParser) -> None:
    """Features, labels and a schedule."""
    parser.add_argument(
        "features", type=Path, nargs="+", metavar="FEATURES", help="a folder for each backbone"
    )
    parser.add_argument(
        "--labels", type=Path, help="events, or a table; stills in class-named folders need none"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    group = parser.add_argument_group("schedule")
    group.add_argument("--epochs", type=options.count, metavar="N", default=50, help="default 50")
    group.add_argument(
        "--batch-size", type=options.count, metavar="N", default=256, help="default 256"
    )
    group.add_argument(
        "--learning-rate", type=share, metavar="R", default=1e-3, help="default 0.001"
    )
    group.add_argument(
        "--seed", type=int, metavar="N", help="of the split and the weights (default 0)"
    )
    group = parser.add_argument_group("videos")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument("--validation", nargs="+", metavar="ID", help="videos to keep for tuning")
    choice.add_argument(
        "--validation-share", type=share, metavar="SHARE", help=f"default {_VALIDATION_SHARE}"
    )
    group.add_argument("--every", type=options.count, metavar="N", help="train on each Nth frame")
    group = parser.add_argument_group("stills")
    group.add_argument("--folds", type=options.count, metavar="N", help=f"default {_FOLDS}")
    options.add_settings(parser, "reading tables", [*options.LABEL_COLUMNS, "label_names"])


def run(arguments: Namespace) -> None:
    """Train on videos or on stills, as the labels say."""
    from rarescore.baseline.heads import Schedule

    require_empty(arguments.out)
    remarks, flags = Remarks(), options.settings_of(arguments)
    backbones = open_features(arguments.features)
    challenge = open_challenge(arguments.labels, flags, remarks) if arguments.labels else None
    settings = challenge.settings if challenge else DetectionSettings().override(flags, flags=True)
    schedule = Schedule(
        arguments.epochs, arguments.batch_size, arguments.learning_rate, settings.seed
    )
    if not schedule.learning_rate:
        raise UsageError("--learning-rate must be above 0.")
    if isinstance(settings, DetectionSettings):
        text = _on_stills(arguments, backbones, challenge, settings, schedule, remarks)
    else:
        assert challenge is not None
        text = _on_videos(arguments, backbones, challenge, schedule, remarks)
    options.show(arguments, remarks.notes, printable(text))


def _on_videos(
    arguments: Namespace,
    backbones: list[Features],
    challenge: AnyChallenge,
    schedule: "Schedule",
    remarks: Remarks,
) -> str:
    from rarescore.baseline import heads
    from rarescore.baseline.video import training as video_heads

    if arguments.folds:
        raise UsageError("--folds is for stills. Videos are split by --validation.")
    require_videos(backbones)
    truth, given = challenge.truth.events, arguments.validation_share
    videos = labelled_videos(truth, backbones[0].files, remarks)
    part = _VALIDATION_SHARE if given is None else given
    kept, used = split(videos, arguments.validation, part, schedule.seed, "--validation")
    if not used:
        raise UsageError("Validation leaves no video to train on. Add videos, or keep fewer.")
    device, out = heads.choose_device(arguments.device), arguments.out
    rows = video_heads.train_on_videos(
        backbones, truth, used, arguments.every or 1, schedule, device, out, remarks
    )
    return (
        f"Trained {len(heads.HEADS) * len(backbones)} heads on {counted(rows, 'frame')} of "
        f"{counted(len(used), 'video')}, into {out}. Kept for `tune`: {first_few(kept) or 'none'}."
    )


def _on_stills(
    arguments: Namespace,
    backbones: list[Features],
    challenge: AnyChallenge | None,
    settings: DetectionSettings,
    schedule: "Schedule",
    remarks: Remarks,
) -> str:
    from rarescore.baseline import heads
    from rarescore.baseline.stills import training as still_heads

    manifest = backbones[0].manifest
    if challenge is None and not (manifest and manifest.stills):
        raise UsageError("Give --labels. Only stills in class-named folders need none.")
    if arguments.validation or arguments.validation_share is not None or arguments.every:
        raise UsageError("--validation and --every are for videos. Stills are split by --folds.")
    if arguments.folds == 1:
        raise UsageError("--folds must be 2 or more.")
    names, features = still_heads.read_stills(backbones)
    folder = backbones[0].folder
    paths = [folder / name for name in names]
    with blame(LabelsError):
        truth = challenge.truth if challenge else truth_of_folders(folder, paths, settings, remarks)
        if truth.cases.ids is None:
            raise InputError(f"{arguments.labels}: no column names the images. Give --id-column.")
    found = find_images(truth.cases.ids, folder, paths, remarks)
    if faults := [str(each) for each in found if isinstance(each, InputError)]:
        raise LabelsError(
            f"{arguments.labels}: there are no features for {counted(len(faults), 'image')}. "
            f"{faults[0]} Extract every labelled image, or remove the labels."
        )
    row = {path: number for number, path in enumerate(paths)}
    rows = [row[path] for path in found if isinstance(path, Path)]
    folds, device, out = (
        arguments.folds or _FOLDS,
        heads.choose_device(arguments.device),
        arguments.out,
    )
    scores = still_heads.train_on_stills(
        backbones,
        [views[:, rows] for views in features],
        truth,
        folds,
        schedule,
        device,
        out,
        remarks,
    )
    result = score_checked(truth, scores, settings)
    return (
        f"Trained {folds} folds on {counted(len(rows), 'image')}, into {out}. Out of fold: Score "
        f"{result.score:.4f}, AUROC {result.auroc.full:.4f}; see `rarescore score "
        f"{out / still_heads.TABLE}`."
    )
