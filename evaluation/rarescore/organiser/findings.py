"""What an audit reports for any task: findings, baselines, resolution and disclosure."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from rarescore.arrays import ROUNDING_NOISE, Bools
from rarescore.display import aligned, counted, figure, first_few, printable, wrapped
from rarescore.files.output import Document
from rarescore.messages import LabelsError
from rarescore.metrics.metric import Metric
from rarescore.metrics.probabilities import entropy
from rarescore.ranking.significance import PairedMetrics
from rarescore.scoring.plan import SCORE_KEY
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.scoring.result import Result
from rarescore.settings import PUBLIC_DECIMALS, ErrorKind

FEWEST_IN_A_COHORT = 10
FREE_SCORES: tuple[ErrorKind, ...] = ("constant", "grid", "empty")
"""The kinds of finding that `about_free_scores` gives."""
PAIRS = 8
"""On a small set, the gap of one simulated pair depends much on its luck."""


@dataclass(frozen=True)
class Finding:
    """Something to mend. An error should stop a launch; a warning is a weakness."""

    kind: str
    severity: Literal["error", "warning"]
    fault: str
    remedy: str

    def to_dict(self) -> Document:
        """The message holds the fault and the remedy."""
        message = f"{self.fault} {self.remedy}"
        return {
            "kind": self.kind,
            "severity": self.severity,
            "message": message,
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        fault = f"{self.severity.capitalize()} ({self.kind}): {printable(self.fault)}"
        return f"{wrapped(fault, '  ')}\n{wrapped(f'  Remedy: {self.remedy}', '  ')}"


def with_allowed(findings: Iterable[Finding], allowed: Container[str]) -> list[Finding]:
    """The findings, errors first. An error of an allowed kind becomes a warning."""
    judged = [
        replace(each, severity="warning", fault=f"{each.fault} The settings allow this.")
        if each.severity == "error" and each.kind in allowed
        else each
        for each in findings
    ]
    return sorted(judged, key=lambda finding: finding.severity)


def refuse_errors(findings: Iterable[Finding], labels: Path) -> None:
    """Refuse to write a ground truth that has any error, with each fault and remedy."""
    if errors := [each for each in findings if each.severity == "error"]:
        faults_of: dict[str, list[str]] = {}
        for each in errors:
            faults_of.setdefault(each.remedy, []).append(each.fault)
        told = " ".join(f"{' '.join(faults)} {remedy}" for remedy, faults in faults_of.items())
        flags = " ".join(dict.fromkeys(f"--allow {each.kind}" for each in errors))
        raise LabelsError(
            f"{labels}: nothing was written. {told} If the set is public already, or the finding "
            f"is mistaken, add {flags}."
        )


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


@dataclass(frozen=True)
class Baseline:
    """What a submission earns that never looks at an image."""

    name: str
    description: str
    metrics: Mapping[str, float]


def about_free_scores(
    blind: Mapping[str, Result], models: Sequence[Result], kind: ErrorKind, remedy: str
) -> Iterator[Finding]:
    """An error for each ranked metric on which a blind submission does as well as the models.

    `blind` has each submission under the words that open a sentence on it.
    """
    names = list(models[0].estimates)
    by_mean_rank = models[0].settings.by_mean_rank
    for name in [each for each in names if each != SCORE_KEY] if by_mean_rank else names[:1]:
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


class Resolution(NamedTuple):
    """How small a gap between two submissions a test set can resolve."""

    figures: Mapping[str, object]
    text: str


def resolvable(draws: PairedMetrics, who: str) -> tuple[dict[str, float], dict[str, float], str]:
    """Each metric's gap, or else its factor in the odds, and a sentence. Rows come in pairs."""
    gaps, factors = {}, {}
    if (scarce := draws.ranked).units < FEWEST_UNITS:
        few = counted(scarce.units, scarce.unit_name)
        return {}, {}, f"With {few} no two submissions can be told apart."
    for name, tested in draws.tests.items():
        spreads = np.nanvar(tested.scaled[::2] - tested.scaled[1::2], axis=1, ddof=1)
        freedom = max(1, tested.units - 1)
        error = np.sqrt(spreads.mean() * tested.units / freedom)
        gap = float(error * stdtrit(freedom, [0.975, 0.8]).sum())
        if tested.odds_floor is None:
            gaps[name] = gap
        else:
            factors[name] = float(np.exp(gap))
    needs = [f"{gap:.3f} in {name}" for name, gap in gaps.items()]
    needs += [f"a factor of {f:.2f} in the odds of {name}" for name, f in factors.items()]
    text = f"To be told apart four times in five, two {who} must differ by {', or '.join(needs)}."
    return gaps, factors, text


