"""The rules of a lesion challenge, in sentences."""

from rarescore.scoring import methods
from rarescore.tasks.lesions.settings import LesionSettings

_MATCHING = {
    "score": "Each mark, in falling order of score, takes the free lesion that it hits best.",
    "any": "Each lesion takes the highest score among its hits.",
    "nearest": "Each lesion in turn takes its closest hit that is still free.",
    "overlap": "Marks are assigned to lesions one-to-one, for the greatest sum of 1 + IoU.",
    "coco": "Each mark, in falling order of score, takes the free lesion that it hits best. Ties "
    "are broken as in pycocotools.",
}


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
    sentences += [
        f"A mark hits a lesion if {_hit(settings)}.",
        _MATCHING[settings.matching],
        f"A mark that hits a lesion without being its match counts {fate}.",
        "A remaining mark counts for nothing if it hits a finding that the labels exclude.",
    ]
    return [*sentences, *methods.rules(settings)]


def _hit(settings: LesionSettings) -> str:
    assert settings.shape is not None
    if settings.shape != "points":
        return f"their IoU is at least {settings.least_iou(settings.shape):g}"
    if settings.radius:
        return (
            f"it lies at most {settings.radius:g} {settings.coordinates} from the lesion's centre"
        )
    return "it lies strictly within half the lesion's diameter of its centre"
