"""A plug-in's functions as metrics.

A sample is a row of weights. A plain function gets its rows, in which the second copy of the case
`a` is called `a#2`. A `per_case` function has run before, so a sample is only a weighted sum.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rarescore.arrays import Floats, Ints
from rarescore.display import counted, quoted, track
from rarescore.metrics.metric import CaseWeights, Kind, ScoredCases
from rarescore.plugin import Plugin
from rarescore.tasks.custom.tables import CaseRows, CustomTruth

_Function = Annotated[str, Field(pattern=r"^[^\W\d]\w*$")]


@dataclass(frozen=True, eq=False)
class LabelsAndRows:
    """The labels, one submission, and the plug-in that scores it."""

    truth: CustomTruth
    predictions: CaseRows
    plugin: Plugin
    per_case: dict[str, Floats]
    """Under each `per_case` function's name, its numbers: (cases, numbers)."""

    def run_per_case(self, function: str) -> Floats:
        """Call a function on each case that counts. An excluded case gets zeros."""
        truth = self.truth
        found: list[Floats] = []
        cases = truth.whole.rows
        each = zip(
            cases.tolist(), truth.rows.each(cases), self.predictions.each(cases), strict=True
        )
        for case, *frames in track(each, function, len(cases)):
            on = f"the case {quoted(truth.cases.names[case])}"
            numbers = _as_numbers(returned := self.plugin.call(function, *frames, on=on))
            if numbers is None or (found and numbers.shape != found[0].shape):
                fault = "must return the same count of finite numbers for every case"
                raise self.plugin.fault(function, f"{fault}, but gave {returned!r:.60} for {on}.")
            found.append(numbers)
        table = np.zeros((truth.cases.count, *found[0].shape))
        table[cases] = found
        return table

    def sample(self, cases: Ints, weights: Ints) -> tuple[Any, Any]:
        """The labels and the predictions, with each of the `cases` as often as its weight."""
        drawn = np.repeat(cases, weights)
        copy = np.arange(len(drawn)) - np.repeat(weights.cumsum() - weights, weights)
        labels, predictions = self.truth.rows.take(drawn), self.predictions.take(drawn)
        if copy.any():
            later = (f"{self._separator}{number}" for number in range(2, copy.max() + 2))
            endings = np.array(["", *later], dtype=object)[copy]
            for frame, rows in (labels, self.truth.rows), (predictions, self.predictions):
                for column, names in self._names.items():
                    if column in frame.columns:
                        cells = np.repeat(names[drawn] + endings, rows.sizes(drawn))
                        frame[column] = cells
        return labels, predictions

    @cached_property
    def _names(self) -> dict[str, Any]:
        """Each case's id and patient, which a copy must not share, under their columns' names."""
        cases = self.truth.cases
        patients = {cases.patients.name: cases.patients.text()} if cases.patients else {}
        return {
            n: np.array(own, dtype=object) for n, own in {"id": cases.names, **patients}.items()
        }

    @cached_property
    def _separator(self) -> str:
        """`#`, as often as it takes to be part of no name."""
        return "#" * (1 + max(str(name).count("#") for own in self._names.values() for name in own))


def _as_numbers(returned: object) -> Floats | None:
    try:
        numbers = np.atleast_1d(np.array(returned, dtype=np.float64))
    except (ValueError, TypeError):
        return None
    return numbers if numbers.size and np.isfinite(numbers).all() else None


@dataclass(frozen=True, eq=False)
class CustomCases(ScoredCases):
    """Some cases of one submission."""

    matched: LabelsAndRows


def _statistic(
    cases: CustomCases, *, function: _Function, per_case: _Function | None = None
) -> Any:
    matched, plugin = cases.matched, cases.matched.plugin
    numbers = matched.per_case[per_case][cases.rows] if per_case else None

    def value(on: str, *arguments: Any) -> float:
        returned = plugin.call(function, *arguments, on=on)
        number = returned.item() if getattr(returned, "shape", None) == () else returned
        if not isinstance(number, Real) or math.isinf(number):
            is_short = number is None or isinstance(number, Real)
            what = number if is_short else f"a value of the type {type(number).__name__}"
            remedy = "Return one finite number, or NaN where a sample has none."
            raise plugin.fault(function, f"returned {what} on {on}. {remedy}")
        return float(number)

    def statistic(weights: CaseWeights) -> Floats:
        on = counted(len(cases.rows), "case") if (weights == 1).all() else "a bootstrap sample"
        if numbers is not None:
            totals = np.tensordot(weights.astype(np.float64), numbers, axes=1)
            return np.array([value(on, total) for total in totals])
        samples = (matched.sample(cases.rows, row) for row in weights.astype(np.int64))
        return np.array([value(on, *frames) for frames in samples])

    return statistic


PLUGIN = Kind("plugin", _statistic, title=lambda function, per_case: function)


def kind_of(name: str, *, higher_is_better: bool) -> Kind:
    """The kind for one metric, which has no title but its name."""
    return replace(PLUGIN, title=lambda **_: name, higher_is_better=higher_is_better)
