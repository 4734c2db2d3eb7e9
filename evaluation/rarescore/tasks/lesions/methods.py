"""The rules of a lesion challenge, in sentences."""

from rarescore.display import listed
from rarescore.metrics.lesions import (
    COCO_KINDS,
    FALSE_POSITIVES_PER_CASE,
    FROC,
    RATE_KINDS,
)
from rarescore.scoring import methods
from rarescore.tasks.lesions.settings import LesionSettings

_MATCHING = {
    "score": "Each mark, in falling order of score, takes the free lesion that it {best}.",
    "any": "Each lesion takes the highest score among its hits.",
    "nearest": "Each lesion in turn takes its closest hit that is still free.",
    "overlap": "Marks are assigned to lesions one-to-one, for the greatest sum of 1 + IoU.",
    "coco": "Each mark, in falling order of score, takes the free lesion that it {best}. Ties "
    "are broken as in pycocotools: by the images' ids, and then by the order in the file.",
}
_FROC_RULES = {
    "threshold": "takes the best threshold that stays within each number of false positives",
    "interpolated": "is interpolated linearly between the points of the FROC curve",
}
_COCO = "COCO's metrics match the marks anew at each of their own IoUs, and take the mean."
_FORMULAS = {
    "coco_ap": "COCO's average precision is the mean of the precision's upper envelope at 101 "
    "recalls.",
    "coco_ar": "COCO's average recall is the share of the lesions that any mark finds.",
    "lesion_ap": "The lesion average precision is the sum of precision times gain in recall, over "
    "the marks of all cases in falling order of score.",
    "lesion_f1": "The lesion F1 is twice the found lesions, over the lesions plus the true and "
    "false positives.",
}
_THRESHOLD = "A threshold comes after the matching, and keeps the marks that reach it."
_NO_THRESHOLD = "A rate with no threshold counts every mark, whatever its score."
_POOLED = "A rate of lesions adds up the counts of all cases before it divides."
_OF_CASES = (
    "a case is positive if it has a lesion, and has the score that the submission gives the whole "
    "case, or else that of its highest mark."
)


def rules(settings: LesionSettings) -> list[str]:
    """The matching, the metrics and the Score. The settings must name the `shape`."""
    sentences = []
    if settings.shape == "maps":
        sentences.append("Marks and lesions are the 26-connected components of the maps and masks.")
    if settings.most_marks is not None and settings.matching == "coco":
        sentences.append(f"Each case keeps its {settings.most_marks} best marks of each class.")
    elif settings.most_marks is not None:
        sentences.append(
            f"A case with more than {settings.most_marks} marks keeps those that score above the "
            "next one."
        )
    fate = "for nothing" if settings.duplicates == "drop" else "as a false positive"
    best = "hits most closely" if settings.shape == "points" else "overlaps best"
    sentences += [
        f"A mark hits a lesion if {_hit(settings)}.",
        _MATCHING[settings.matching].format(best=best),
        f"A mark that hits a lesion without being its match counts {fate}.",
        "A mark that hits no lesion is a false positive.",
    ]
    if settings.shape != "maps":
        sentences.append(
            "But an unmatched mark counts for nothing if it hits a finding that the labels exclude."
        )
    if settings.matching == "coco":
        sentences.append("On a crowd, the overlap is a share of the mark's own area.")
    sentences += [*_class_rules(settings), *methods.definitions(settings), *_kind_rules(settings)]
    return [*sentences, *methods.score_rules(settings)]


def _class_rules(settings: LesionSettings) -> list[str]:
    if settings.mark_name is not None:
        return [f"Only the class {settings.mark_name} counts."]
    if settings.pool_classes:
        return ["Lesions are not told apart by class."]
    sentences = [
        "Where the lesions have classes, a mark can find only a lesion of its own class, and each "
        "metric of lesions is the mean over the classes that have a lesion."
    ]
    if any(metric.kind is FALSE_POSITIVES_PER_CASE for metric in settings.plan.metrics):
        sentences.append("False positives per case are those of all classes together.")
    if settings.classes:
        chosen = "classes that count are" if len(settings.classes) > 1 else "class that counts is"
        sentences.append(f"The {chosen} {listed(settings.classes)}.")
    for metric in settings.plan.metrics:
        if (column := settings.class_column_of(metric)) != settings.class_column:
            sentences.append(f"{metric.name} takes its classes from {column}.")
    return sentences


def _kind_rules(settings: LesionSettings) -> list[str]:
    """What the titles of the metrics leave unsaid, each once."""
    sentences = []
    for metric in settings.plan.metrics:
        kind, arguments = metric.kind, metric.arguments
        if kind is FROC:
            sentences.append(f"{metric.name} {_FROC_RULES[arguments['rule']]}.")
        if kind is FROC and (per := arguments["per"]):
            sentences.append(f"{metric.name} divides the false positives by the sum of {per}.")
        if kind in COCO_KINDS:
            sentences.append(_COCO)
        if kind in COCO_KINDS and arguments["iou"] is None:
            sentences.append("The IoUs from 0.5 to 0.95 go in steps of 0.05.")
        if kind.name in _FORMULAS:
            sentences.append(_FORMULAS[kind.name])
        if kind in RATE_KINDS:
            sentences += _POOLED, _NO_THRESHOLD if arguments["threshold"] is None else _THRESHOLD
    if of_cases := [metric.name for metric in settings.case_metrics]:
        sentences.append(f"For {listed(of_cases)}, {_OF_CASES}")
    return list(dict.fromkeys(sentences))


def _hit(settings: LesionSettings) -> str:
    assert settings.shape is not None
    if settings.shape != "points":
        return f"their IoU is at least {settings.least_iou(settings.shape):g}"
    if settings.radius:
        unit = "mm" if settings.axes == 3 else settings.coordinates
        return f"it lies at most {settings.radius:g} {unit} from the lesion's centre"
    return "it lies strictly within half the lesion's diameter of its centre"
