"""The detection task's part of the report."""

from rarescore.cases.model import Submission
from rarescore.display import counted
from rarescore.report.base import Reporter
from rarescore.report.methods import comparison
from rarescore.report.parts import Section
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.report import cases
from rarescore.tasks.detection.report.operating import operating_sections
from rarescore.tasks.detection.report.reliability import calibration
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.version import __version__


class DetectionReporter(Reporter[DetectionSettings, Truth, Submission, DetectionResult]):
    """Curves, false alarms, groups, single positives and calibration."""

    def sections(self) -> list[Section]:
        """The task's own sections."""
        teams, truth, models = self.teams, self.truth, [each.scores for each in self.submissions]
        return [
            *operating_sections(teams, truth.positive, models, self.settings),
            cases.by_group(teams, truth, models, self.results),
            cases.who_found_what(teams, truth, models, self.results),
            calibration(teams, truth.positive, models, self.settings.ratio),
        ]

    def methods(self) -> str:
        """The protocol, from the settings."""
        settings, result, ranking = self.settings, self.results[0], self.ranking
        if settings.resample == "patient":
            draw = (
                f"took {settings.positive_patients:,} positive and {settings.negative_patients:,} "
                "negative patients with replacement, with all their images"
            )
        else:
            draw = (
                f"kept every negative and took {counted(result.positives_drawn, 'positive')} with "
                f"replacement, for about {settings.ratio:g} negatives per positive"
            )
        if settings.ppv_rule == "interpolated":
            rule = "interpolated linearly on the precision-recall curve"
        else:
            rule = "at the highest threshold that reached that recall"
        stratified = (
            " in two strata (those with any positive image, and the rest)"
            if ranking.unit == "patient"
            else " within each class"
        )
        return (
            f"Submissions were scored with rarescore {__version__} on "
            f"{counted(result.positives, 'positive')} and {counted(result.negatives, 'negative')}. "
            f"Each of {counted(settings.iterations, 'bootstrap draw')} (seed {settings.seed}) "
            f"{draw}. "
            "The ranked metric was the median positive predictive value (PPV) at "
            f"{settings.recall * 100:g}% recall, {rule}. "
            "AUROC and AUPRC (average precision) came from the same draws. Intervals are the "
            "2.5th and 97.5th percentiles; they describe such a cohort, not the uncertainty of a "
            "model's performance."
        ) + comparison(
            ranking,
            f"Differences were tested on {counted(settings.iterations, 'further draw')}, which "
            f"resampled {ranking.unit}s at full size{stratified}, weighted the "
            f"classes to {settings.ratio:g}:1 and took the PPV under the threshold rule.",
            "log odds of the PPV",
        )


REPORTER = DetectionReporter
