"""The result of scoring a lesion submission, as a document and as text."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field

from rarescore.display import first_few, wrapped
from rarescore.files.output import Document
from rarescore.scoring.estimate import breakdown
from rarescore.scoring.plan import key_of
from rarescore.scoring.result import Result
from rarescore.tasks.lesions.matching import Matches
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
    targets : dict
        Where the lesions have classes, each class's own `estimates` under its name.
    counts : object
        It has `lesions`, `true_positives`, `false_positives` and `missed`. With a `threshold`,
        they are those at it. `class_counts` has them under the name of each class.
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
    class_counts: Mapping[str, LesionCounts] = field(default_factory=dict)
    """Those of each class with a lesion or a mark, in the first scheme."""

    def metric_keys(self) -> Document:
        """The metrics, and where the lesions have classes, each one's under `targets`."""
        targets = {key_of(name): self.keys_for([*own], own) for name, own in self.targets.items()}
        return super().metric_keys() | ({"targets": targets} if targets else {})

    def public_details(self) -> Document:
        """The counts."""
        return {"counts": asdict(self.counts)}

    def local_details(self) -> Document:
        """Each class's counts."""
        by_class = {name: asdict(counts) for name, counts in self.class_counts.items()}
        return {"class_counts": by_class} if by_class else {}

    def paragraphs(self) -> list[str]:
        """The classes and the counts follow the table of the metrics."""
        headline, metrics, *parts = super().paragraphs()
        counts = str(self.counts)
        if self.settings.threshold is not None:
            counts = f"At a threshold of {self.settings.threshold:g}: {counts}"
        return [headline, metrics, self._classes_text(), counts, *parts]

    def _classes_text(self) -> str:
        if not self.targets:
            return ""
        text = "Each of these metrics is the mean over the classes that have a lesion."
        if left_out := [name for name, counts in self.class_counts.items() if not counts.lesions]:
            text += f" These have marks but no lesion, and are left out: {first_few(left_out)}."
        return f"{breakdown('class', self.targets)}\n{wrapped(text)}"


def lesion_result(result: Result, matches: Matches) -> LesionResult:
    """The figures with the counts, which are at the settings' threshold if they have one."""
    assert isinstance(result.settings, LesionSettings)
    rows, threshold = result.subset.rows, result.settings.threshold
    names = matches.truth.schemes[0].names if matches.truth.schemes else ()
    by_class = {name: matches.counts(rows, n, threshold) for n, name in enumerate(names)}
    return result.with_details(
        LesionResult,
        counts=matches.counts(rows, threshold=threshold),
        class_counts={name: own for name, own in by_class.items() if any(astuple(own))},
    )
