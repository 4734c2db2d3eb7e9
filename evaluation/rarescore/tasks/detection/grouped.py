"""The result where a case comes in several groups: each group's figures, and their mean."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from rarescore.arrays import Floats
from rarescore.display import aligned, counted, figure, first_few, printable, wrapped
from rarescore.errors import LabelsError
from rarescore.scoring.results import Document, Estimate, Result, closing_lines, rounded
from rarescore.scoring.text import estimate_cells, estimates_in_words, reason_lines
from rarescore.tasks.detection.documents import group_document
from rarescore.tasks.detection.outcome import Group, figures_of_groups
from rarescore.tasks.detection.settings import DetectionSettings


@dataclass(frozen=True, repr=False)
class GroupedResult(Result):
    """Groups that share cases, such as the readers of a study. They are never pooled.

    Attributes
    ----------
    groups : tuple
        Each group's `name`, `positives`, `negatives`, and `result`, a `DetectionResult`. A group
        with too few cases has a `reason` in place of the result.
    score : float
        The plain mean of the groups' Scores.
    estimates : dict of str to Estimate
        Each metric's plain mean over the groups. A mean has no interval.

    Examples
    --------
    >>> import rarescore
    >>> labels, ids, readers = [0, 0, 1, 1] * 2, list("abcd") * 2, ["Ann"] * 4 + ["Bo"] * 4
    >>> result = rarescore.score(labels, [1, 2, 3, 4, 1, 3, 2, 4], ids, by=readers)
    >>> [group.result.auroc.full for group in result.groups], result.estimates["AUROC"].full
    ([1.0, 0.75], 0.875)
    """

    groups: tuple[Group, ...]
    grouped_by: str
    estimates: Mapping[str, Estimate]
    settings: DetectionSettings
    signature: str
    warnings: tuple[str, ...]
    draws: Mapping[str, Floats] = field(default_factory=dict, compare=False)

    @property
    def estimator(self) -> str:
        """How the estimates' values come about, in a few words."""
        return "mean of groups"

    def to_metrics(self) -> Document:
        """The means alone, with the signature and the warnings."""
        means = {"Score": self.score}
        for name, estimate in self.estimates.items():
            means[name] = estimate.value
            if self.settings.published.with_full_set:
                means[f"{name} Full Dataset"] = estimate.full
        return {
            "mean_of_groups": rounded(means, self.settings.decimals),
            "signature": self.signature,
            "warnings": list(self.warnings),
        }

    def to_dict(self) -> Document:
        """The document of `score --json`. Each group has its own threshold."""
        groups = [group_document(g, self.settings, own_threshold=True) for g in self.groups]
        return {"groups": groups, **self.to_metrics()}

    def __repr__(self) -> str:
        return f"GroupedResult(score={self.score:.4f}, groups={len(self.groups)})"

    def __str__(self) -> str:
        how = estimates_in_words(figures_of_groups(self.groups))
        opening = wrapped(
            f"Mean Score {figure(self.score)} over {counted(len(self.groups), 'group')}. The "
            "groups share cases, so they are not pooled, and their mean has no interval. The Score "
            f"is the {self.ranked.title}, and each group's figures are its own: {how}."
        )
        closing = closing_lines([*self._warnings_of_groups(), *self.warnings], self.signature)
        return "\n\n".join([opening, self.groups_text(), closing])

    def groups_text(self) -> str:
        """A row for each group and one for the mean, and why a group lacks a value."""
        ranked, *others = self.estimates

        def metric_cells(estimates: Mapping[str, Estimate]) -> list[str]:
            values = [estimate_cells(estimates.get(name))[0] for name in others]
            return [*estimate_cells(estimates.get(ranked)), *values]

        # With targets, the counts would be the first target's alone.
        counts = ["positives", "negatives"] if self.settings.has_one_threshold else []
        rows = [[self.grouped_by, *counts, "Score", "95% interval", *others]]
        for group in self.groups:
            sizes = [f"{group.positives:,}", f"{group.negatives:,}"] if counts else []
            rows.append([group.title, *sizes, *metric_cells(group.estimates)])
        rows.append(["(mean)", *[""] * len(counts), *metric_cells(self.estimates)])
        reasons = reason_lines((group.title, group.reason) for group in self.groups)
        return "\n".join([aligned(rows), *reasons])

    def _warnings_of_groups(self) -> list[str]:
        """Each warning of the groups' own results once, after the names of those that have it."""
        groups_with: dict[str, list[str]] = defaultdict(list)
        for group in self.groups:
            for warning in group.result.warnings if group.result else ():
                groups_with[warning].append(group.name)
        return [f"{first_few(names)}: {warning}" for warning, names in groups_with.items()]


def mean_of_groups(
    groups: Sequence[Group], grouped_by: str, settings: DetectionSettings, warnings: Sequence[str]
) -> GroupedResult:
    """The groups with each metric's plain mean, over the groups that have a value for it."""
    results = [group.result for group in groups if group.result]
    if not results:
        raise LabelsError(
            f"No group can be scored. In {first_few([groups[0].name])}: {groups[0].reason} Group "
            "by fewer columns, or by others."
        )
    estimates_of = {
        name: [group.estimates[name] for group in groups if name in group.estimates]
        for result in results
        for name in result.estimates
    }
    warnings = list(warnings)
    if lacking := [group.name for group in groups if group.reason]:
        warnings.append(f"A mean leaves out {first_few(lacking)} where that group has no value.")
    if settings.score_cohort is not None:
        warnings.append("Each group is scored on all its cases, whatever score_cohort says.")
    return GroupedResult(
        groups=tuple(groups),
        grouped_by=grouped_by,
        estimates={name: _mean(estimates) for name, estimates in estimates_of.items()},
        settings=settings,
        signature=f"{results[0].signature}|mean_by:{printable(grouped_by)}",
        warnings=tuple(warnings),
    )


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    return replace(
        estimates[0],
        value=fmean(each.value for each in estimates),
        median=fmean(each.median for each in estimates),
        full=fmean(each.full for each in estimates),
        lower=None,
        upper=None,
        chance=None,
    )
