"""The rules of scoring that every task shares, in sentences.

A task's `methods` module has `rules(settings)`, which adds its own. They are in the present tense
and follow from the settings alone, so they serve a paper and a challenge's public site alike.
"""

import re

from rarescore.metrics.metric import Metric
from rarescore.scoring.plan import ScoringSettings


def rules(settings: ScoringSettings) -> list[str]:
    """The metrics and the Score."""
    return [*definitions(settings), *score_rules(settings)]


def definitions(settings: ScoringSettings) -> list[str]:
    """Each metric whose name does not say what it is."""
    return [f"{m.name} is {meaning(m)}." for m in settings.plan.metrics if meaning(m)]


def score_rules(settings: ScoringSettings) -> list[str]:
    """What the Score is, and which cases it counts."""
    score = settings.plan.score
    title = score.title if score.is_sum else settings.plan.metrics[0].name
    sentences = [
        f"The Score is {title}{'' if score.higher_is_better else ', and lower is better'}."
    ]
    if settings.score_cohort is not None:
        sentences.append(f"It counts the cohort {settings.score_cohort} alone.")
    return sentences


def meaning(metric: Metric) -> str:
    """What a metric's title adds to its name, in words that follow 'is'. It may be nothing."""
    name, title = metric.name, metric.title
    if title.casefold() in name.casefold():
        return ""
    if point := re.fullmatch(rf"{re.escape(name)},? ((?:at|above) .*)", title, re.IGNORECASE):
        return f"read {point[1]}"
    if re.match(r"\w+'s ", title):
        return title
    return "the " + re.sub(r"^(?!Brier)[A-Z](?=[a-z])", lambda first: first[0].lower(), title)
