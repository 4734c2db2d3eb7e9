"""The detection sections on curves and on the burden of false alarms."""

from typing import NamedTuple

import numpy as np
from sklearn import metrics

from rarescore.arrays import Bools, Floats
from rarescore.report.charts import ROW, curves, layer, named, number, records, team_colour
from rarescore.report.parts import Cell, Figure, Section, Spec, Table
from rarescore.tasks.detection.settings import DetectionSettings

_MOST_POINTS = 250


class Curve(NamedTuple):
    """The corners of a ROC curve from (0, 0) to (1, 1), and the operating point on it."""

    false_rate: Floats
    recall: Floats
    point: tuple[float, float]


def roc_curve(positive: Bools, scores: Floats, recall: float) -> Curve:
    """The full set's curve, thinned for drawing. A slope is a block of tied scores."""
    x, y, _ = metrics.roc_curve(positive, scores, drop_intermediate=False)
    reached = int(np.argmax(y >= recall))
    # Of the corners within one cell of a fine grid, the first and last are kept.
    moved = np.diff(np.floor(_MOST_POINTS * (np.cbrt(x) + y) / 2)) != 0
    kept = np.r_[True, moved] | np.r_[moved, True]
    return Curve(x[kept], y[kept], (float(x[reached]), float(y[reached])))


def ppv_at(false_rate: Floats | float, recall: Floats | float, ratio: Floats | float) -> Floats:
    """The PPV of a point of the ROC curve, with `ratio` negatives per positive."""
    return np.asarray(recall / (recall + ratio * false_rate))


def operating_sections(
    teams: list[str], positive: Bools, models: list[Floats], settings: DetectionSettings
) -> list[Section]:
    """ROC and PR curves, PPV against prevalence, and false alarms."""
    ratio, chance = settings.ratio, 1 / (1 + settings.ratio)
    prevalences = np.geomspace(min(0.001, chance), 0.5, 40)
    roc: list[Spec] = []
    precision: list[Spec] = []
    against: list[Spec] = []
    rows: list[list[Cell]] = []
    for team, scores in enumerate(models):
        x, y, (false_rate, recall) = roc_curve(positive, scores, settings.recall)
        ppv = float(ppv_at(false_rate, recall, ratio))
        roc += records(team=team, kind="line", x=x, y=y)
        roc += records(team=team, kind="point", x=false_rate, y=recall)
        precision += records(
            team=team, kind="line", x=y[y > 0], y=ppv_at(x[y > 0], y[y > 0], ratio)
        )
        precision += records(team=team, kind="point", x=recall, y=ppv)
        against += records(
            team=team, kind="line", x=prevalences, y=ppv_at(false_rate, recall, 1 / prevalences - 1)
        )
        against += records(team=team, kind="point", x=chance, y=ppv)
        rows.append(
            [
                teams[team],
                recall,
                false_rate,
                ppv,
                1000 * chance * recall,
                1000 * (1 - chance) * false_rate,
            ]
        )

    lowest = float(prevalences[0])
    at = f"the highest threshold that reaches {settings.recall * 100:g}% recall on the full set"
    figures = [
        Figure(
            "roc",
            f"ROC curves. The dot is the operating point: {at}. Grey dashes: chance.",
            curves(
                teams,
                roc,
                number("x", "False positive rate", domain=[0, 1]),
                number("y", "Recall", domain=[0, 1]),
                records(x=[0, 1], y=[0, 1]),
            ),
        ),
        Figure(
            "precision-recall",
            f"Precision against recall, with the classes weighted to {ratio:g}:1. The dot is the "
            "operating point. Grey dashes: chance.",
            curves(
                teams,
                precision,
                number("x", "Recall", domain=[0, 1]),
                number("y", "PPV (log scale)", "~g", type="log", domain=[chance / 2, 1]),
                records(x=[0, 1], y=chance),
            ),
        ),
        Figure(
            "ppv-against-prevalence",
            "The operating point's PPV at other prevalences, on log scales. The dot is the "
            "target prevalence. Grey dashes: chance.",
            curves(
                teams,
                against,
                number("x", "Prevalence", "~%", type="log", domain=[lowest, 0.5]),
                number("y", "PPV", "~g", type="log", domain=[lowest, 1]),
                records(x=prevalences, y=prevalences),
            ),
        ),
    ]
    place = {"x": number("alarms", "False alarms per 1,000 images"), "y": named("team", teams)}
    text = {"field": "alarms", "type": "quantitative", "format": ".0f"}
    bars = {
        "data": {"values": [{"team": team, "alarms": row[-1]} for team, row in enumerate(rows)]},
        "width": 420,
        "height": {"step": ROW},
        "layer": [
            layer("bar", None, {}, **place, color=team_colour(teams)),
            layer("text", None, {"align": "left", "dx": 4}, **place, text=text),
        ],
    }
    header = [
        "submission",
        "recall",
        "false positive rate",
        "PPV",
        "detections per 1,000",
        "false alarms per 1,000",
    ]
    burden: list[Figure | Table] = [
        Figure(
            "false-alarms",
            f"At the operating point, among 1,000 images of which {1000 * chance:.3g} are "
            "positive.",
            bars,
        ),
        Table("operating-points", f"At {at}, weighted to {ratio:g}:1.", header, rows),
    ]
    return [Section("Curves", figures), Section("False alarms", burden)]
