"""Warnings about the weak points of RARE25's estimates. They are public, and name no case."""

from collections.abc import Mapping

from rarescore.display import counted, first_few
from rarescore.metrics.kinds import PPV_AT_RECALL, ppv_at_threshold_rule
from rarescore.metrics.metric import Metric
from rarescore.metrics.samples import BinaryCases
from rarescore.metrics.thresholds import Confusion
from rarescore.scoring.estimates import Figures
from rarescore.tasks.detection.rare25.settings import FEWEST_DRAWN, Rare25Settings

_FEWEST_FALSE_POSITIVES = 5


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
    if settings.ppv_rule == "threshold" or found / drawn != settings.recall or found == drawn:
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


def about_biased_parts(noun: str, parts: Mapping[str, Figures], metric: Metric) -> list[str]:
    """A warning that names the cohorts or groups whose PPV is biased."""
    small = [
        name
        for name, figures in parts.items()
        if figures.estimates
        and figures.method == "draws"
        and _is_biased(figures.positives_drawn, metric)
    ]
    if not small:
        return []
    return [
        f"A draw holds so few positives that the PPV is biased upward in "
        f"{counted(len(small), noun)}: {first_few(small)}."
    ]


def about_few_negatives(at_recall: Confusion, ratio: float) -> list[str]:
    """A warning when a weighted PPV rests on a handful of negatives."""
    if at_recall.negatives >= ratio and at_recall.false_positives >= _FEWEST_FALSE_POSITIVES:
        return []
    return [
        f"A few negatives stand for many at {ratio:g}:1, so the PPV and the AUPRC are more often "
        "too high than too low. Quote them with their intervals."
    ]


def _is_biased(drawn: int, metric: Metric) -> bool:
    """Whether even the lowest of a draw's positives is expected above the recall's threshold."""
    return metric.kind is PPV_AT_RECALL and drawn / (drawn + 1) < metric.arguments["recall"]
