"""Findings on a phase's rules, for any task: a score that comes free, and a cohort too small."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from rarescore.arrays import ROUNDING_NOISE
from rarescore.display import counted, first_few
from rarescore.organiser.findings import Finding
from rarescore.scoring.plan import SCORE
from rarescore.scoring.result import Result
from rarescore.settings import ErrorKind

FEWEST_IN_A_COHORT = 10
FREE_SCORES: tuple[ErrorKind, ...] = ("constant", "grid", "empty")
"""The kinds of finding that `about_free_scores` gives."""


def about_free_scores(
    blind: Mapping[str, Result], models: Sequence[Result], kind: ErrorKind, remedy: str
) -> Iterator[Finding]:
    """An error for each ranked metric on which a blind submission does as well as the models.

    `blind` has each submission under the words that open a sentence on it.
    """
    names = list(models[0].estimates)
    by_mean_rank = models[0].settings.by_mean_rank
    for name in [each for each in names if each != SCORE] if by_mean_rank else names[:1]:
        sign = 1 if models[0].estimates[name].higher_is_better else -1
        of_models = fmean(model.estimates[name].value for model in models)
        values = {who: result.estimates[name].value for who, result in blind.items()}
        who = max(values, key=lambda each: sign * values[each])
        if sign * (values[who] - of_models) > -ROUNDING_NOISE:
            fault = (
                f"{who} gets {values[who]:.4f} in {name}, on which teams are ranked, and a good "
                f"simulated model gets no better: {of_models:.4f}."
            )
            yield Finding(kind, "error", fault, remedy)


def about_cohorts(sizes: Mapping[str, int], noun: str) -> Iterator[Finding]:
    """An error on the cohorts whose labels the published figures would give away."""
    if small := [name for name, size in sizes.items() if size < FEWEST_IN_A_COHORT]:
        yield Finding(
            "cohort",
            "error",
            f"There are under {counted(FEWEST_IN_A_COHORT, noun)} in "
            f"{counted(len(small), 'cohort')}: {first_few(small)}. The figures of all {noun}s, "
            "less those of the other cohorts, give such a cohort's labels away.",
            "Merge each with another cohort, or publish no cohorts.",
        )
