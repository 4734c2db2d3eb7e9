"""The detection sections on curves, on the operating point and on calibration."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn import metrics

from rarescore.arrays import Bools, Floats
from rarescore.calibration.regression import (
    brier,
    log_loss,
    net_benefit,
    reliability,
)
from rarescore.display import counted, threshold_text
from rarescore.inputs.scales import are_probabilities
from rarescore.report import charts
from rarescore.report.charts import (
    MOST_OVERLAID,
    MOST_TEAMS,
    ROW,
    beside,
    curves,
    curves_by_part,
    layer,
    named,
    number,
    records,
    team_colour,
    with_count,
)
from rarescore.report.parts import Cell, Exact, Figure, Item, ReportTable, Section, Spec
from rarescore.tasks.detection.report.answers import Answers, origins

_MOST_POINTS = 250
DIAGONAL = records(x=[0, 1], y=[0, 1])
share = partial(number, style="~g", domain=[0, 1])


def roc_curve(positive: Bools, scores: Floats) -> tuple[Floats, Floats]:
    """The full set's curve, thinned for drawing. A slope is a block of tied scores."""
    x, y, _ = metrics.roc_curve(positive, scores, drop_intermediate=False)
    # Of the corners within one cell of a fine grid, the first and last are kept.
    moved = np.diff(np.floor(_MOST_POINTS * (np.cbrt(x) + y) / 2)) != 0
    kept = np.r_[True, moved] | np.r_[moved, True]
    return x[kept], y[kept]


def ppv_at(false_rate: Floats | float, recall: Floats | float, ratio: Floats | float) -> Floats:
    """The PPV of a point of the ROC curve, with `ratio` negatives per positive."""
    return np.asarray(recall / (recall + ratio * false_rate))


def threshold_sentence(answers: Answers) -> str:
    """The only submission's threshold, beside the counts and rates at that threshold."""
    (at,), positives = answers.counts, int(answers.positive.sum())
    if np.isinf(at.threshold):
        return "No threshold finds a positive within the limit that the Score sets."
    where = f"At a threshold of {threshold_text(at.threshold)}"
    origin = f" That is {answers.operating_point}."
    if answers.thresholds[0].is_decision:
        where, origin = "With its own decisions", ""
    return (
        f"{where}, it finds "
        f"{at.true_positives:,} of {counted(positives, 'positive')} ({at.recall:.1%}) and misses "
        f"{at.false_negatives:,}. It raises {counted(at.false_positives, 'false alarm')} among "
        f"{counted(len(answers.positive) - positives, 'negative')} ({at.false_positive_rate:.1%})."
        f"{origin}"
    )


def roc_figure(answers: Answers) -> Figure:
    """Each submission's curve."""
    rows = [row for team in range(len(answers.teams)) for row in _roc_rows(answers, team)]
    draw = partial(curves, answers.teams, rows, *_roc_axes(), DIAGONAL)
    return Figure("roc", _roc_caption([answers]), draw)


def roc_per_target(targets: Sequence[Answers]) -> Figure:
    """A panel for each target, with the curves of the first submissions."""
    teams, names = targets[0].teams, [answers.name for answers in targets]
    rows = [
        {**row, "panel": panel}
        for panel, answers in enumerate(targets)
        for team in range(len(teams))[:MOST_OVERLAID]
        for row in _roc_rows(answers, team)
    ]
    others = " The command score --report draws any other submission's." * (
        len(teams) > MOST_OVERLAID
    )
    draw = partial(curves_by_part, names, teams, rows, *_roc_axes(), DIAGONAL)
    return Figure("roc", _roc_caption(targets) + others, draw)


def _roc_rows(answers: Answers, team: int) -> list[Spec]:
    (x, y), at = roc_curve(answers.positive, answers.models[team]), answers.counts[team]
    point = records(team=team, kind="point", x=at.false_positive_rate, y=at.recall)
    return records(team=team, kind="line", x=x, y=y) + point


def _roc_axes() -> tuple[Spec, Spec]:
    return share("x", "False positive rate"), share("y", "Recall")


