"""The result of scoring a detection submission, as a document and as text."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from rarescore.arrays import Floats
from rarescore.display import aligned, counted, figure, printable, span
from rarescore.results import Document, Estimate, Result, closing_lines, plain, rounded
from rarescore.tasks.detection.settings import DetectionSettings


def _entries(name: str, estimate: Estimate) -> Document:
    return {
        name: estimate.value,
        f"{name} 95% CI Lower Bound": estimate.lower,
        f"{name} 95% CI Upper Bound": estimate.upper,
        f"{name} Full Dataset": estimate.full,
    }


@dataclass(frozen=True)
class OperatingPoint:
    """Medians over the draws, at the highest threshold that reaches the recall."""

    ppv: float
    false_positive_rate: float
    false_alarms_per_detection: float


@dataclass(frozen=True)
class Group:
    """The cases that share one value of the `--by` column."""

    name: str
    positives: int
    negatives: int
    recall_at_threshold: float | None
    false_positive_rate_at_threshold: float | None
    result: "DetectionResult | None"
    reason: str | None

    def to_dict(self, ppv_name: str) -> Document:
        """Counts, rates at the whole set's threshold, and the metrics or why there are none."""
        if self.result is None:
            blank = Estimate(0, 0, 0, 0, 0, "")
            keys = [key for name in (ppv_name, "AUROC", "AUPRC") for key in _entries(name, blank)]
            metrics = dict.fromkeys(["Score", *keys])
        else:
            metrics = self.result.to_metrics()
            del metrics["signature"]
        return {
            "name": self.name,
            "positives": self.positives,
            "negatives": self.negatives,
            "recall_at_threshold": self.recall_at_threshold,
            "false_positive_rate_at_threshold": self.false_positive_rate_at_threshold,
            **metrics,
            "reason": self.reason,
        }


@dataclass(frozen=True, repr=False)
class DetectionResult(Result):
    """The leaderboard's figures. Attributes are exact; the documents round to `decimals`."""

    operating_point: OperatingPoint
    threshold: float
    positives: int
    negatives: int
    positives_drawn: int
    chance: float
    """The prevalence in a draw, which is the PPV of flagging at random."""
    settings: DetectionSettings
    signature: str
    warnings: tuple[str, ...]
    estimates: Mapping[str, Estimate]
    draws: Mapping[str, Floats] = field(compare=False)
    grouped_by: str | None = None
    groups: tuple[Group, ...] = ()

    ppv = property(lambda self: self.estimates[self.settings.ppv_name])
    auroc = property(lambda self: self.estimates["AUROC"])
    auprc = property(lambda self: self.estimates["AUPRC"])

    def to_metrics(self) -> Document:
        """The public metrics.json."""
        settings = self.settings
        figures = {
            "Score": self.score,
            **{k: v for pair in self.estimates.items() for k, v in _entries(*pair).items()},
            "operating_point": asdict(self.operating_point),
        }
        return {
            **rounded(figures, settings.decimals),
            "protocol": {
                "seed": settings.seed,
                "iterations": settings.iterations,
                "ratio": plain(settings.ratio),
                "recall": settings.recall,
                "ppv_rule": settings.ppv_rule,
                "positives_drawn": self.positives_drawn,
            },
            "signature": self.signature,
            "warnings": list(self.warnings),
        }

    def to_dict(self) -> Document:
        """The document of `score --json`: metrics.json, the threshold and any groups."""
        document = {**self.to_metrics(), "threshold": self.threshold}
        if self.grouped_by is not None:
            document["groups"] = [group.to_dict(self.settings.ppv_name) for group in self.groups]
        return document

    def __repr__(self) -> str:
        return (
            f"DetectionResult(score={self.score:.4f}, auroc={self.auroc.median:.4f}, "
            f"auprc={self.auprc.median:.4f}, warnings={len(self.warnings)})"
        )

    def __str__(self) -> str:
        settings, point = self.settings, self.operating_point
        recall = f"{settings.recall * 100:g}% recall"
        if settings.resample == "patient":
            drawn = (
                f"{settings.positive_patients:,} positive and "
                f"{settings.negative_patients:,} negative patients"
            )
        else:
            drawn = f"{counted(self.positives_drawn, 'positive')} and every negative"
        rows = [["", "median", "95% interval", "chance", "full set"]]
        for name, each in self.estimates.items():
            title = each.title + (" (ranked)" if len(rows) == 1 else "")
            interval = span(self.interval_of(name))
            rows.append(
                [title, figure(each.value), interval, *map(figure, (each.chance, each.full))]
            )
        prevalence = self.positives / (self.positives + self.negatives)
        parts = [
            f"Score {figure(self.score)}: the leaderboard ranks on this. "
            f"Chance would score about {figure(self.chance)}.\n"
            f"It is the median PPV at {recall} ({settings.ppv_rule} rule) over "
            f"{counted(settings.iterations, 'draw')}\nof {drawn}.",
            aligned(rows),
            f"The full set has {counted(self.positives, 'positive')} and "
            f"{counted(self.negatives, 'negative')} (prevalence {prevalence:.1%}); "
            "its PPV is not the Score.\n"
            f"At {recall}: PPV {figure(point.ppv)} (threshold rule), false positive rate "
            f"{point.false_positive_rate:.1%},\n{point.false_alarms_per_detection:.1f} false "
            f"alarms per detection. The full set's threshold is {self.threshold:.6g}.",
        ]
        if groups := self.groups_text():
            parts.append(groups)
        return "\n\n".join([*parts, closing_lines(self.warnings, self.signature)])

    def groups_text(self) -> str:
        """The table of `--by`."""
        if (column := self.grouped_by) is None:
            return ""
        rows = [[column, "positives", "negatives", "drawn", "Score", "AUROC", "recall*", "FPR*"]]
        for group in self.groups:
            result = group.result
            rows.append(
                [
                    group.name or "(blank)",
                    f"{group.positives:,}",
                    f"{group.negatives:,}",
                    f"{result.positives_drawn:,}" if result else "-",
                    figure(result.score if result else None),
                    figure(result.auroc.full if result else None),
                    figure(group.recall_at_threshold),
                    figure(group.false_positive_rate_at_threshold),
                ]
            )
        return "\n".join(
            [
                aligned(rows),
                "* At the full set's threshold. AUROC is on the whole group. With under 20 "
                "positives drawn, a Score is unsteady.",
                *(f"{printable(g.name)}: {g.reason}" for g in self.groups if g.reason),
            ]
        )