@dataclass(frozen=True)
class Disclosure:
    """What metrics.json can tell, beside what there is to know."""

    decimals: int
    figures: int
    """The numbers in metrics.json that depend on the submission."""
    bits_per_figure: float
    label_bits: float
    """The entropy of the labels, for someone who knows how common each is."""
    labels_read: int
    """The labels that one crafted upload reads exactly from a loss. Without a loss, 0."""

    @classmethod
    def of(
        cls,
        result: Result,
        metrics: Sequence[Metric],
        labels: Iterable[Bools],
        cohort_sizes: Sequence[int],
    ) -> "Disclosure":
        """From any submission's result. `labels` has a yes or no per case for each question."""
        decimals, labels = result.settings.public_decimals, list(labels)
        published = result.to_metrics()
        published.pop("protocol", None)
        largest_loss = max(metric.kind.largest_loss or 0 for metric in metrics)
        sizes = cohort_sizes or [len(labels[0])]
        return cls(
            decimals=decimals,
            figures=_count_numbers(published) - 1,  # the Score repeats or sums others
            bits_per_figure=decimals * math.log2(10),
            label_bits=sum(len(own) * entropy(own.mean()) for own in labels if 0 < own.mean() < 1)
            / math.log(2),
            labels_read=sum(_read_from_a_loss(largest_loss, size, decimals) for size in sizes),
        )

    def to_dict(self) -> Document:
        """The key `disclosure` of `audit --json`."""
        return asdict(self)

    def __str__(self) -> str:
        def uploads(figures: int) -> str:
            needed = math.ceil(self.label_bits / (figures * self.bits_per_figure))
            return counted(max(needed, 1), "crafted upload")

        return (
            f"A figure with {counted(self.decimals, 'decimal')} can tell a team about "
            f"{self.bits_per_figure:.0f} bits, and the labels hold {self.label_bits:,.0f}. So "
            f"reading them all takes at least {uploads(1)} where only the Score is shown, and "
            f"{uploads(self.figures)} where all {self.figures:,} figures of metrics.json are."
        )


def _read_from_a_loss(largest_loss: float, cases: int, decimals: int) -> int:
    """The labels that one published mean loss gives.

    A probability of 0.5 loses the same under either label. The other cases get probabilities under
    which their labels move the mean by 1, 2, 4, ... of its last digit, up to the largest loss.
    """
    last_digits = largest_loss / cases * 10**decimals
    return min(cases, int(last_digits).bit_length())


def _count_numbers(document: object) -> int:
    if isinstance(document, dict):
        document = list(document.values())
    if isinstance(document, list):
        return sum(map(_count_numbers, document))
    return isinstance(document, int | float)


def about_decimals(decimals: int) -> Iterator[Finding]:
    """A finding if the public figures have more decimals than usual."""
    if decimals > PUBLIC_DECIMALS:
        yield Finding(
            "rounding",
            "warning",
            f"The public figures have {decimals} decimals. Their last digits show the "
            "effect of a single case, so crafted submissions give the labels away.",
            f"Set decimals = {PUBLIC_DECIMALS} in challenge.toml, and limit the submissions per "
            "team.",
        )


def about_digits(disclosure: Disclosure) -> Iterator[Finding]:
    """The findings on public figures that can be decoded."""
    yield from about_decimals(disclosure.decimals)
    if disclosure.labels_read:
        yield Finding(
            "loss",
            "warning",
            "A loss is a sum over the cases, so one crafted upload reads about "
            f"{counted(disclosure.labels_read, 'label')} of its choice from the published digits.",
            "Lower decimals, limit the submissions per team, or show no result until the end.",
        )


@dataclass(frozen=True)
class Audit:
    """Baselines, what the test set can resolve, and findings."""

    labels: str
    baselines: Sequence[Baseline]
    findings: Sequence[Finding]
    resolution: Mapping[str, object]
    resolution_text: str
    disclosure: Disclosure | None = None
    seconds: float | None = None
    """How long an evaluation would take on this machine, where that was tried."""

    @property
    def errors(self) -> int:
        """How many findings should stop a launch."""
        return sum(finding.severity == "error" for finding in self.findings)

    def to_dict(self) -> Document:
        """The document of `audit --json`."""
        return {
            "findings": [finding.to_dict() for finding in self.findings],
            "baselines": {each.name: dict(each.metrics) for each in self.baselines},
            "resolution": dict(self.resolution),
            "disclosure": self.disclosure and self.disclosure.to_dict(),
            **({} if self.seconds is None else {"seconds": self.seconds}),
        }

    def __str__(self) -> str:
        rows = [["Without looking at an image", *first.metrics] for first in self.baselines[:1]]
        rows += [[b.description, *map(figure, b.metrics.values())] for b in self.baselines]
        warnings = counted(len(self.findings) - self.errors, "warning")
        verdict = (
            f"Do not launch: {counted(self.errors, 'error')} and {warnings}."
            if self.errors
            else f"No error found; {warnings}."
        )
        parts = [f"{self.labels}.", aligned(rows) if rows else "", wrapped(self.resolution_text)]
        parts.append(wrapped(str(self.disclosure or "")))
        if self.seconds is not None:
            parts.append(f"An evaluation would take about {self.seconds:,.1f} s on this machine.")
        return "\n\n".join([*filter(None, parts), *map(str, self.findings), verdict])
