"""The result of scoring a lesion submission, as a document and as text."""

from dataclasses import asdict, dataclass

from rarescore.files.output import Document
from rarescore.scoring.result import Result
from rarescore.tasks.lesions.model import LesionCounts
from rarescore.tasks.lesions.settings import LesionSettings


@dataclass(frozen=True, repr=False, kw_only=True)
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
    groups : tuple of LesionResult
        With `by`, each group under its `name`.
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
    counts: LesionCounts

    def public_details(self) -> Document:
        """The counts."""
        return {"counts": asdict(self.counts)}

    def paragraphs(self) -> list[str]:
        """The counts follow the table of the metrics."""
        headline, metrics, *parts = super().paragraphs()
        return [headline, metrics, str(self.counts), *parts]
