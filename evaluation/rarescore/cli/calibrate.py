"""`rarescore calibrate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.special import expit

from rarescore.calibration import measures
from rarescore.calibration.model import Calibration, Method, Scale
from rarescore.cli import options
from rarescore.display import aligned, counted, flag
from rarescore.errors import UsageError
from rarescore.files.output import require_free, write_file
from rarescore.remarks import Remarks
from rarescore.tasks.detection.inputs import unlabelled as tables
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.opening import open_pair

_FIT_ONLY = ("labels", "method", "scale", "source_prevalence", "ratio", "recall")


def add_arguments(parser: ArgumentParser) -> None:
    """Without --apply it fits."""
    parser.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="anything that `score` reads"
    )
    parser.add_argument(
        "--labels", type=Path, help=f"{options.LABELS_HELP}; not needed if PREDICTIONS holds them"
    )
    parser.add_argument("--apply", type=Path, metavar="FILE", help="apply this fit, and fit none")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the fit as JSON; with --apply, the new scores as .csv, .tsv or .json",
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
    options.add_settings(parser, "reading tables", options.COLUMNS)


def run(arguments: Namespace) -> int:
    """Write a fit, or recalibrated scores."""
    require_free(arguments.out, force=arguments.force)
    (_apply if arguments.apply else _fit)(arguments, Remarks())
    return 0


def _fit(arguments: Namespace, remarks: Remarks) -> None:
    from rarescore.calibration.fitting import fit

    source, name = arguments.source_prevalence, str(arguments.predictions)
    if source is not None and (arguments.method != "prior-shift" or not 0 < source < 1):
        raise UsageError(
            "--source-prevalence goes with --method prior-shift, and lies between 0 and 1."
        )
    flags = options.settings_of(arguments)
    challenge, submission = open_pair(arguments.predictions, arguments.labels, flags, remarks)
    if not isinstance(settings := challenge.settings, DetectionSettings):
        raise UsageError(f"{name}: events have no scores to calibrate. Give a score per image.")
    positive, scores = challenge.truth.positive, submission.scores
    fitted = fit(
        positive,
        scores,
        settings,
        name,
        remarks,
        method=arguments.method or "platt",
        scale=arguments.scale,
        source_prevalence=source,
    )
    after = expit(fitted.apply(scores, name, remarks))
    write_file(arguments.out, fitted.to_json(), force=arguments.force)

    stages = {
        "before": scores if fitted.input_scale == "probability" else expit(scores),
        "after": after,
        "always the prevalence": np.full(len(scores), 1 / (1 + settings.ratio)),
    }
    rows = [["", "Brier score", "log loss"]] + [
        [
            stage,
            *(
                f"{loss(positive, values, settings.ratio):.5f}"
                for loss in (measures.brier, measures.log_loss)
            ),
        ]
        for stage, values in stages.items()
    ]
    lines = [
        f"Fitted {fitted.method} to {settings.ratio:g}:1 on {counted(len(scores), 'case')}, whose "
        f"scores were read as {'logits' if fitted.input_scale == 'logit' else 'probabilities'}:",
        f"new logit = {fitted.slope:.4g} x logit {'-' if fitted.intercept < 0 else '+'} "
        f"{abs(fitted.intercept):.4g}. The order, and so every leaderboard metric, stays.",
        f"\n{aligned(rows)}\nThese are on the cases of the fit, so other cases will do a little "
        "worse.\n",
        f"For {settings.recall * 100:g}% recall, flag from probability {fitted.threshold:.4g} "
        f"(logit {fitted.threshold_logit:.4g}).",
        *(f"Warning: {warning}" for warning in remarks.warnings),
        f"Wrote {arguments.out}",
    ]
    options.show(arguments, remarks.notes, "\n".join(lines), fitted.model_dump())


def _apply(arguments: Namespace, remarks: Remarks) -> None:
    if given := [name for name in _FIT_ONLY if getattr(arguments, name) is not None]:
        raise UsageError(f"{flag(given[0])} is for fitting. Leave it out with --apply.")
    if (suffix := arguments.out.suffix.lower()) not in tables.SUFFIXES:
        raise UsageError(
            f"{arguments.out}: scores are written as .csv, .tsv or .json. Change the name."
        )
    fitted = Calibration.open(arguments.apply)
    settings = DetectionSettings().override(options.settings_of(arguments), flags=True)
    scores, kept = tables.read_scores(arguments.predictions, settings, remarks)
    logits = fitted.apply(scores, str(arguments.predictions), remarks)
    write_file(
        arguments.out, tables.table_text(kept, logits, expit(logits), suffix), force=arguments.force
    )
    flagged = int(np.count_nonzero(logits >= fitted.threshold_logit))
    text = (
        f"Wrote {counted(len(logits), 'logit')} with probabilities to {arguments.out}; {flagged:,} "
        f"reach the threshold for {fitted.recall * 100:g}% recall. Submit the logits: "
        "probabilities can saturate into ties."
    )
    options.show(arguments, remarks.notes, text, {"cases": len(logits), "flagged": flagged})
