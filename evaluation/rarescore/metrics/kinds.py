"""The kinds of metric for cases with a label and a score. To add one, add an entry to `KINDS`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from rarescore.display import percent, threshold_text
from rarescore.metrics import curves, decisions, probabilities
from rarescore.metrics.decisions import Trials, table_interval, table_unit_effect
from rarescore.metrics.metric import BinaryCases, Kind, Metric, span_of_a_share


def _partial_title(axis: str, edge: float, standardised: bool) -> str:
    return f"{'Standardised' if standardised else 'Raw'} partial AUROC above {percent(edge)} {axis}"


def _partial_chance(edge: float, standardised: bool) -> float:
    return 0.5 if standardised else (1 - edge) ** 2 / 2


def _partial_span(edge: float, standardised: bool) -> float:
    """The best value less the worst. A raw area runs from 0 to the width."""
    width = 1 - edge
    # McClish's scale divides by 2 x (width - width^2 / 2).
    return 1 / (2 - width) if standardised else width


def _of_decisions(
    name: str,
    words: str,
    formula: decisions.Formula,
    *,
    chance: Callable[[float], float] | None = None,
    follows_prevalence: bool = True,
    only_class: Literal["positive", "negative"] | None = None,
    span: float = 1,
    trials: Trials | None = None,
) -> Kind:
    """The kind that applies a formula to the confusion table of a submission's decisions."""

    def has_no_trials(cases: BinaryCases, **arguments: Any) -> bool:
        alarm = cases.scores >= decisions.lowest_alarm(cases, **arguments)
        return trials is not None and not trials(cases.positive, alarm).any()

    return Kind(
        name,
        decisions.of_decisions(formula),
        title=lambda: words,
        chance=None if chance is None else lambda prevalence, **_: chance(prevalence),
        values="decisions",
        follows_prevalence=follows_prevalence,
        only_class=only_class,
        span=lambda **_: span,
        interval=table_interval(formula, trials),
        unit_effect=table_unit_effect(formula),
        undefined=has_no_trials,
    )


def _at_threshold(name: str, words: str, formula: decisions.Formula, **rest: Any) -> Kind:
    """That kind for scores, which a threshold turns into decisions."""

    def title(threshold: float, strict: bool) -> str:
        return f"{words} {'above' if strict else 'at'} a threshold of {threshold_text(threshold)}"

    return replace(
        _of_decisions(name, words, formula, **rest),
        function=decisions.at_threshold(formula),
        title=title,
        values="scores or decisions",
    )


def _in_both_forms(name: str, words: str, formula: decisions.Formula, **rest: Any) -> list[Kind]:
    return [
        _of_decisions(name, words, formula, **rest),
        _at_threshold(name, words, formula, **rest),
    ]


AUROC = Kind(
    "auroc",
    curves.auroc,
    title=lambda: "AUROC",
    chance=lambda _: 0.5,
    follows_prevalence=False,
    takes_counts=True,
    of_whole_curve=True,
    span=span_of_a_share,
)
AUPRC = Kind(
    "auprc",
    curves.auprc,
    title=lambda: "AUPRC",
    chance=lambda prevalence: prevalence,
    takes_counts=True,
    of_whole_curve=True,
    span=span_of_a_share,
)
PPV_AT_RECALL = Kind(
    "ppv",
    curves.ppv,
    title=lambda recall, rule: f"PPV at {percent(recall)} recall",
    chance=lambda prevalence, **_: prevalence,
    takes_counts=True,
    span=span_of_a_share,
)
SENSITIVITY_AT_SPECIFICITY = Kind(
    "sensitivity",
    curves.sensitivity,
    title=lambda specificity: f"Sensitivity at {percent(specificity)} specificity",
    chance=lambda _, specificity: 1 - specificity,
    follows_prevalence=False,
    takes_counts=True,
    span=span_of_a_share,
)

