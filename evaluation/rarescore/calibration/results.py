"""What each use of `rarescore calibrate` found, as text and as a JSON document."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from rarescore.arrays import Bools, Floats
from rarescore.calibration.fitting import Calibration, FoldFit
from rarescore.calibration.regression import PARTS, brier, log_loss
from rarescore.display import aligned, counted, percent, printable, threshold_text, wrapped
from rarescore.files.output import Document
from rarescore.inputs.scales import Scale
from rarescore.metrics.decisions import Confusion, confusion_at
from rarescore.metrics.metric import BinaryCases


@dataclass(frozen=True)
class FitResult:
    """A new fit, with the cases that it was made on."""

    calibration: Calibration
    positive: Bools
    scores: Floats
    logits: Floats
    """The scores after recalibration."""
    warnings: Sequence[str]
    out: Path

    def to_dict(self) -> Document:
        """The content of the saved file."""
        return self.calibration.model_dump()

    def __str__(self) -> str:
        fit = self.calibration
        scale = "logits" if fit.input_scale == "logit" else "probabilities"
        counts = confusion_at(BinaryCases.of(self.positive, self.logits), fit.threshold_logit)
        lines = [
            f"Fitted {fit.method} to {fit.ratio:g}:1 on {counted(len(self.scores), 'case')}, whose "
            f"scores were read as {scale}:",
            f"new logit = {fit.slope:.4g} x logit {'-' if fit.intercept < 0 else '+'} "
            f"{abs(fit.intercept):.4g}. The order, and so every ranking metric, stays.",
            "",
            self._losses_table(),
            "These are on the cases of the fit, so other cases will do a little worse.",
            "",
            f"For {percent(fit.recall)} recall on these cases, the threshold is:",
            _threshold_lines(fit, self.scores, self.logits),
            wrapped(f"It {_outcome(counts)}. On other cases its recall may be lower."),
            *(f"Warning: {warning}" for warning in self.warnings),
            f"Wrote {self.out}",
        ]
        return "\n".join(lines)

    def _losses_table(self) -> str:
        """The Brier score and the log loss at the target prevalence, before and after."""
        ratio, were_logits = self.calibration.ratio, self.calibration.input_scale == "logit"
        stages = {
            "before": expit(self.scores) if were_logits else self.scores,
            "after": expit(self.logits),
            "always the prevalence": np.full(len(self.scores), 1 / (1 + ratio)),
        }
        rows = [["", "Brier score", "log loss"]]
        for stage, probabilities in stages.items():
            losses = (loss(self.positive, probabilities, ratio) for loss in (brier, log_loss))
            rows.append([stage, *(f"{loss:.5f}" for loss in losses)])
        return aligned(rows)


@dataclass(frozen=True)
class FoldsResult:
    """The fits of a recalibration within each fold."""

    column: str
    fits: Mapping[str, FoldFit]
    ratio: float
    input_scale: Scale
    out: Path

    @property
    def cases(self) -> int:
        """How many cases were recalibrated."""
        return sum(fit.cases for fit in self.fits.values())

    def to_dict(self) -> Document:
        """The target, and each fold's fit."""
        return {
            "cases": self.cases,
            "ratio": self.ratio,
            "input_scale": self.input_scale,
            "fits": {fold: asdict(fit) for fold, fit in self.fits.items()},
        }

    def __str__(self) -> str:
        rows = [[self.column, "cases", "slope", "intercept"]]
        for fold, fit in self.fits.items():
            rows.append([fold, f"{fit.cases:,}", f"{fit.slope:.4g}", f"{fit.intercept:.4g}"])
        lines = [
            f"Recalibrated to {self.ratio:g}:1 within each {printable(self.column)}: each of its "
            f"{PARTS} parts by a fit on the others.",
            f"For new cases, these fits use all parts. Each score was read as a "
            f"{self.input_scale}.",
            "",
            aligned(rows),
            "",
            f"Wrote {counted(self.cases, 'logit')} with probabilities to {self.out}",
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class AppliedResult:
    """New scores under a saved fit."""

    calibration: Calibration
    scores: Floats
    logits: Floats
    """The scores after recalibration."""
    counts: Confusion | None
    """What the fit's threshold does on the new cases, if their labels are known."""
    out: Path

    @property
    def flagged(self) -> int:
        """How many cases are at or above the fit's threshold."""
        return int(np.count_nonzero(self.logits >= self.calibration.threshold_logit))

    def to_dict(self) -> Document:
        """The number of cases and of alarms. `at_threshold` is as in `score`, or null."""
        at_threshold = None
        if counts := self.counts:
            at_threshold = {
                "true_positives": counts.true_positives,
                "false_positives": counts.false_positives,
                "false_negatives": counts.false_negatives,
                "true_negatives": counts.true_negatives,
                "recall": counts.recall,
                "false_positive_rate": counts.false_positive_rate,
            }
        return {"cases": len(self.logits), "flagged": self.flagged, "at_threshold": at_threshold}

    def __str__(self) -> str:
        if self.counts:
            recall = f"By their labels, it {_outcome(self.counts)}."
        else:
            recall = "Its recall on these cases is unknown. To measure that, give --labels."
        lines = [
            f"Wrote {counted(len(self.logits), 'logit')} with probabilities to {self.out}.",
            "Submit the logits: probabilities can saturate into ties.",
            "",
            "The threshold that was chosen on the cases of the fit is:",
            _threshold_lines(self.calibration, self.scores, self.logits),
            f"It flags {self.flagged:,} of the {counted(len(self.logits), 'new case')}.",
            wrapped(recall),
        ]
        return "\n".join(lines)


def _threshold_lines(fit: Calibration, scores: Floats, logits: Floats) -> str:
    """The threshold as a logit, and on each other scale on which it flags the same cases.

    Large logits all round to a probability of 1, where no threshold can tell them apart.
    """
    alarms_by_logit = logits >= fit.threshold_logit
    lines = [f"  {threshold_text(fit.threshold_logit)} as a new logit"]
    if np.array_equal(expit(logits) >= fit.threshold, alarms_by_logit):
        lines.append(f"  {threshold_text(fit.threshold)} as a new probability")
    if np.array_equal(scores >= fit.threshold_score, alarms_by_logit):
        lines.append(f"  {threshold_text(fit.threshold_score)} as a raw score")
    return "\n".join(lines)


def _outcome(counts: Confusion) -> str:
    """The counts at a threshold, as the predicate of a sentence."""
    positives = counts.true_positives + counts.false_negatives
    return (
        f"finds {counts.true_positives:,} of {counted(positives, 'positive')} (recall "
        f"{counts.recall:.1%}), with {counted(counts.false_positives, 'false positive')} "
        f"({counts.false_positive_rate:.1%} of the negatives)"
    )
