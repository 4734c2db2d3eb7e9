"""Each submission's FROC curve with its band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rarescore.arrays import Floats
from rarescore.challenge.challenge import AnyChallenge
from rarescore.challenge.task import full_set_bootstrap
from rarescore.metrics.kernel import values_with_unseen
from rarescore.metrics.lesions import FROC, USUAL_RATES, FrocRule, sensitivities
from rarescore.report.charts import MOST_OVERLAID, curves, number, records
from rarescore.report.parts import Figure, Item, ReportTable, Spec, TableRow
from rarescore.scoring.bootstrap import bounds
from rarescore.scoring.resampling import CONFIDENCE
from rarescore.tasks.lesions.matching import Matches

_FROC_STEPS = 96


@dataclass(frozen=True)
class FrocBand:
    """One submission's sensitivity at each rate, with its interval."""

    value: Floats
    lower: Floats
    upper: Floats


def froc_items(
    challenge: AnyChallenge, matches: Sequence[Matches], teams: Sequence[str]
) -> list[Item]:
    """The figure and its table. They follow the first FROC metric of the settings, if any."""
    usual: Mapping[str, Any] = {"false_positives": USUAL_RATES, "rule": "threshold"}
    metrics = challenge.settings.plan.metrics
    arguments = next((m.arguments for m in metrics if m.kind is FROC), usual)
    marked, rule = sorted(set(arguments["false_positives"])), arguments["rule"]
    shown = [rate for rate in marked if rate > 0]
    low, high = min([USUAL_RATES[0], *shown]), max([USUAL_RATES[-1], *shown])
    rates = np.unique([*np.geomspace(low, high, _FROC_STEPS), *marked])
    bands = [_froc_band(challenge, own, rates, rule) for own in matches]
    at_marked = np.searchsorted(rates, marked)
    rows: list[TableRow] = [
        [team, f"{rates[n]:g}", float(band.value[n]), float(band.lower[n]), float(band.upper[n])]
        for team, band in zip(teams, bands, strict=True)
        for n in at_marked
    ]
    header = ["submission", "false positives per case", "sensitivity", "lower", "upper"]
    caption = (
        f"FROC curves by the {rule} rule. A band is the {CONFIDENCE}% interval at each number of "
        "false positives, and a dot is a row of the table."
    )
    table_caption = f"The share of the lesions that are found, with its {CONFIDENCE}% interval."
    return [
        Figure("froc", caption, partial(_froc_chart, teams, bands, rates, shown)),
        ReportTable("froc", table_caption, header, rows, grouped=1),
    ]


def _froc_band(
    challenge: AnyChallenge, matches: Matches, rates: Floats, rule: FrocRule
) -> FrocBand:
    """On the leaderboard's own bootstrap samples."""
    subset, settings = challenge.score_subset, challenge.settings
    case_numbers = subset.rows
    detections = matches.detections(case_numbers)
    at_rates = sensitivities(detections, rates.tolist(), rule)
    bootstrap = full_set_bootstrap(
        challenge.task.units(challenge.truth, subset, settings), settings
    )
    samples = np.concatenate(list(map(at_rates, bootstrap.case_weights(detections)))).T
    (units,) = bootstrap.units.per_class(detections).values()
    with_unseen = values_with_unseen(samples, bootstrap.unseen_weights()[:, 0], units, 0, 1)
    (on_full_set,) = at_rates(np.ones((1, len(case_numbers))))
    return FrocBand(on_full_set, *bounds(on_full_set, *with_unseen))


def _froc_chart(
    teams: Sequence[str],
    bands: Sequence[FrocBand],
    rates: Floats,
    marked: list[float],
    width: float,
) -> Spec:
    drawn, dotted = rates > 0, np.isin(rates, marked)
    rows: list[Spec] = []
    for team, band in enumerate(bands):
        bounds = {"y": band.lower[drawn], "upper": band.upper[drawn]}
        rows += records(team=team, kind="band", x=rates[drawn], **bounds)
        rows += records(team=team, kind="line", x=rates[drawn], y=band.value[drawn])
        rows += records(team=team, kind="point", x=rates[dotted], y=band.value[dotted])
    low, high = float(rates[drawn][0]), float(rates[-1])
    x = number("x", "False positives per case", "~g", type="log", domain=[low, high], nice=False)
    powers = np.arange(np.ceil(np.log2(low)), np.floor(np.log2(high)) + 1)
    ticks = (2**powers).tolist()
    if len(teams) > MOST_OVERLAID:  # a small panel has room for three
        ticks = ticks[:: len(ticks) // 2]
    x["axis"] |= {"values": ticks, "labelFlush": False}
    return curves(teams, rows, x, number("y", "Sensitivity", domain=[0, 1]), [], width)
