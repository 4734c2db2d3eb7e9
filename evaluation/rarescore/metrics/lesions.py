"""Metrics of lesion detection, over marks that are matched already: FROC, AP, AR and rates.

Each metric is prepared once from one submission's `Detections`. It is then a function of
`weights`, with a row per bootstrap sample and a column per case, which says how often the sample
holds the case. It gives one value per row.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from rarescore.arrays import Floats
from rarescore.metrics.detections import Detections, OperatingPoints
from rarescore.metrics.metric import CaseWeights, Kind, Statistic, span_of_a_share

FrocRule = Literal["threshold", "interpolated"]


def _as_list(numbers: object) -> object:
    if isinstance(numbers, str):
        return [float(number) for number in numbers.split("+")]
    return [numbers] if isinstance(numbers, int | float) else numbers


_SOME = Field(min_length=1, max_length=100)
Rates = Annotated[list[Annotated[float, Field(ge=0)]], _SOME, BeforeValidator(_as_list)]
"""Numbers of false positives per case. `--metric` gives one number, or several as 1+2+4."""
Ious = Annotated[list[Annotated[float, Field(ge=1e-9, le=1)]], _SOME, BeforeValidator(_as_list)]
ColumnName = Annotated[str, Field(min_length=1)]

USUAL_RATES = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0]
# Both are made as in pycocotools, since their rounding decides the cases on the edge.
COCO_IOUS: list[float] = np.linspace(0.5, 0.95, 10).tolist()
_COCO_RECALLS = np.linspace(0, 1, 101)


def sensitivities(
    detections: Detections, false_positives: Sequence[float], rule: FrocRule, per: str | None = None
) -> Statistic:
    """The sensitivity at each number of false positives per case: a column for each number.

    With `per`, they count per unit of that amount's sum, and not per case.
    """
    amount = np.ones(len(detections.rows)) if per is None else detections.amounts[per]
    wanted = np.array(false_positives, dtype=np.float64)

    def read_off(points: OperatingPoints) -> Floats:
        rates = points.false_positives / (points.weights @ amount)[:, None]
        last = np.array([sample.searchsorted(wanted, "right") for sample in rates]) - 1
        samples = np.arange(len(rates))[:, None]
        reached: Floats = points.true_positives[samples, last] / points.lesions
        if rule == "threshold":
            return reached
        following = np.minimum(last + 1, rates.shape[1] - 1)
        rise = points.true_positives[samples, following] / points.lesions - reached
        run = rates[samples, following] - rates[samples, last]
        is_slope = points.is_tie[following] & (run > 0)
        slope = np.divide(rise, run, out=np.zeros_like(rise), where=is_slope)
        on_the_line: Floats = reached + slope * (wanted - rates[samples, last])
        return on_the_line

    return detections.read(read_off)


def froc(
    detections: Detections,
    *,
    false_positives: Rates = USUAL_RATES,
    rule: FrocRule = "threshold",
    per: ColumnName | None = None,
) -> Statistic:
    """The mean sensitivity at these numbers of false positives per case, or per unit of `per`.

    The curve starts at (0, 0) and stays flat after its last point. The "threshold" rule takes the
    best point at or under each number. The "interpolated" rule joins the points by straight lines,
    and takes the top of a vertical run.
    """
    at_each_number = sensitivities(detections, false_positives, rule, per)
    return lambda weights: at_each_number(weights).mean(axis=1)


def lesion_ap(detections: Detections) -> Statistic:
    """The sum of precision times gain in recall, over the distinct scores.

    Recall is over all lesions, so a missed lesion adds nothing.
    """
    return detections.read(_average_precision)


def _average_precision(points: OperatingPoints) -> Floats:
    gains = np.diff(points.true_positives, axis=1)
    average: Floats = (points.precision[:, 1:] * gains).sum(axis=1) / points.lesions[:, 0]
    return average


def coco_ap(detections: Detections, *, iou: Ious | None = None) -> Statistic:
    """The mean of the precision's upper envelope at the recalls 0, 0.01, ... 1, over the IoUs."""
    at_each = [detections.read(_mean_of_envelope, each) for each in iou or COCO_IOUS]
    return lambda weights: np.mean([at_one(weights) for at_one in at_each], axis=0)


def _mean_of_envelope(points: OperatingPoints) -> Floats:
    """Each point's envelope counts for the recalls that it is the first to reach."""
    envelope = np.maximum.accumulate(points.precision[:, ::-1], axis=1)[:, ::-1]
    recall = points.true_positives / points.lesions
    nearest = (100 * recall + 0.5).astype(np.int64)
    recalls_reached = nearest + (recall >= _COCO_RECALLS[nearest])
    gains = np.diff(recalls_reached, axis=1, prepend=0)
    mean: Floats = (envelope * gains).sum(axis=1) / len(_COCO_RECALLS)
    return mean


