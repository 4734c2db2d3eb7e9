"""Is a submission worse than a reference by less than a margin?"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

from rarescore.arrays import ROUNDING_NOISE
from rarescore.display import (
    aligned,
    figure,
    first_few,
    listed,
    printable,
    quoted,
    span,
    suggestion,
    wrapped,
)
from rarescore.files.output import Document
from rarescore.messages import UsageError
from rarescore.ranking.pairs import PairedOutcome, why_no_verdict
from rarescore.ranking.significance import PairedMetrics, PairedSamples, critical_value, paired_test

_NEAR_CEILING_UNITS = 5
"""A share's error is far from normal with under five expected failures: the usual rule of thumb."""
_ODDS_FLOOR_UNITS = 0.1
"""The failures, in units, that keep the log odds of a perfect value finite. See the benchmark."""


@dataclass(frozen=True)
class Margin:
    """The submission to measure the others against, and how much worse than it they may be."""

    reference: str
    size: float
    """In the units of each metric."""


@dataclass(frozen=True)
class MarginTest(PairedOutcome):
    """One submission against the reference, under one metric."""

    difference: float
    """The submission's value minus the reference's."""
    values: tuple[float, float]
    """The submission's value and the reference's."""
    interval: tuple[float, float] | None = None
    """`None` comes with a `reason`, and proves nothing."""
    non_inferior: bool = False
    """Whether the whole 95% interval lies on the good side of the margin."""
    widened: bool = False
    """Whether the interval is wider than that of the same difference among the pairs."""

    @property
    def in_a_word(self) -> str:
        """The cell under 'non-inferior'."""
        if self.reason:
            return "no verdict"
        return "yes" if self.non_inferior else "not proven"

    def to_dict(self) -> Document:
        """The keys of one metric under `non_inferiority` in `compare --json`."""
        return {
            "difference": self.difference,
            "interval": self.interval and list(self.interval),
            "values": list(self.values),
            "non_inferior": self.non_inferior,
            "reason": self.reason,
        }


@dataclass(frozen=True)
class NonInferiority:
    """One submission against the reference."""

    name: str
    by_metric: Mapping[str, MarginTest]
    """Under each metric's key, the Score first."""

    @property
    def ranked(self) -> MarginTest:
        """The test in the Score's metric."""
        return next(iter(self.by_metric.values()))

    @property
    def non_inferior(self) -> bool:
        """The verdict in the Score's metric."""
        return self.ranked.non_inferior

    @property
    def reservations(self) -> tuple[str, ...]:
        """If it is non-inferior in the Score's metric, the others in which that is not shown."""
        unproven = (metric for metric, test in self.by_metric.items() if not test.non_inferior)
        return tuple(unproven) if self.non_inferior else ()

    def renamed(self, shown: Mapping[str, str]) -> "NonInferiority":
        """The same tests, with each submission's display name."""
        by_metric = {metric: test.renamed(shown) for metric, test in self.by_metric.items()}
        return NonInferiority(shown[self.name], by_metric)

    def to_dict(self) -> Document:
        """An item of `non_inferiority` in `compare --json`."""
        _, *other_metrics = self.by_metric
        others = {metric: self.by_metric[metric].to_dict() for metric in other_metrics}
        return {"name": self.name, **self.ranked.to_dict(), **others}