def _roc_caption(targets: Sequence[Answers]) -> str:
    dot = f"The dot is the operating point: {origins(targets)}."
    return f"ROC curves. {dot} The grey dashes are chance."


def ppv_figures(answers: Answers) -> list[Item]:
    """The PPV against recall, and against prevalence."""
    chance = 1 / (1 + answers.odds)
    lowest, highest = min(0.001, chance), max(0.5, chance)
    prevalences = np.geomspace(lowest, highest, 40)
    precision: list[Spec] = []
    against: list[Spec] = []
    for team, (scores, at) in enumerate(zip(answers.models, answers.counts, strict=True)):
        x, y = roc_curve(answers.positive, scores)
        line, point = (partial(records, team=team, kind=kind) for kind in ("line", "point"))
        precision += line(x=y[y > 0], y=ppv_at(x[y > 0], y[y > 0], answers.odds))
        if at.recall:  # a log scale has no place for 0
            ppv = partial(ppv_at, at.false_positive_rate, at.recall)
            precision += point(x=at.recall, y=ppv(answers.odds))
            against += line(x=prevalences, y=ppv(1 / prevalences - 1))
            against += point(x=chance, y=ppv(answers.odds))
    axes = share("x", "Recall"), number("y", "PPV (log)", "~g", type="log", domain=[chance / 2, 1])
    recall = Figure(
        "precision-recall",
        f"PPV against recall on the full set, {answers.weighting}. The dot is the operating "
        "point, and the grey dashes are chance.",
        partial(curves, answers.teams, precision, *axes, records(x=[0, 1], y=chance)),
    )
    across = number("x", "Prevalence", "~%", type="log", domain=[lowest, highest])
    up = number("y", "PPV", "~g", type="log", domain=[lowest, 1])
    prevalence = Figure(
        "ppv-against-prevalence",
        "The operating point's PPV at other prevalences, on log scales. The dot is its PPV "
        f"{answers.weighting}, and the grey dashes are chance.",
        partial(curves, answers.teams, against, across, up, records(x=prevalences, y=prevalences)),
    )
    return [recall, prevalence] if against else [recall]


def thresholds_table(targets: Sequence[Answers], *, by_target: bool) -> ReportTable:
    """The confusion table: each threshold with its counts."""
    rows: list[list[Cell]] = []
    for place, team in enumerate(targets[0].teams):
        for answers in targets:
            at = answers.counts[place]
            threshold = None if answers.thresholds[place].is_decision else Exact(at.threshold)
            counts = at.true_positives, at.false_negatives, at.false_positives, at.true_negatives
            rows.append(
                [team, *[answers.name] * by_target, threshold, *counts, *[at.recall] * by_target]
            )
    header = ["submission", *["target"] * by_target, "threshold", "positives found"]
    header += ["positives missed", "false alarms", "true negatives", *["recall"] * by_target]
    caption = f"Counts at {origins(targets)}."
    if not all(each.is_decision for answers in targets for each in answers.thresholds):
        caption += " A score at the threshold counts as positive."
    return ReportTable("thresholds", caption, header, rows, grouped=int(by_target))


def operating_points(answers: Answers) -> Section:
    """Each threshold with its own counts, and the burden of false alarms that they imply."""
    chance = 1 / (1 + answers.odds)
    rows: list[list[Cell]] = []
    for name, at in zip(answers.teams, answers.counts, strict=True):
        per_1000 = 1000 * chance * at.recall, 1000 * (1 - chance) * at.false_positive_rate
        ppv = per_1000[0] / sum(per_1000) if any(per_1000) else None
        rows.append([name, at.recall, at.false_positive_rate, ppv, *per_1000])
    rates = ["recall", "false positive rate", "PPV"]
    rates += ["detections per 1,000", "false alarms per 1,000"]
    caption = (
        f"At the operating point, among 1,000 cases of which {1000 * chance:.3g} are positive."
    )
    bars = Figure("false-alarms", caption, partial(_bars, answers.teams, [row[-1] for row in rows]))
    items: list[Item] = [
        thresholds_table([answers], by_target=False),
        ReportTable(
            "operating-points",
            f"Rates at {answers.operating_point}, {answers.weighting}.",
            ["submission", *rates],
            rows,
        ),
    ]
    return Section("Operating points", [*items, bars] if len(rows) > 1 else items)


