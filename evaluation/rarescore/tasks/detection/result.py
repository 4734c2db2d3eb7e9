"""The result of scoring a detection submission, as Python users get it."""

from dataclasses import dataclass

from rarescore.scoring.results import Document, Estimate
from rarescore.tasks.detection import documents
from rarescore.tasks.detection.outcome import Outcome


@dataclass(frozen=True, repr=False)
class DetectionResult(Outcome):
    """The leaderboard's figures. Attributes are exact; the documents round to `decimals`.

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

    Examples
    --------
    >>> import rarescore
    >>> result = rarescore.score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    >>> result.auroc.full, result.threshold, result.at_threshold.false_positives
    (0.75, 0.4, 1)
    """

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
    def chance(self) -> float:
        """The Score of random scores. For RARE25's PPV, it is the prevalence at the ratio."""
        return self.ranked.chance or 0.0

    def _named(self, name: str) -> Estimate:
        if name not in self.overall.estimates:
            raise AttributeError(
                f"No metric is called {name}. See `estimates` for those there are."
            )
        return self.overall.estimates[name]

    def to_metrics(self) -> Document:
        """The public metrics.json."""
        return documents.public_document(self)

    def to_dict(self) -> Document:
        """The document of `score --json`: metrics.json, the threshold and any groups."""
        return documents.local_document(self)

    def __repr__(self) -> str:
        others = "".join(f"{n.lower()}={e.value:.4f}, " for n, e in [*self.estimates.items()][1:])
        return f"DetectionResult(score={self.score:.4f}, {others}warnings={len(self.warnings)})"

    def __str__(self) -> str:
        from rarescore.tasks.detection.text import result_text

        return result_text(self)

    def groups_text(self) -> str:
        """The table of `--by`."""
        from rarescore.tasks.detection.text import groups_text

        return groups_text(self)