@dataclass(frozen=True)
class MarginVerdicts:
    """Each submission but the reference against the margin, and those verdicts in words."""

    margin: Margin
    submissions: tuple[NonInferiority, ...]
    tested: str | None
    """The Score's metric, in words."""

    def sentences(self) -> list[str]:
        """The verdicts in the Score's metric. Submissions that fare alike share a sentence."""
        alike = defaultdict(list)
        for each in sorted(self.submissions, key=lambda each: not each.non_inferior):
            alike[each.non_inferior, each.ranked.reason, each.reservations].append(each)
        return list(map(self._sentence, alike.values()))

    def notes(self) -> list[str]:
        """Why another metric has no verdict, and which intervals differ from those of the pairs."""
        reasons = (
            f"No verdict in {metric}. {test.reason}"
            for submission in self.submissions
            for metric, test in submission.by_metric.items()
            if test.reason and test.reason != submission.ranked.reason
        )
        found = list(dict.fromkeys(reasons))
        if widened := self._widened_metrics():
            found.append(
                f"In {listed(widened)}, an interval here can be wider than the same pair's "
                "elsewhere. A proof must allow for errors that are too rare for this test set to "
                "show."
            )
        return found

    def methods(self) -> str:
        """The rule, for a paper's methods. It is empty where no submission has an interval."""
        if not any(test.interval for _, test in self._tests()):
            return ""
        rule = (
            f"A submission was called non-inferior to {self.margin.reference} if the 95% interval "
            f"of their difference excluded its being worse by {self.margin.size:g} or more."
        )
        if widened := self._widened_metrics():
            rule += (
                f" For that verdict in {listed(widened)}, the interval of a value near 1 was "
                "widened to hold the one from the log odds, and an interval without width by "
                "Wilson's bound."
            )
        return rule

    def to_text(self) -> str:
        """The table and the verdicts, for the terminal."""
        header = ["submission", "metric", "value", "reference", "difference", "95% interval"]
        rows = [
            [
                submission.name,
                metric,
                *map(figure, test.values),
                f"{test.difference:+.4f}",
                span(test.interval),
                test.in_a_word,
            ]
            for submission in self.submissions
            for metric, test in submission.by_metric.items()
        ]
        title = f"Against {self.margin.reference}, with a margin of {self.margin.size:g}"
        table = aligned([[*header, "non-inferior"], *rows], text_columns=2)
        return "\n".join([printable(title), table, *map(wrapped, self.sentences() + self.notes())])

    def to_dict(self) -> Document:
        """The keys that a margin adds to `compare --json`."""
        return {
            "reference": self.margin.reference,
            "margin": self.margin.size,
            "non_inferiority": [each.to_dict() for each in self.submissions],
        }

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same verdicts, with each submission's display name."""
        return replace(
            self,
            margin=replace(self.margin, reference=shown[self.margin.reference]),
            submissions=tuple(each.renamed(shown) for each in self.submissions),
        )

    def _tests(self) -> list[tuple[str, MarginTest]]:
        """Every submission's test under every metric, each after the metric's key."""
        return [item for each in self.submissions for item in each.by_metric.items()]

    def _widened_metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for metric, test in self._tests() if test.widened))

    def _sentence(self, alike: Sequence[NonInferiority]) -> str:
        """The verdict on submissions that fare alike. One that is alone gets its figures."""
        first, *more = alike
        test, reference = first.ranked, self.margin.reference
        subject = f"{listed([each.name for each in alike])} {'are' if more else 'is'}"
        if test.reason:
            return f"No verdict on whether {subject} non-inferior to {reference}. {test.reason}"
        verdict = "non-inferior" if test.non_inferior else "not shown to be non-inferior"
        figures = f": the difference is {test.difference:+.4f} (95% interval {span(test.interval)})"
        sentence = (
            f"{subject} {verdict} to {reference} in {self.tested} at a margin of "
            f"{self.margin.size:g}{'' if more else figures}."
        )
        if first.reservations:
            they = "They are" if more else "It is"
            return f"{sentence} {they} not shown to be so in {listed(first.reservations)}."
        return sentence


def checked_margin(reference: object, size: object, names: Sequence[str]) -> Margin | None:
    """The margin that a user asked for, if any. `names` are those of all submissions."""
    if reference is None and size is None:
        return None
    if reference is None or size is None:
        raise UsageError(
            "Non-inferiority needs a reference and a margin. Give both, as in --reference reader "
            "--margin 0.05."
        )
    if isinstance(size, bool) or not isinstance(size, Real) or not 0 < float(size) < math.inf:
        raise UsageError(
            f"The margin is {quoted(size)}. Give a number above 0 in the metric's own units, such "
            "as 0.05 for five points of sensitivity."
        )
    if str(reference) not in names:
        advice = suggestion(str(reference), names) or f" Choose one of {first_few(names)}."
        raise UsageError(f"The reference {quoted(reference)} is no submission's name.{advice}")
    if len(names) == 1:
        raise UsageError("The reference is the only submission. Give another to compare with it.")
    return Margin(reference=str(reference), size=float(size))


