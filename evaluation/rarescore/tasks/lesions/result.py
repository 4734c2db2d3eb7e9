"""The result of scoring a lesion submission, as a document and as text."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from rarescore.arrays import Floats
from rarescore.display import counted
from rarescore.scoring import text
from rarescore.scoring.documents import Keys
from rarescore.scoring.estimates import Figures
from rarescore.scoring.results import Document, Estimate, Result, closing_lines, rounded
from rarescore.scoring.weighted_score import SCORE
from rarescore.tasks.lesions.settings import LesionSettings


@dataclass(frozen=True)
class Counts:
    """What the matching gave, over all marks whatever their scores."""

    lesions: int
    true_positives: int
    false_positives: int
    missed: int

    def __str__(self) -> str:
        return (
            f"The marks find {self.true_positives:,} of {counted(self.lesions, 'lesion')} and miss "
            f"{self.missed:,}, with {counted(self.false_positives, 'false positive')}."
        )


@dataclass(frozen=True)
class Group:
    """The cases that share a value of the column of `--by`."""

    figures: Figures
    counts: Counts


@dataclass(frozen=True, repr=False)
class LesionResult(Result):
    """The leaderboard's figures for a submission of marks.

    Attributes
    ----------
    score : float
        The number that the leaderboard ranks on.
    estimates : dict of str to Estimate
        Each metric under its key, the Score first.
    counts : object
        It has `lesions`, `true_positives`, `false_positives` and `missed`.
    notes : tuple of str
        What was chosen or passed over in reading, as ``rarescore score`` prints it.

    Examples
    --------
    >>> import rarescore
    >>> lesions = {"id": ["a", "b"], "x": [10, 40], "y": [10, 40], "diameter": [8, 8]}
    >>> marks = {"id": ["a"], "x": [11], "y": [12], "score": [0.9]}
    >>> rarescore.score_lesions(lesions, marks).counts.missed
    1
    """

    settings: LesionSettings
    signature: str
    warnings: tuple[str, ...]
    estimates: Mapping[str, Estimate]
    draws: Mapping[str, Floats] = field(compare=False)
    counts: Counts
    overall: Figures
    cohorts: Mapping[str, Figures]
    grouped_by: str | None = None
    groups: Mapping[str, Group] = field(default_factory=dict)
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def _keys(self) -> Keys:
        names = [metric.name for metric in self.settings.reported]
        return Keys([SCORE, *names] if self.settings.weighted_score.is_sum else names)

    def to_metrics(self) -> Document:
        """The public metrics.json."""
        keys = self._keys
        figures = keys.document(self.overall)
        if SCORE in keys.metrics:  # with `score_cohort`, the Score's keys are that cohort's
            figures |= Keys([SCORE]).document(Figures({SCORE: self.ranked}))
        document = {
            SCORE: self.score,
            **figures,
            "counts": asdict(self.counts),
            **keys.cohorts_document(self.cohorts),
            "signature": self.signature,
            "warnings": list(self.warnings),
        }
        return dict(rounded(document, self.settings.decimals))

    def to_dict(self) -> Document:
        """The document of `score --json`: metrics.json, and the groups of `--by`."""
        keys = self._keys
        groups = []
        for name, group in self.groups.items():
            score = group.figures.estimates.get(keys.metrics[0])
            figures = {
                SCORE: None if score is None else score.value,
                **keys.document(group.figures),
            }
            about = {"counts": asdict(group.counts), "reason": group.figures.reason}
            groups.append({"name": name, **figures, **about})
        extra = {"groups": rounded(groups, self.settings.decimals)} if groups else {}
        return self.to_metrics() | extra

    def groups_text(self) -> str:
        """The table of `--by`, where there is one."""
        if self.grouped_by is None:
            return ""
        figures = {name: group.figures for name, group in self.groups.items()}
        return text.breakdown_with_reasons(self.grouped_by, figures)

    def __repr__(self) -> str:
        return f"LesionResult(score={self.score:.4f}, warnings={len(self.warnings)})"

    def __str__(self) -> str:
        parts = [
            text.headline(self),
            text.metrics_table(self.estimates),
            str(self.counts),
            text.cohorts_table(self.cohorts, self.overall),
            self.groups_text(),
            closing_lines(self.warnings, self.signature),
        ]
        return "\n\n".join(filter(None, parts))
