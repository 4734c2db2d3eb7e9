"""RARE25's three metrics, and the keys that metrics.json has beside them.

They apply where the settings have no `[metrics]`.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from rarescore.metrics import curves
from rarescore.metrics.kinds import AUPRC, AUROC, PPV_AT_RECALL
from rarescore.metrics.metric import Metric, count_statistic
from rarescore.scoring.estimates import Figures
from rarescore.scoring.matched import Term
from rarescore.scoring.results import Document, Estimate, plain
from rarescore.tasks.detection.keys import MetricKeys
from rarescore.tasks.detection.rare25 import cautions
from rarescore.tasks.detection.rare25.settings import Rare25Settings

# The side terms' names. A metric's key holds no dot, so they are free.
_FALSE_POSITIVE_RATE = "operating_point.false_positive_rate"
_FALSE_ALARMS = "operating_point.false_alarms_per_detection"
_PPV_UNDER = "ppv.{}".format
_INTERPOLATIONS = ("interpolated", "official")


@dataclass(frozen=True)
class OperatingPoint:
    """RARE25's estimates under the threshold rule. Each sample has a threshold of its own."""

    ppv: float
    false_positive_rate: float
    false_alarms_per_detection: float


def official_metrics(settings: Rare25Settings) -> list[Metric]:
    """The PPV at the recall, the AUROC and the AUPRC."""
    return [
        Metric(settings.ppv_name, PPV_AT_RECALL, settings.ppv_arguments),
        Metric("AUROC", AUROC),
        Metric("AUPRC", AUPRC),
    ]


@dataclass(frozen=True)
class OfficialKeys(MetricKeys):
    """Each metric's ` Full Dataset`, and `operating_point` and `protocol`."""

    settings: Rare25Settings
    with_full_set = True
    fewest_in_a_group = 1
    short_name = "PPV"

    def label(self, name: str, title: str) -> str:
        return title

    def side_terms(self, ranked: Term) -> list[Term]:
        """Two rates at the recall, and the PPV under other rules. Targets have no one point."""
        if ranked.target is not None:
            return []
        recall = self.settings.recall
        rules = ["threshold"]
        if self.settings.ppv_rule in _INTERPOLATIONS and ranked.metric.unweighted is None:
            rules += [rule for rule in _INTERPOLATIONS if rule != self.settings.ppv_rule]
        metrics = [
            count_statistic(_FALSE_POSITIVE_RATE, curves.false_positive_rate, recall=recall),
            count_statistic(_FALSE_ALARMS, curves.false_alarms_per_detection, recall=recall),
            *(count_statistic(_PPV_UNDER(r), curves.ppv, recall=recall, rule=r) for r in rules),
        ]
        return [Term(replace(each, ratio=ranked.metric.ratio), ranked.cases) for each in metrics]

    def further_figures(self, figures: Figures) -> Document:
        point = operating_point(figures)
        return {} if point is None else {"operating_point": asdict(point)}

    def protocol(self, figures: Figures) -> Document:
        settings, is_weighted = self.settings, figures.method == "weighted"
        return {
            "protocol": {
                "estimate": figures.method,
                "seed": settings.seed,
                "iterations": settings.iterations,
                "ratio": None if figures.method == "full-set" else plain(settings.ratio),
                "recall": settings.recall,
                "ppv_rule": "threshold" if is_weighted else settings.ppv_rule,
                "positives_drawn": None if is_weighted else figures.positives_drawn,
            }
        }

    def about_draws(self, positives_drawn: int) -> list[str]:
        return cautions.about_whole_number(positives_drawn, self.settings)

    def summary(self, estimates: Mapping[str, Estimate]) -> dict[str, float]:
        return {"AUROC": estimates["AUROC"].full}


def ppv_by_rule(figures: Figures, settings: Rare25Settings) -> dict[str, float]:
    """The PPV under both interpolations, if one is in use and the two differ."""
    if figures.side_figures.keys().isdisjoint(map(_PPV_UNDER, _INTERPOLATIONS)):
        return {}
    own = figures.estimates[settings.ppv_name].value
    # The rule in use has no side term, since it gives the metric itself.
    by_rule = {rule: figures.side_figures.get(_PPV_UNDER(rule), own) for rule in _INTERPOLATIONS}
    return by_rule if len(set(by_rule.values())) > 1 else {}


def operating_point(figures: Figures) -> OperatingPoint | None:
    """The key `operating_point`, where its side terms were measured."""
    if not figures.side_figures:
        return None
    return OperatingPoint(
        ppv=figures.side_figures[_PPV_UNDER("threshold")],
        false_positive_rate=figures.side_figures[_FALSE_POSITIVE_RATE],
        false_alarms_per_detection=figures.side_figures[_FALSE_ALARMS],
    )