KINDS = [
    AUROC,
    AUPRC,
    PPV_AT_RECALL,
    SENSITIVITY_AT_SPECIFICITY,
    Kind(
        "specificity",
        curves.specificity,
        title=lambda sensitivity: f"Specificity at {percent(sensitivity)} sensitivity",
        chance=lambda _, sensitivity: 1 - sensitivity,
        follows_prevalence=False,
        takes_counts=True,
        span=span_of_a_share,
    ),
    Kind(
        "partial_auroc",
        curves.partial_auroc_above_specificity,
        title=lambda specificity, **rest: _partial_title("specificity", specificity, **rest),
        chance=lambda _, specificity, **rest: _partial_chance(specificity, **rest),
        span=lambda specificity, **rest: _partial_span(specificity, **rest),
        of_whole_curve=True,
        follows_prevalence=False,
        takes_counts=True,
    ),
    Kind(
        "partial_auroc",
        curves.partial_auroc_above_sensitivity,
        title=lambda sensitivity, **rest: _partial_title("sensitivity", sensitivity, **rest),
        chance=lambda _, sensitivity, **rest: _partial_chance(sensitivity, **rest),
        span=lambda sensitivity, **rest: _partial_span(sensitivity, **rest),
        of_whole_curve=True,
        follows_prevalence=False,
        takes_counts=True,
    ),
    Kind(
        "pf1",
        probabilities.pf1,
        title=lambda: "Probabilistic F1",
        chance=lambda prevalence: prevalence / (prevalence + 0.5),
        values="probabilities",
        span=span_of_a_share,
    ),
    Kind(
        "log_loss",
        probabilities.log_loss,
        title=lambda: "Log loss",
        chance=probabilities.entropy,
        largest_loss=probabilities.LARGEST_LOG_LOSS,
        higher_is_better=False,
        values="probabilities",
    ),
    Kind(
        "brier",
        probabilities.brier,
        title=lambda: "Brier score",
        chance=lambda prevalence: prevalence * (1 - prevalence),
        largest_loss=1,
        higher_is_better=False,
        values="probabilities",
        span=span_of_a_share,
    ),
    Kind(
        "balanced_accuracy",
        decisions.recall,
        title=lambda: "Balanced accuracy",
        follows_prevalence=False,
        of_top_target=True,
        span=span_of_a_share,
    ),
    _at_threshold(
        "sensitivity",
        "Sensitivity",
        decisions.sensitivity,
        follows_prevalence=False,
        only_class="positive",
        trials=lambda positive, alarm: positive,
    ),
    _at_threshold(
        "specificity",
        "Specificity",
        decisions.specificity,
        follows_prevalence=False,
        only_class="negative",
        trials=lambda positive, alarm: ~positive,
    ),
    _at_threshold(
        "ppv",
        "PPV",
        decisions.ppv,
        chance=lambda prevalence: prevalence,
        trials=lambda positive, alarm: alarm,
    ),
    *_in_both_forms(
        "npv",
        "NPV",
        decisions.npv,
        chance=lambda prevalence: 1 - prevalence,
        trials=lambda positive, alarm: ~alarm,
    ),
    *_in_both_forms("f1", "F1", decisions.f1),
    *_in_both_forms(
        "balanced_accuracy",
        "Balanced accuracy",
        decisions.balanced_accuracy,
        chance=lambda _: 0.5,
        follows_prevalence=False,
    ),
    *_in_both_forms("kappa", "Cohen's kappa", decisions.kappa, chance=lambda _: 0.0, span=2),
    Kind(
        "kappa",
        decisions.graded_kappa,
        title=lambda grades, weights: f"{(weights or 'unweighted').capitalize()} kappa of grades",
        chance=lambda _, **arguments: 0.0,
        values="grades",
        span=lambda **_: 2.0,
        lowest=-1,
    ),
    Kind(
        "sensitivity",
        curves.sensitivity_when_referring,
        title=lambda referred: f"Sensitivity with {percent(referred)} referred",
        chance=lambda _, referred: referred,
        takes_counts=True,
        span=span_of_a_share,
    ),
]


def auroc() -> Metric:
    """The AUROC, for a figure that is no metric of the settings."""
    return Metric("AUROC", AUROC)


def ppv_at_threshold_rule(recall: float, ratio: float | None) -> Metric:
    """The PPV at the highest threshold that reaches the recall, with the classes at the ratio."""
    return Metric("PPV", PPV_AT_RECALL, {"recall": recall, "rule": "threshold"}, ratio)
