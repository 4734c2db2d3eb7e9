"""`rarescore baseline train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore_baseline.cli import stills
from rarescore_baseline.cli.inputs import share
from rarescore_baseline.scorer import (
    LABEL_COLUMNS,
    Messages,
    add_settings,
    counted,
    first_few,
    printable,
    settings_of,
    show,
    whole_number,
)
from rarescore_baseline.video.targets import VALIDATION_SHARE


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
    group.add_argument("--epochs", type=whole_number, metavar="N", default=50, help="default 50")
    group.add_argument(
        "--batch-size", type=whole_number, metavar="N", default=256, help="default 256"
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
        "--validation-share", type=share, metavar="SHARE", help=f"default {VALIDATION_SHARE}"
    )
    group.add_argument("--every", type=whole_number, metavar="N", help="train on each Nth frame")
    stills.add_folds(parser)
    add_settings(parser, "challenge", ["preset", "settings"])
    add_settings(parser, "reading tables", [*LABEL_COLUMNS, "label_names"])


def run(arguments: Namespace) -> None:
    """Train on videos or on stills, as the labels say."""
    from rarescore_baseline import training
    from rarescore_baseline.stills.splitting import SplitOptions

    messages, out = Messages(), arguments.out
    request = training.TrainRequest(
        features=arguments.features,
        labels=arguments.labels,
        flags=settings_of(arguments),
        epochs=arguments.epochs,
        batch_size=arguments.batch_size,
        learning_rate=arguments.learning_rate,
        videos=training.VideoOptions(
            validation=arguments.validation,
            validation_share=arguments.validation_share,
            every=arguments.every,
        ),
        stills=SplitOptions(folds=arguments.folds, similarity=arguments.similarity),
        device=arguments.device,
        out=out,
    )
    done = training.train(request, messages)
    if isinstance(done, training.TrainedOnStills):
        text = f"Trained {done.folds} folds on {counted(done.images, 'image')}, into {out}. "
        text += stills.summary_text(done.summary, out)
    else:
        text = (
            f"Trained {done.heads} heads on {counted(done.frames, 'frame')} of "
            f"{counted(done.videos, 'video')}, into {out}. Kept for `tune`: "
            f"{first_few(done.kept) or 'none'}."
        )
    show(arguments, messages.notes, printable(text))
