"""`rarescore baseline`. Each step loads torch only when it runs, and only if it needs it."""

from argparse import ArgumentParser, Namespace

from rarescore_baseline.cli import ablate, ensemble, export, extract, finetune, predict, train, tune

_STEPS = {
    "extract": (extract, "Turn videos, frame folders or stills into a backbone's features."),
    "train": (train, "Train the heads on features."),
    "finetune": (finetune, "Fine-tune a model on still images, in full or with LoRA."),
    "ensemble": (ensemble, "Pool runs on still images, and score the pool out of fold."),
    "export": (export, "Write a Dockerfile and model.tar.gz to upload as an algorithm."),
    "tune": (tune, "Choose the fusion and the decoder on validation videos."),
    "predict": (predict, "Write a submission: events for videos, or scores for stills."),
    "ablate": (ablate, "Score the report's variants and the improved decoder on unseen videos."),
}


def add_arguments(parser: ArgumentParser) -> None:
    """One subcommand for each step."""
    steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)
    for name, (module, summary) in _STEPS.items():
        step = steps.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(step)
        step.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
        step.set_defaults(step=module.run)


def run(arguments: Namespace) -> int:
    """Run the chosen step."""
    arguments.step(arguments)
    return 0
