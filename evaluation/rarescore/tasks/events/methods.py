"""The rules of an event challenge, in sentences."""

from rarescore.display import listed
from rarescore.scoring.methods import score_rules
from rarescore.tasks.events.settings import EventSettings


def rules(settings: EventSettings) -> list[str]:
    """The matching, the mAP and the Score."""
    thresholds = listed([f"{threshold:g}" for threshold in settings.iou_thresholds])
    return [
        "In file order, each prediction takes the first unmatched true event of its label whose "
        f"temporal IoU reaches the threshold ({thresholds}).",
        "Average precision is averaged over the labels and then over the videos.",
        "A label that is absent from both sides of a video scores 1 there.",
        *score_rules(settings),
    ]
