"""What a result publishes and shows for its metrics. RARE25 adds to this in `rare25.official`."""

from collections.abc import Mapping

from rarescore.scoring.estimates import Figures
from rarescore.scoring.matched import FEWEST_CASES, Term
from rarescore.scoring.results import Document, Estimate


class MetricKeys:
    """For metrics that the settings define: each has its name as key, and an interval."""

    with_full_set = False
    """Whether each metric has a further key, for its value on the full set."""
    fewest_in_a_group = FEWEST_CASES
    """The cases of each class that a group of `--by` needs for a value."""
    short_name: str | None = None
    """What stands for the first metric in a leaderboard's narrow columns, if not its name."""

    def label(self, name: str, title: str) -> str:
        """What people see a metric called."""
        return name

    def side_terms(self, ranked: Term) -> list[Term]:
        """What is measured beside the metrics, on the cases of the ranked one."""
        return []

    def further_figures(self, figures: Figures) -> Document:
        """The keys that follow the metrics and the cohorts. They are rounded as those are."""
        return {}

    def protocol(self, figures: Figures) -> Document:
        """The keys that say how these figures were made."""
        return {}

    def about_draws(self, positives_drawn: int) -> list[str]:
        """Warnings on what draws of this size do to these metrics."""
        return []

    def summary(self, estimates: Mapping[str, Estimate]) -> dict[str, float]:
        """The figures that `audit` shows beside a blind submission's Score."""
        return {name: each.value for name, each in estimates.items()}
