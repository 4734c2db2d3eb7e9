"""`rarescore baseline finetune`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore_baseline.cli import models, stills
from rarescore_baseline.scorer import (
    LABEL_COLUMNS,
    Messages,
    add_settings,
    counted,
    printable,
    settings_of,
    show,
    whole_number,
)
from rarescore_baseline.stills.finetune.recipe import shipped

_IN_RECIPE = "model", "size", "epochs", "lora", "batch_size", "learning_rate", "final_model"


def add_arguments(parser: ArgumentParser) -> None:
    """Labelled images, a model and a recipe."""
    parser.add_argument(
        "labels", type=Path, metavar="LABELS", help="a table, or images in class-named folders"
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="the images that a table names")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", required=True, help="a new folder, or one to resume"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="of folds and training (default 0)")
    group = parser.add_argument_group("recipe", "These flags and --size change the recipe.")
    group.add_argument(
        "--recipe", default="default", help=f"a TOML file, or one of {', '.join(shipped())}"
    )
    group.add_argument("--model", help="a timm or transformers model, by hub name or folder")
    group.add_argument("--epochs", type=whole_number, metavar="N", help="at most")
    group.add_argument(
        "--lora", type=models.whole, metavar="RANK", help="train adapters; 0 trains every layer"
    )
    group.add_argument("--batch-size", type=whole_number, metavar="N")
    group.add_argument("--learning-rate", type=float, metavar="R")
    group.add_argument(
        "--final-model",
        action="store_true",
        default=None,
        help="after the folds, train on all images, and predict with that model",
    )
    models.add_model(parser, "default: the fastest that the device has")
    stills.add_folds(parser).add_argument(
        "--validation",
        metavar="COLUMN=VALUE",
        help="in place of folds, validate on these images and train on the others",
    )
    add_settings(parser, "challenge", ["preset", "settings"])
    add_settings(parser, "reading tables", LABEL_COLUMNS)


def run(arguments: Namespace) -> None:
    """Train the models that are not there yet."""
    from rarescore_baseline.stills.finetune.planning import FinetuneRequest, prepare
    from rarescore_baseline.stills.finetune.training import finetune
    from rarescore_baseline.stills.splitting import SplitOptions

    messages, out = Messages(), arguments.out
    request = FinetuneRequest(
        labels=arguments.labels,
        images=arguments.images,
        flags=settings_of(arguments),
        recipe=arguments.recipe,
        recipe_changes={key: getattr(arguments, key) for key in _IN_RECIPE},
        model_options=models.model_options(arguments),
        split=SplitOptions(
            folds=arguments.folds, validation=arguments.validation, similarity=arguments.similarity
        ),
        out=out,
    )
    prepared = prepare(request, messages)

    def say(line: str) -> None:
        # In one write, so that the lines of several processes do not mix.
        print(printable(prepared.shard.title + line) + "\n", end="", flush=True)

    count, images = (
        counted(len(prepared.plan.models()), "model"),
        counted(len(prepared.data.ids), "image"),
    )
    if prepared.shard.rank == 0:
        start = (
            f"Training {count} on {images}, on {prepared.backbone.device} in {prepared.precision}."
        )
        show(arguments, messages.notes, start)
    if summary := finetune(prepared, say):
        say(f"Trained {count}, into {out}.")
        say(stills.summary_text(summary, out))
    else:
        say("This share is done. The process that finishes last writes the table.")
