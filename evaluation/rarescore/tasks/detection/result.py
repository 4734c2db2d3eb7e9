"""The result of scoring a detection submission, as a document and as text."""

import math
from dataclasses import dataclass

from rarescore.display import aligned, counted, figure, percent, printable, threshold_text, wrapped
from rarescore.files.output import Document
from rarescore.inputs.scales import Scale
from rarescore.metrics.decisions import Confusion, Threshold
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.scoring.estimate import Estimate, breakdown, estimate_cells
from rarescore.scoring.plan import SCORE_KEY
from rarescore.scoring.result import (
    Result,
    by_name,
    cautions_of_parts,
    estimates_in_words,
    reason_lines,
    rounded,
)
from rarescore.tasks.detection.rare25 import operating_point, ppv_by_rule
from rarescore.tasks.detection.settings import DetectionSettings


@dataclass(frozen=True, repr=False, kw_only=True)
class DetectionResult(Result):
    """The leaderboard's figures. Attributes are exact, and `to_dict` rounds to any `decimals`.

    Attributes
    ----------
    score : float
        The number that the leaderboard ranks on.
    estimates : dict of str to Estimate
        Each metric under its key, the Score first. With `score_cohort`, they are that cohort's.
    ppv, auroc, auprc : Estimate
        RARE25's three metrics, unless the settings name others.
    threshold : float
        The ranked metric's operating threshold on the full set. `at_threshold` has its counts.
    positives, negatives : int
        The cases that the ranked metric counts.
    groups : tuple of DetectionResult
        With `by`, each group under its `name`. Its `threshold` is its own, while `group_counts`
        has the counts that ``to_dict()`` gives, at the threshold of all cases.
    warnings, notes : tuple of str
        What could mislead, and what was chosen or passed over in reading.

    Examples
    --------
    >>> import rarescore
    >>> result = rarescore.score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    >>> result.auroc.full, result.threshold, result.at_threshold.false_positives
    (0.75, 0.4, 1)
    """

    settings: DetectionSettings
    at_threshold: Confusion
    operating_threshold: Threshold
    """How the threshold of `at_threshold` came about."""
    threshold_scale: Scale | None = None
    """That of the scores, so that `--threshold-from` can refuse others."""
    group_counts: Confusion | None = None
    """A group's counts at the threshold that was fixed, or else of all cases, or else its own."""

    @property
    def ppv(self) -> Estimate:
        """RARE25's PPV."""
        return self._named(self.settings.ppv_name)

    @property
    def auroc(self) -> Estimate:
        """The metric called AUROC."""
        return self._named("AUROC")

    @property
    def auprc(self) -> Estimate:
        """The metric called AUPRC."""
        return self._named("AUPRC")

    @property
    def threshold(self) -> float:
        """The ranked metric's operating threshold on the full set."""
        return self.at_threshold.threshold

    @property
    def positives(self) -> int:
        """The positive cases that the ranked metric counts."""
        return self.at_threshold.positives

    @property
    def negatives(self) -> int:
        """The negative cases that the ranked metric counts."""
        return self.at_threshold.negatives

    def _named(self, name: str) -> Estimate:
        if name not in self.overall:
            raise AttributeError(
                self.reason or f"No metric is called {name}. See `estimates` for those there are."
            )
        return self.overall[name]

    def __repr__(self) -> str:
        if self.name:
            return super().__repr__()
        others = "".join(f"{n.lower()}={e.value:.4f}, " for n, e in [*self.estimates.items()][1:])
        return f"DetectionResult(score={self.score:.4f}, {others}warnings={len(self.warnings)})"

    def local_details(self) -> Document:
        """The threshold with its counts, and the PPV under the other rule."""
        document: Document = {}
        if by_rule := ppv_by_rule(self, self.settings):
            document["ppv_by_rule"] = rounded(by_rule, self.settings.decimals)
        if self.settings.has_one_threshold:
            document |= _threshold_keys(self.at_threshold)
            if self.operating_threshold.is_decision:  # its 1 is no threshold for other scores
                document["at_threshold"]["of_decisions"] = True
            else:
                document["threshold_scale"] = self.threshold_scale
        return document

    def as_group(self) -> Document:
        """A group also has its size, and its counts at a threshold."""
        document = super().as_group()
        opening = {key: document[key] for key in ("name", "values") if key in document}
        sizes = {"positives": self.positives, "negatives": self.negatives}
        counts = _threshold_keys(self.group_counts) if self.settings.has_one_threshold else {}
        reason = {"reason": document.pop("reason")}
        return opening | sizes | document | counts | reason

    def size_cells(self) -> dict[str, str]:
        """With targets there are none, since the counts would be the first target's alone."""
        if not self.settings.has_one_threshold:
            return {}
        return {"positives": f"{self.positives:,}", "negatives": f"{self.negatives:,}"}

    def paragraphs(self) -> list[str]:
        """The Score and what it is, the metrics, any targets and cohorts, and the threshold."""
        at_ratio = self._at_the_ratio()
        has_threshold = self.settings.has_one_threshold
        return [
            f"{self.headline()}\n{wrapped(self._what_the_score_is())}",
            self.metrics_text(),
            breakdown("target", self.of_score.targets),
            self.cohorts_text(),
            wrapped(self._which_cases()),
            wrapped(self._under_both_rules()),
            wrapped(at_ratio),
            wrapped(self._full_set(after_other_ppv=bool(at_ratio))) if has_threshold else "",
            self._confusion_table(),
            self.groups_text(),
        ]

    def _at_the_ratio(self) -> str:
        """The estimates of `operating_point`, where they differ from the full set's figures."""
        point, settings = operating_point(self), self.settings
        if point is None or self.resampling.method == "full-set":
            return ""
        alarms = f"{point.false_alarms_per_detection:.1f} false alarms per detection"
        if self.resampling.method == "weighted":
            return f"At {settings.ratio:g}:1, there are {alarms}."
        return (
            f"Medians over the samples, each at its own threshold for {percent(settings.recall)} "
            f"recall: PPV {point.ppv:.4f} (threshold rule), false positive rate "
            f"{point.false_positive_rate:.1%}, {alarms}."
        )

    def _what_the_score_is(self) -> str:
        settings, title = self.settings, self.ranked.title
        resampling = self.of_score.resampling
        metric = resampling.as_measured(settings.plan.metrics[0])
        if metric.kind is PPV_AT_RECALL and not settings.plan.score.is_sum:
            title += f" ({metric.arguments['rule']} rule)"
        text = resampling.explain(title, settings.plan.metrics, self.of_score.positives_drawn)
        if any(len(each.targets) > 1 for each in settings.plan.metrics):
            weighted = any(each.target_weights for each in settings.plan.metrics)
            text += f" Metrics are {'weighted ' * weighted}means over their targets."
        at_prevalence = [each for each in settings.plan.metrics if each.prevalence]
        for prevalence in dict.fromkeys(each.prevalence or 0 for each in at_prevalence):
            names = [each.name for each in at_prevalence if each.prevalence == prevalence]
            text += (
                f" {' and '.join(names)} {'are' if names[1:] else 'is'} given for a "
                f"prevalence of {percent(prevalence)}, not for this set's own."
            )
        return text

    def _under_both_rules(self) -> str:
        if not (by_rule := ppv_by_rule(self, self.settings)):
            return ""
        how = "pays for tied scores" if self.settings.recall < 1 else "takes the prevalence"
        return (
            f"The PPV is {figure(by_rule['interpolated'])} under the interpolated rule, and "
            f"{figure(by_rule['official'])} under RARE25's official one, which {how}."
        )

    def _which_cases(self) -> str:
        if (cohort := self.settings.score_cohort) is None:
            return ""
        return (
            f"The Score, the first table and any targets count the cohort {printable(cohort)} "
            "alone. The row (all) and every figure below it count all cases."
        )

    def _confusion_table(self) -> str:
        if not (self.operating_threshold.is_fixed and self.settings.has_one_threshold):
            return ""
        at = self.at_threshold
        return aligned(
            [
                ["", "alarm", "no alarm"],
                ["positive", f"{at.true_positives:,}", f"{at.false_negatives:,}"],
                ["negative", f"{at.false_positives:,}", f"{at.true_negatives:,}"],
            ]
        )

    def _full_set(self, after_other_ppv: bool) -> str:
        """The threshold stands beside the full set's rates alone, since each sample has another."""
        at, prevalence = self.at_threshold, self.positives / (self.positives + self.negatives)
        text = (
            f"The full set has {counted(self.positives, 'positive')} and "
            f"{counted(self.negatives, 'negative')} (prevalence {prevalence:.1%})"
        )
        text += "; its PPV is not the Score." if after_other_ppv else "."
        if math.isfinite(at.threshold):
            finder = f"the threshold {threshold_text(at.threshold)} finds"
            if self.operating_threshold.is_decision:
                finder = "the submission's own decisions find"
            text += (
                f" There, {finder} {at.true_positives:,} of "
                f"the positives ({at.recall:.1%}), with "
                f"{counted(at.false_positives, 'false positive')} "
                f"({at.false_positive_rate:.1%} of the negatives)."
            )
        return text

    def groups_text(self) -> str:
        """The table of `--by`, with its footnote, and why a group lacks a value."""
        if self.grouped_by is None:
            return ""
        groups = by_name(self.groups)
        cells = {name: self._group_cells(group) for name, group in groups.items()}
        header = [self.grouped_by, *next(iter(cells.values()))]
        lines = [aligned([header, *([name, *own.values()] for name, own in cells.items())])]
        if self.resampling.method != "full-set" and any(group.has_score for group in self.groups):
            lines.append(wrapped(f"Each metric is {estimates_in_words(groups)}."))
        if "recall*" in header:
            whose = "the same" if self.operating_threshold.is_fixed else "the full set's"
            lines.append(f"* At {whose} threshold.")
        lines += reason_lines(groups)
        lines += [f"Warning: {each}" for each in cautions_of_parts("group", groups, self)]
        return "\n".join(lines)

    def _group_cells(self, group: "DetectionResult") -> dict[str, str]:
        """One row of that table, under the columns' headings."""
        settings, (ranked, *others) = self.settings, self.overall
        cells = group.size_cells()
        if settings.has_one_threshold and self.resampling.method == "draws":
            is_drawn = group.has_score and group.method == "draws"
            cells["drawn"] = f"{group.positives_drawn:,}" if is_drawn else "-"
        cells[SCORE_KEY], cells["95% interval"] = estimate_cells(group.overall.get(ranked))
        cells |= {name: estimate_cells(group.overall.get(name))[0] for name in others}
        rates_are_metrics = settings.threshold is not None and settings.metrics is None
        if settings.has_one_threshold and not (
            rates_are_metrics and all(each.has_score for each in self.groups)
        ):
            cells["recall*"], cells["FPR*"] = map(figure, rates_at(group.group_counts))
        return cells


def rates_at(counts: Confusion | None) -> tuple[float | None, float | None]:
    """The recall and the false positive rate. Each is `None` in a group that lacks its class."""
    return (
        counts.recall if counts and counts.positives else None,
        counts.false_positive_rate if counts and counts.negatives else None,
    )


def _threshold_keys(at: Confusion | None) -> Document:
    """`threshold` and `at_threshold`."""
    if at is None:
        return {"threshold": None, "at_threshold": None}
    recall, false_positive_rate = rates_at(at)
    return {
        "threshold": at.threshold if math.isfinite(at.threshold) else None,
        "at_threshold": {
            "true_positives": at.true_positives,
            "false_positives": at.false_positives,
            "false_negatives": at.false_negatives,
            "true_negatives": at.true_negatives,
            "recall": recall,
            "false_positive_rate": false_positive_rate,
        },
    }