def coco_ar(detections: Detections, *, iou: Ious | None = None) -> Statistic:
    """The share of the lesions that any mark finds, as a mean over the IoUs."""
    at_each = [detections.read(_highest_recall, each) for each in iou or COCO_IOUS]
    return lambda weights: np.mean([at_one(weights) for at_one in at_each], axis=0)


def _highest_recall(points: OperatingPoints) -> Floats:
    recall: Floats = points.true_positives[:, -1] / points.lesions[:, 0]
    return recall


class _Totals(NamedTuple):
    """The counts in each sample, pooled over its cases."""

    true: Floats
    false: Floats
    lesions: Floats
    cases: Floats


def _of_totals(
    detections: Detections, threshold: float | None, rate: Callable[[_Totals], Floats]
) -> Statistic:
    """A rate of all marks, or of those at a threshold.

    As on the curves, the threshold comes after the matching, in which all marks took part.
    """
    kept = detections.score >= (-np.inf if threshold is None else threshold)
    cases = len(detections.rows)
    true, false = (
        np.bincount(detections.case[kept & chosen], minlength=cases)
        for chosen in (detections.is_true, ~detections.is_true)
    )
    per_case = np.column_stack([true, false, detections.lesions_per_case, np.ones(cases)])

    def of_samples(weights: CaseWeights) -> Floats:
        return rate(_Totals(*(detections.with_a_lesion(weights) @ per_case).T))

    return of_samples


def lesion_f1(detections: Detections, *, threshold: float | None = None) -> Statistic:
    """2 TP / (TP + FP + lesions)."""
    return _of_totals(detections, threshold, lambda n: 2 * n.true / (n.true + n.false + n.lesions))


def lesion_sensitivity(detections: Detections, *, threshold: float | None = None) -> Statistic:
    """TP / lesions."""
    return _of_totals(detections, threshold, lambda n: n.true / n.lesions)


def lesion_ppv(detections: Detections, *, threshold: float | None = None) -> Statistic:
    """TP / (TP + FP), and 0 where there is no mark."""
    return _of_totals(detections, threshold, lambda n: n.true / np.maximum(n.true + n.false, 1))


def false_positives_per_case(
    detections: Detections, *, threshold: float | None = None
) -> Statistic:
    """FP / cases."""
    return _of_totals(detections, threshold, lambda n: n.false / n.cases)


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def _froc_title(false_positives: Sequence[float], rule: FrocRule, per: str | None) -> str:
    what = "Mean sensitivity" if len(false_positives) > 1 else "Sensitivity"
    unit = "case" if per is None else f"unit of {per}"
    return f"{what} at {_listed(false_positives)} false positives per {unit}"


def _coco_kind(function: Callable[..., Statistic], words: str, *, of_whole_curve: bool) -> Kind:
    def title(iou: Sequence[float] | None) -> str:
        return f"COCO average {words} at IoU {_listed(iou) if iou else '0.5 to 0.95'}"

    name = function.__name__
    return Kind(name, function, title, span=span_of_a_share, of_whole_curve=of_whole_curve)


def _rate_title(words: str) -> Callable[..., str]:
    return lambda threshold: (
        words + ("" if threshold is None else f" at a threshold of {threshold:g}")
    )


FROC = Kind("froc", froc, title=_froc_title, span=span_of_a_share, of_whole_curve=True)
LESION_AP = Kind(
    "lesion_ap",
    lesion_ap,
    title=lambda: "Lesion average precision",
    span=span_of_a_share,
    of_whole_curve=True,
)
COCO_AP = _coco_kind(coco_ap, "precision", of_whole_curve=True)
COCO_AR = _coco_kind(coco_ar, "recall", of_whole_curve=False)
LESION_F1 = Kind("lesion_f1", lesion_f1, _rate_title("Lesion F1"), span=span_of_a_share)
FALSE_POSITIVES_PER_CASE = Kind(
    "false_positives_per_case",
    false_positives_per_case,
    _rate_title("False positives per case"),
    higher_is_better=False,
)
"""It counts the marks of all classes together, where the others are means over the classes."""
RATE_KINDS = [
    LESION_F1,
    Kind(
        "lesion_sensitivity",
        lesion_sensitivity,
        _rate_title("Lesion sensitivity"),
        span=span_of_a_share,
    ),
    Kind("lesion_ppv", lesion_ppv, _rate_title("Lesion PPV"), span=span_of_a_share),
    FALSE_POSITIVES_PER_CASE,
]
"""Those of all marks, or of the marks at a `threshold`."""
COCO_KINDS = [COCO_AP, COCO_AR]
"""Those that match the marks anew at each of their own IoUs."""
LESION_KINDS = [FROC, LESION_AP, *RATE_KINDS, *COCO_KINDS]
