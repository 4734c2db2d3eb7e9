"""Warnings about the weak points of RARE25's draws. They are public, so they name no case."""

from collections.abc import Mapping

from rarescore.display import counted, first_few
from rarescore.metrics.kinds import PPV_AT_RECALL, ppv_at_threshold_rule
from rarescore.metrics.metric import Metric
from rarescore.metrics.samples import BinaryCases
from rarescore.scoring.estimates import Figures
from rarescore.tasks.detection.rare25.settings import FEWEST_DRAWN, Rare25Settings


def about_few_positives(drawn: int) -> list[str]:
    """A warning when a draw holds few positives."""
    if drawn >= FEWEST_DRAWN:
        return []
    return [
        f"A draw holds only {counted(drawn, 'positive')} (under {FEWEST_DRAWN}), so single "
        "cases move the score a lot."
    ]


def about_whole_number(drawn: int, settings: Rare25Settings) -> list[str]:
    """A warning when the interpolation starts exactly on a point of the curve."""
    found = round(settings.recall * drawn)
    if settings.ppv_rule == "threshold" or found / drawn != settings.recall:
        return []
    return [
        f"{settings.recall:g} x {counted(drawn, 'positive')} per draw is a whole number, so "
        "the interpolation takes the lowest precision at that recall and understates "
        "the PPV. operating_point has the PPV under the threshold rule."
    ]


def about_idle_ratio(settings: Rare25Settings) -> list[str]:
    """A warning for draws of patients, when `ratio` was changed."""
    if settings.ratio == Rare25Settings.model_fields["ratio"].default:
        return []
    return [
        'With resample = "patient", ratio has no effect on the Score: positive_patients and '
        "negative_patients set the size of a draw."
    ]


def about_bias(
    drawn: int, metric: Metric, cases: BinaryCases, settings: Rare25Settings
) -> list[str]:
    """A warning when the Score's PPV is biased, with the figure that needs no draws."""
    if not _is_biased(drawn, metric):
        return []
    value = ppv_at_threshold_rule(metric.arguments["recall"], settings.ratio).on_cases(cases)
    return [
        f"With {counted(drawn, 'positive')} in a draw, the PPV is biased upward, not just noisy. "
        f"ppv_at_recall, which weights the full set to {settings.ratio:g}:1 and needs no draws, "
        f"is {value:.{min(settings.decimals or 4, 4)}f}."
    ]


def about_biased_cohorts(cohorts: Mapping[str, Figures], metric: Metric) -> list[str]:
    """A warning on the cohorts whose PPV is biased. Their names are public."""
    small = [
        name
        for name, figures in cohorts.items()
        if figures.estimates
        and figures.method == "draws"
        and _is_biased(figures.positives_drawn, metric)
    ]
    if not small:
        return []
    return [
        f"A draw holds so few positives that the PPV is biased upward in "
        f"{counted(len(small), 'cohort')}: {first_few(small)}."
    ]


def _is_biased(drawn: int, metric: Metric) -> bool:
    """Whether even the lowest of a draw's positives is expected above the recall's threshold."""
    return metric.kind is PPV_AT_RECALL and drawn / (drawn + 1) < metric.arguments["recall"]
