"""Each submission's FROC curve with its band, over all classes and for each."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Floats
from rarescore.challenge.challenge import AnyChallenge
from rarescore.challenge.task import full_set_bootstrap
from rarescore.metrics.kernel import values_with_unseen
from rarescore.metrics.lesions import FROC, USUAL_RATES, sensitivities
from rarescore.metrics.metric import Interval, Metric
from rarescore.report.charts import MOST_OVERLAID, curves, curves_by_part, number, records
from rarescore.report.parts import Figure, Item, ReportTable, Spec, TableRow
from rarescore.scoring.bootstrap import bounds
from rarescore.scoring.engine import interval_of_sum
from rarescore.scoring.resampling import CONFIDENCE
from rarescore.tasks.lesions.classes import scheme_number
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.settings import LesionMetric

_USUAL = Metric("FROC", FROC, {"false_positives": USUAL_RATES, "rule": "threshold", "per": None})
_STEPS, _MOST_CLASSES = 96, 30


class Band(NamedTuple):
    """The sensitivity at each rate, with its interval."""

    value: Floats
    lower: Floats
    upper: Floats


class Froc:
    """The curves follow the first FROC metric of the settings, if any."""

    def __init__(
        self, challenge: AnyChallenge, matched: Sequence[Matches], teams: Sequence[str]
    ) -> None:
        self.challenge, self.teams = challenge, teams
        metric = next((m for m in challenge.settings.plan.metrics if m.kind is FROC), _USUAL)
        self.rule, self.per = metric.arguments["rule"], metric.arguments["per"]
        self.unit = "case" if self.per is None else f"unit of {self.per}"
        self.marked = sorted(set(metric.arguments["false_positives"]))
        ends = [rate for rate in self.marked if rate > 0] or USUAL_RATES
        ends = [*ends, *USUAL_RATES] if self.per is None else [ends[0] / 2, ends[-1] * 2]
        self.rates = np.unique([*np.geomspace(min(ends), max(ends), _STEPS), *self.marked])
        column = metric.class_column if isinstance(metric, LesionMetric) else None
        scheme = scheme_number(challenge.truth, column) if challenge.truth.schemes else 0
        measured = [self._bands(own.under(scheme or 0)) for own in matched]
        self.means, self.by_class = zip(*measured, strict=True)

    def items(self, how_matched: str) -> list[Item]:
        """The curves over all classes, and their table."""
        rows: list[TableRow] = [
            [team, f"{self.rates[n]:g}", *(float(each[n]) for each in band)]
            for team, band in zip(self.teams, self.means, strict=True)
            for n in np.searchsorted(self.rates, self.marked)
        ]
        header = ["submission", f"false positives per {self.unit}", "sensitivity", "lower", "upper"]
        mean = ", as the mean over the classes" if len(self.by_class[0]) > 1 else ""
        caption = (
            f"FROC curves by the {self.rule} rule{mean}.{how_matched} A band is the {CONFIDENCE}% "
            "interval at each number of false positives, and a dot is a row of the table."
        )
        about = f"The share of the lesions that are found{mean}, with its {CONFIDENCE}% interval."
        drawn = [row for team, band in enumerate(self.means) for row in self._rows(team, band)]
        axes = self._axes(in_panels=len(self.teams) > MOST_OVERLAID)
        return [
            Figure("froc", caption, partial(curves, self.teams, drawn, *axes, [])),
            ReportTable("froc", about, header, rows, grouped=1),
        ]

    def class_figures(self) -> list[Item]:
        """A panel for each class, if there are several."""
        classes = [str(name) for name in self.by_class[0]]
        if len(classes) < 2:
            return []
        rows = [
            {**row, "panel": panel}
            for team, bands in enumerate(self.by_class[:MOST_OVERLAID])
            for panel, band in enumerate([*bands.values()][:_MOST_CLASSES])
            for row in self._rows(team, band)
        ]
        which = f"the first {_MOST_CLASSES} classes" if classes[_MOST_CLASSES:] else "each class"
        draw = partial(curves_by_part, classes, self.teams, rows, *self._axes(in_panels=True), [])
        return [Figure("froc-per-class", f"The FROC curves of {which}.", draw)]

    def _bands(self, matches: Matches) -> tuple[Band, dict[str | None, Band]]:
        """Their mean and each class's own, on the leaderboard's bootstrap samples."""
        challenge, subset = self.challenge, self.challenge.score_subset
        units = challenge.task.units(challenge.truth, subset, challenge.settings)
        bootstrap = full_set_bootstrap(units, challenge.settings)
        classes = matches.classes_in(subset.rows)
        detections = [matches.detections(subset.rows, each) for each in classes.values()]
        readers = [sensitivities(d, self.rates.tolist(), self.rule, self.per) for d in detections]
        blocks = bootstrap.case_weights(detections[0])
        samples = np.concatenate([[read(block).T for read in readers] for block in blocks], axis=2)
        unseen, bands = bootstrap.unseen_weights()[:, 0], []
        for own, read, own_samples in zip(detections, readers, samples, strict=True):
            (with_a_lesion,) = units.per_class(own).values()
            (value,) = read(np.ones((1, len(subset.rows))))
            with_unseen = values_with_unseen(own_samples, unseen, with_a_lesion, 0, 1)
            bands.append(Band(value, *bounds(value, *with_unseen)))
        return _mean(bands, samples.mean(axis=0)), dict(zip(classes, bands, strict=True))

    def _rows(self, team: int, band: Band) -> list[Spec]:
        drawn = self.rates > 0  # a log scale has no place for 0
        x, (value, lower, upper) = self.rates[drawn], (each[drawn] for each in band)
        dotted = np.isin(x, self.marked)
        return [
            *records(team=team, kind="band", x=x, y=lower, upper=upper),
            *records(team=team, kind="line", x=x, y=value),
            *records(team=team, kind="point", x=x[dotted], y=value[dotted]),
        ]

    def _axes(self, *, in_panels: bool) -> tuple[Spec, Spec]:
        """A small panel has room for three ticks."""
        ends = self.rates[self.rates > 0][[0, -1]]
        title = f"False positives per {self.unit}"
        x = number("x", title, "~g", type="log", domain=ends.tolist(), nice=False)
        low, high = np.log2(ends)
        ticks = (2 ** np.arange(np.ceil(low), np.floor(high) + 1)).tolist()
        ticks = ticks[:: len(ticks) // 2] if in_panels else ticks
        x["axis"] |= {"values": ticks, "labelFlush": False}
        return x, number("y", "Sensitivity", domain=[0, 1])


def _mean(bands: Sequence[Band], samples: Floats) -> Band:
    """The mean over the classes, with the leaderboard's interval at each rate."""
    if len(bands) == 1:
        return bands[0]
    mean, weight = np.mean([band.value for band in bands], axis=0), 1 / len(bands)
    intervals = []
    for n, percentiles in enumerate(zip(*bounds(mean, samples, samples), strict=True)):
        terms = [(value[n], Interval(lower[n], upper[n]), weight) for value, lower, upper in bands]
        intervals.append(interval_of_sum(mean[n], Interval(*percentiles), terms))
    return Band(mean, *np.transpose(intervals))
