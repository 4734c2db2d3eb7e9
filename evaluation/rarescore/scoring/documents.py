"""The engine's figures as keys of metrics.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rarescore.scoring.estimates import Figures
from rarescore.scoring.results import Document, Estimate, key_of

_ANY_ESTIMATE = Estimate(value=0, median=0, lower=0, upper=0, full=0, title="")
"""It lends its keys to a metric without a value."""


@dataclass(frozen=True)
class Keys:
    """Which keys a challenge publishes. A metric without a value keeps its keys, as nulls."""

    metrics: Sequence[str]
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Under each target's name, the metrics that have a value for that target."""
    with_full_set: bool = False
    """Whether each metric has a fourth key, for its value on the full set. Each cohort then says
    which `estimate` its first key has."""

    def document(self, figures: Figures) -> Document:
        """Each metric with its interval, and the same for each target."""
        document = self._entries(figures.estimates, self.metrics)
        if self.targets:
            document["targets"] = {
                key_of(target): self._entries(figures.targets.get(target, {}), metrics)
                for target, metrics in self.targets.items()
            }
        return document

    def cohorts_document(self, cohorts: Mapping[str, Figures]) -> Document:
        """The key `cohorts`, where there are any."""
        documents = {}
        for name, figures in cohorts.items():
            how = {"estimate": figures.method} if self.with_full_set else {}
            documents[key_of(name)] = {**self.document(figures), **how, "reason": figures.reason}
        return {"cohorts": documents} if documents else {}

    def _entries(self, estimates: Mapping[str, Estimate], names: Sequence[str]) -> Document:
        entries: Document = {}
        for name in names:
            own = estimates.get(name, _ANY_ESTIMATE).entries(name)
            entries |= own if name in estimates else dict.fromkeys(own)
            if not self.with_full_set:
                del entries[f"{name} Full Dataset"]
        return entries
