"""`rarescore calibrate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from rarescore.calibration.fitting import Method
from rarescore.calibration.results import AppliedResult, FitResult, FoldsResult
from rarescore.cli import options
from rarescore.display import flag
from rarescore.inputs.scales import Scale
from rarescore.messages import Messages, UsageError
from rarescore.tasks.detection.calibrating import (
    CalibrationRequest,
    apply_fit,
    fit_each_fold,
    fit_scores,
)

_FIT_ONLY = ("method", "source_prevalence", "ratio", "recall", "by")


def add_arguments(parser: ArgumentParser) -> None:
    """The flags for fitting, and --apply for using a saved fit."""
    parser.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="anything that `score` reads"
    )
    parser.add_argument(
        "--labels", type=Path, help=f"{options.LABELS_HELP}; not needed if PREDICTIONS holds them"
    )
    parser.add_argument(
        "--apply",
        type=Path,
        metavar="FILE",
        help="apply this saved fit; with labels, also print its threshold's recall",
    )
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        help="recalibrate each fold apart, on an inner split, and write the new scores",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the fit as JSON; with --apply or --by, the new scores as .csv, .tsv or .json",
    )
    parser.add_argument("--method", choices=get_args(Method), help="default platt")
    parser.add_argument(
        "--scale",
        choices=get_args(Scale),
        help="what the scores are (default: probabilities if all lie within 0 to 1)",
    )
    parser.add_argument(
        "--source-prevalence",
        type=float,
        metavar="P",
        help="for prior-shift: the share of positives in training (default: that of the labels)",
    )
    options.add_force(parser)
    options.add_json(parser)
    options.add_settings(parser, "target", ["ratio", "recall"])
    options.add_settings(parser, "challenge", ["preset", "settings"])
    options.add_settings(parser, "reading tables", options.COLUMNS)


def run(arguments: Namespace) -> int:
    """Write a fit, or recalibrated scores."""
    _refuse_idle_flags(arguments)
    messages = Messages()
    request = CalibrationRequest(
        predictions=arguments.predictions,
        labels=arguments.labels,
        flags=options.settings_of(arguments),
        out=arguments.out,
        force=arguments.force,
    )
    result: AppliedResult | FoldsResult | FitResult
    if arguments.apply:
        result = apply_fit(request, messages, saved_fit=arguments.apply, scale=arguments.scale)
    elif arguments.by:
        result = fit_each_fold(request, messages, by=arguments.by, scale=arguments.scale)
    else:
        result = fit_scores(
            request,
            messages,
            method=arguments.method or "platt",
            scale=arguments.scale,
            source_prevalence=arguments.source_prevalence,
        )
    options.show(arguments, messages.notes, result, result.to_dict())
    return 0


def _refuse_idle_flags(arguments: Namespace) -> None:
    """Refuse a flag that would have no effect beside the others."""
    method, source_prevalence = arguments.method, arguments.source_prevalence
    if arguments.apply:
        if given := [name for name in _FIT_ONLY if getattr(arguments, name) is not None]:
            raise UsageError(f"{flag(given[0])} is for fitting. Leave it out with --apply.")
    elif arguments.by:
        if method not in (None, "platt") or source_prevalence or arguments.recall:
            raise UsageError(
                "--by fits platt, and no threshold. Leave out --method, --source-prevalence and "
                "--recall."
            )
    elif source_prevalence is not None and not (
        method == "prior-shift" and 0 < source_prevalence < 1
    ):
        raise UsageError(
            "--source-prevalence goes with --method prior-shift, and lies between 0 and 1."
        )
