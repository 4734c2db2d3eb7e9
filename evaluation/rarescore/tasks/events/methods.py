"""The rules of an event challenge, in sentences."""

from rarescore.display import listed
from rarescore.scoring.methods import score_rules
from rarescore.tasks.events.settings import EventSettings

_IOU = "The temporal IoU of two events is the share of their frames that both have."


def rules(settings: EventSettings) -> list[str]:
    """The matching, the mAP and the Score."""
    thresholds = listed([f"{threshold:g}" for threshold in settings.iou_thresholds])
    metrics = settings.plan.metrics
    names = [f"{m.name} is the mAP at an IoU of {m.arguments['iou']:g}." for m in metrics]
    if not settings.is_pooled:
        return [
            "In file order, each prediction takes the first unmatched true event of its label "
            f"whose temporal IoU reaches the threshold ({thresholds}).",
            _IOU,
            "A label's average precision in a video ranks its predictions in that same order.",
            "The mAP is its mean over the labels and then over the videos that have a true event.",
            "A label that is absent from both sides of a video scores 1 there.",
            *names,
            *score_rules(settings),
        ]
    return [
        "Each unbroken run of a label is one true event.",
        "In falling order of score, each prediction takes the free true event of its label that it "
        f"overlaps best, if their temporal IoU reaches the threshold ({thresholds}).",
        _IOU,
        "Predictions without scores tie, and those of one label that adjoin are joined.",
        "A label's average precision is the sum of precision times gain in recall, over the "
        "predictions of all videos together, with or without a true event.",
        "The mAP is the mean over the labels that have a true event.",
        *names,
        *score_rules(settings),
    ]
