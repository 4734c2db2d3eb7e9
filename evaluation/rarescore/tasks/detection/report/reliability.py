"""The detection section on calibration."""

import numpy as np

from rarescore.arrays import Bools, Floats
from rarescore.calibration import measures
from rarescore.report.charts import curves, number, records
from rarescore.report.parts import Cell, Figure, Section, Spec, Table


def calibration(teams: list[str], positive: Bools, models: list[Floats], ratio: float) -> Section:
    """Reliability, losses and net benefit, for the submissions that give probabilities."""
    chance = 1 / (1 + ratio)
    thresholds, quoted = (
        np.geomspace(chance / 10, 0.5, 60),
        np.array([chance, min(0.5, 5 * chance)]),
    )
    bins: list[Spec] = []
    benefit: list[Spec] = []
    rows: list[list[Cell]] = []
    left_out = []

    def row(name: str, scores: Floats) -> list[Cell]:
        losses = measures.brier(positive, scores, ratio), measures.log_loss(positive, scores, ratio)
        return [
            name,
            *losses,
            *(1000 * measures.net_benefit(positive, scores, ratio, quoted)).round(9).tolist(),
        ]

    for team, scores in enumerate(models):
        if not measures.are_probabilities(scores):
            left_out.append(teams[team])
            continue
        predicted, observed, _ = measures.reliability(positive, scores, ratio)
        for kind in ("line", "point"):
            bins += records(team=team, kind=kind, x=predicted, y=observed)
        gain = 1000 * measures.net_benefit(positive, scores, ratio, thresholds)
        benefit += records(team=team, kind="line", x=thresholds, y=gain)
        rows.append(row(teams[team], scores))
    items: list[str | Figure | Table] = []
    if left_out:
        items.append(
            "Left out, since their scores go outside 0 to 1 and so are not probabilities: "
            f"{', '.join(left_out)}. The command rarescore calibrate turns such scores into "
            "probabilities."
        )
    if not rows:
        return Section("Calibration", items)
    rows.append(row("(always the prevalence)", np.full(len(positive), chance)))
    everyone = 1000 * measures.net_benefit(positive, np.ones(len(positive)), ratio, thresholds)
    axes = [
        number(field, title, "~g", type="sqrt", domain=[0, 1])
        for field, title in (("x", "Predicted probability"), ("y", "Share of positives"))
    ]
    for axis in axes:
        axis["axis"]["values"] = [0, 0.05, 0.2, 0.5, 1]
    header = [
        "submission",
        "Brier score",
        "log loss",
        *(f"net benefit per 1,000 at {t:.2%}" for t in quoted),
    ]
    items += [
        Figure(
            "reliability",
            f"Reliability at {ratio:g}:1, on square-root scales. Below the diagonal, a "
            "submission overstates the risk.",
            curves(teams, bins, axes[0], axes[1], records(x=[0, 1], y=[0, 1])),
        ),
        Figure(
            "net-benefit",
            "Net benefit of flagging at each probability. Grey dashes: flagging everything; 0: "
            "flagging nothing. Curves leave the chart where the harm is large.",
            curves(
                teams,
                benefit,
                number("x", "Threshold", "~%", type="log", domain=[chance / 10, 0.5]),
                number("y", "Net benefit per 1,000", domain=[-400 * chance, 1000 * chance]),
                records(x=thresholds, y=everyone),
            ),
        ),
        Table(
            "calibration",
            f"With the classes weighted to {ratio:g}:1. The log loss is infinite where a wrong "
            "answer was given as exactly 0 or 1.",
            header,
            rows,
        ),
    ]
    return Section("Calibration", items)