def compare_with_reference(
    names: Sequence[str], draws: PairedMetrics, margin: Margin
) -> tuple[NonInferiority, ...]:
    """Each other submission under each metric. `names` follow the rows of the draws."""
    if reason := _why_all_pass(draws.ranked, margin):
        raise UsageError(
            f"{reason} Give it in the metric's own units, such as 0.05 for five points."
        )
    return tuple(
        NonInferiority(
            name=name,
            by_metric={
                metric: _margin_test(names, tested, name, margin)
                for metric, tested in draws.tests.items()
            },
        )
        for name in names
        if name != margin.reference
    )


def _why_all_pass(tested: PairedSamples, margin: Margin) -> str | None:
    if margin.size < tested.span:
        return None
    return (
        f"A margin of {margin.size:g} would pass every submission, since two values of "
        f"{tested.title} differ by at most {tested.span:g}."
    )


def _margin_test(
    names: Sequence[str], tested: PairedSamples, name: str, margin: Margin
) -> MarginTest:
    row, reference_row = names.index(name), names.index(margin.reference)
    value, reference_value = tested.values[[row, reference_row], 0].tolist()
    difference, values = value - reference_value, (value, reference_value)
    if reason := why_no_verdict(names, tested, row, reference_row) or _why_all_pass(tested, margin):
        return MarginTest(difference, values, obstacle=reason)

    both = replace(tested, values=tested.values[[row, reference_row]])
    own, other = both.scaled
    of_the_pair = paired_test(both, own, other, tested.unit_effect(row, reference_row)).interval
    lower, upper = of_the_pair
    if upper - lower < ROUNDING_NOISE:
        if tested.weighs_classes or math.isinf(tested.span):
            reason = (
                "The difference is the same in every bootstrap sample, so this test set does not "
                "show how large it could be on other cases."
            )
            return MarginTest(difference, values, obstacle=reason)
        # The bounds that would follow if the unseen units all went wholly to one side.
        unseen = _unseen_share(tested)
        lower -= unseen * (tested.span + difference)
        upper += unseen * (tested.span - difference)
    elif _is_near_ceiling(both):
        on_log_odds = replace(both, odds_floor=_ODDS_FLOOR_UNITS / both.units)
        own, other = on_log_odds.scaled
        other_lower, other_upper = paired_test(on_log_odds, own, other).interval
        lower, upper = min(lower, other_lower), max(upper, other_upper)
    non_inferior = lower > -margin.size if tested.higher_is_better else upper < margin.size
    interval = lower, upper
    return MarginTest(
        difference, values, interval, non_inferior=non_inferior, widened=interval != of_the_pair
    )


def _is_near_ceiling(both: PairedSamples) -> bool:
    """Whether a metric from 0 to 1, tested on its plain scale, is within a few units' worth of 1.

    Its error is skewed there: a lucky test set gives both a high value and a small standard error.
    """
    is_plain = both.odds_floor is None and not both.is_rate
    is_share = both.span == 1 and both.values.min() > 0 and both.values.max() <= 1
    shortfall = both.units * (1 - both.values[:, 0].max())
    return bool(is_plain and is_share and shortfall < _NEAR_CEILING_UNITS)


def _unseen_share(tested: PairedSamples) -> float:
    """The largest share of units on which two submissions could part unseen, by Wilson's bound.

    An interval without width proves nothing: twenty cases on which two submissions agree leave
    room for a disagreement on one case in six.
    """
    squared = critical_value(tested) ** 2
    return squared / (tested.units + squared)