def _bars(teams: list[str], alarms: list[Cell], width: float) -> Spec:
    submissions, teams, alarms = len(teams), teams[:MOST_TEAMS], alarms[:MOST_TEAMS]
    place = {"x": number("alarms", "False alarms per 1,000 cases"), "y": named("team", teams)}
    text = {"field": "alarms", "type": "quantitative", "format": ".0f"}
    bars = layer("bar", None, {}, **place, color=team_colour(teams))
    labels = layer("text", None, {"align": "left", "dx": 3}, **place, text=text)
    rows = records(team=range(len(teams)), alarms=alarms)
    chart = charts.plot(rows, beside(teams, width) - 16, ROW * len(teams), bars, labels)
    return with_count(chart, len(teams), submissions)


def calibration(answers: Answers) -> Section:
    """Reliability, losses and net benefit, for the submissions that give probabilities."""
    teams, positive, models, ratio = answers.teams, answers.positive, answers.models, answers.odds
    chance = 1 / (1 + ratio)
    thresholds, quoted = np.geomspace(chance / 10, 0.5, 60), [chance, min(0.5, 5 * chance)]
    bins: list[Spec] = []
    benefit: list[Spec] = []
    rows: list[list[Cell]] = []
    left_out = []

    def gain(scores: Floats, at: Floats = thresholds) -> Floats:
        return 1000 * net_benefit(positive, scores, ratio, at)

    def row(name: str, scores: Floats) -> list[Cell]:
        losses = brier(positive, scores, ratio), log_loss(positive, scores, ratio)
        return [name, *losses, *gain(scores, np.array(quoted)).round(9).tolist()]

    for team, scores in enumerate(models):
        if not are_probabilities(scores):
            left_out.append(teams[team])
            continue
        predicted, observed, _ = reliability(positive, scores, ratio)
        for kind in ("line", "point"):
            bins += records(team=team, kind=kind, x=predicted, y=observed)
        benefit += records(team=team, kind="line", x=thresholds, y=gain(scores))
        rows.append(row(teams[team], scores))
    items: list[Item] = []
    if left_out:
        items.append(
            "Left out, since their scores go outside 0 to 1 and so are not probabilities: "
            f"{', '.join(left_out)}. The command rarescore calibrate turns such scores into "
            "probabilities."
        )
    if not rows:
        return Section("Calibration", items)
    rows.append(row("(always the prevalence)", np.full(len(positive), chance)))
    everyone = records(x=thresholds, y=gain(np.ones(len(positive))))
    x, y = (
        share("x", "Predicted probability", type="sqrt"),
        share("y", "Share positive", type="sqrt"),
    )
    x["axis"]["values"] = y["axis"]["values"] = [0, 0.1, 0.5, 1]
    across = number("x", "Threshold", "~%", type="log", domain=[chance / 10, 0.5])
    up = number("y", "Net benefit", domain=[-400 * chance, 1000 * chance])
    benefits = [f"net benefit per 1,000 at {threshold:.2%}" for threshold in quoted]
    items += [
        Figure(
            "reliability",
            f"Reliability {answers.weighting}, on square-root scales. Below the diagonal, a "
            "submission overstates the risk.",
            partial(curves, teams, bins, x, y, DIAGONAL),
        ),
        Figure(
            "net-benefit",
            "Net benefit per 1,000 cases of acting at each probability. The grey dashes act on "
            "every case, and 0 on none. Curves leave the chart where the harm is large.",
            partial(curves, teams, benefit, across, up, everyone),
        ),
        ReportTable(
            "calibration",
            f"On the full set, {answers.weighting}. This log loss is not clipped, so it is "
            "infinite where a wrong answer was given as exactly 0 or 1.",
            ["submission", "Brier score", "log loss", *benefits],
            rows,
        ),
    ]
    return Section("Calibration", items)
