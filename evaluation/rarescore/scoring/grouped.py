"""The result where a case comes in several groups: each group's figures, and their mean."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, cast

from rarescore.display import aligned, counted, figure, first_few, printable, quoted, wrapped
from rarescore.files.output import Document
from rarescore.inputs.cases import GroundTruth
from rarescore.messages import LabelsError, Message, Messages
from rarescore.scoring.estimate import Estimate, estimate_cells
from rarescore.scoring.plan import SCORE_KEY
from rarescore.scoring.result import Result, by_name, estimates_in_words, reason_lines, rounded


@dataclass(frozen=True, repr=False, kw_only=True)
class GroupedResult(Result):
    """Groups that share cases, such as the readers of a study. They are never pooled.

    Attributes
    ----------
    groups : tuple
        A `DetectionResult` for each group, with its `name`, `positives` and `negatives`. Its
        `result` is the group itself, or `None` with a `reason` where it has too few cases.
    score : float
        The plain mean of the groups' Scores.
    estimates : dict of str to Estimate
        Each metric's plain mean over the groups. A mean has no interval.
    notes : tuple of str
        What was chosen or passed over in reading.

    Examples
    --------
    >>> import rarescore
    >>> labels, ids, readers = [0, 0, 1, 1] * 2, list("abcd") * 2, ["Ann"] * 4 + ["Bo"] * 4
    >>> result = rarescore.score(labels, [1, 2, 3, 4, 1, 3, 2, 4], ids, by=readers)
    >>> [group.result.auroc.full for group in result.groups], result.estimates["AUROC"].full
    ([1.0, 0.75], 0.875)
    """

    def to_metrics(self) -> Document:
        """The means alone, with the signature and the warnings."""
        means = {SCORE_KEY: self.score}
        for name, estimate in self.estimates.items():
            means[name] = estimate.value
            if self.settings.plan.with_full_set:
                means[f"{name} Full Dataset"] = estimate.full
        return {
            "mean_of_groups": rounded(means, self.settings.decimals),
            "signature": self.signature,
            "warnings": list(self.warnings),
        }

    def to_dict(self) -> Document:
        """The document of `score --json`."""
        return {"groups": [group.as_group() for group in self.groups], **self.to_metrics()}

    def __repr__(self) -> str:
        return f"GroupedResult(score={self.score:.4f}, groups={len(self.groups)})"

    def to_text(self) -> str:
        """Each warning of the groups stands once, after the names of those that have it."""
        groups_with: dict[str, list[str]] = defaultdict(list)
        for group in self.groups:
            for warning in group.warnings:
                groups_with[warning].append(group.name)
        of_groups = [
            Message("warning", text, source=first_few(names)) for text, names in groups_with.items()
        ]
        return Result.to_text(replace(self, messages=(*of_groups, *self.messages)))

    def paragraphs(self) -> list[str]:
        """What the mean is, and the table of the groups."""
        opening = (
            f"Mean Score {figure(self.score)} over {counted(len(self.groups), 'group')}. The "
            "groups share cases, so they are not pooled, and their mean has no interval. The Score "
            f"is the {self.ranked.title}, and each group's figures are its own: "
            f"{estimates_in_words(by_name(self.groups))}."
        )
        return [wrapped(opening), self.groups_text()]

    def groups_text(self) -> str:
        """A row for each group and one for the mean, and why a group lacks a value."""
        ranked, *others = self.estimates

        def metric_cells(estimates: Mapping[str, Estimate]) -> list[str]:
            values = [estimate_cells(estimates.get(name))[0] for name in others]
            return [*estimate_cells(estimates.get(ranked)), *values]

        sizes = list(self.groups[0].size_cells())
        rows = [[self.grouped_by or "", *sizes, SCORE_KEY, "95% interval", *others]]
        rows += [[g.name, *g.size_cells().values(), *metric_cells(g.overall)] for g in self.groups]
        rows.append(["(mean)", *[""] * len(sizes), *metric_cells(self.overall)])
        return "\n".join([aligned(rows), *reason_lines(by_name(self.groups))])


def mean_of_groups(groups: Sequence[Result], truth: GroundTruth) -> GroupedResult:
    """The groups with each metric's plain mean, over the groups that have a value for it."""
    scored = [group for group in groups if group.has_score]
    if not scored:
        raise LabelsError(
            f"No group can be scored. In {quoted(groups[0].name)}: {groups[0].reason} Group by "
            "fewer columns, or by others."
        )
    messages = Messages()
    _warn_of_unlike_groups(groups, truth.cases.names, messages)
    if lacking := [group.name for group in groups if group.reason]:
        messages.warn(f"A mean leaves out {first_few(lacking)} where that group has no value.")
    if scored[0].settings.score_cohort is not None:
        messages.warn("Each group is scored on all its cases, whatever score_cohort says.")
    names = dict.fromkeys(name for group in scored for name in group.overall)
    grouped_by = ", ".join(groups[0].values)
    return GroupedResult(
        settings=scored[0].settings,
        subset=truth.whole,
        resampling=scored[0].resampling,
        overall={n: _mean([g.overall[n] for g in groups if n in g.overall]) for n in names},
        grouped_by=grouped_by,
        groups=cast(Any, tuple(groups)),
        signature=f"{scored[0].signature}|mean_by:{printable(grouped_by)}",
        messages=tuple(messages.said),
    )


def _warn_of_unlike_groups(
    groups: Sequence[Result], ids: Sequence[str], messages: Messages
) -> None:
    """Warn when some groups lack cases that others have, since those may be the hard ones."""
    ids = list(ids)
    cases = len({ids[row] for group in groups for row in group.subset.rows.tolist()})
    smallest = min((group.subset for group in groups), key=lambda subset: len(subset.rows))
    if len(smallest.rows) < cases:
        messages.warn(
            f"The groups do not all hold the same cases: {quoted(smallest.name)} has "
            f"{len(smallest.rows):,} of {cases:,}. That is usual for random splits, but readers or "
            "models that skipped cases cannot be compared by these figures."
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
