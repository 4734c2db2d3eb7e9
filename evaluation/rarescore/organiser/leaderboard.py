"""What an organiser pastes into the platform: a phase's columns, and the schema of an output."""

from rarescore.grand_challenge.cases import CaseList
from rarescore.results import Document
from rarescore.settings import Settings
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.events.settings import EventSettings, map_name

_DRAFT = "http://json-schema.org/draft-07/schema#"


def phase_settings(settings: Settings) -> Document:
    """The fields of a phase's leaderboard, under the platform's names. Only the score ranks."""
    if isinstance(settings, DetectionSettings):
        title = f"PPV at {settings.recall * 100:g}% recall"
        columns = {
            "PPV, lower 95% bound": f"{settings.ppv_name} 95% CI Lower Bound",
            "PPV, upper 95% bound": f"{settings.ppv_name} 95% CI Upper Bound",
            "AUROC": "AUROC",
            "AUPRC": "AUPRC",
            "False alarms per detection": "operating_point.false_alarms_per_detection",
        }
    else:
        assert isinstance(settings, EventSettings)
        ranked = settings.ranked_threshold
        title = f"mAP at IoU {ranked:g}"
        columns = {
            **{f"mAP at IoU {t:g}": map_name(t) for t in settings.iou_thresholds if t != ranked},
            "mAP, present labels only": f"present_only.{settings.ranked_name}",
            "Event F1": "event_f1",
            "Frame F1": "frame_f1",
        }
    return {
        "score_title": title,
        "score_jsonpath": "Score",
        "score_default_sort": "desc",
        "score_decimal_places": settings.decimals or 4,
        "extra_results_columns": [
            {
                "title": name,
                "path": path,
                "order": "asc" if "false_alarms" in path else "desc",
                "exclude_from_ranking": True,
            }
            for name, path in columns.items()
        ],
    }


def output_schema(settings: Settings, cases: CaseList) -> Document | None:
    """The JSON schema of an algorithm's output or of an event file. An uploaded table has none."""
    if cases.stacks:
        return {
            "$schema": _DRAFT,
            "title": "One score per frame, in stack order. Higher means more likely positive.",
            "type": "array",
            "items": {"type": "number"},
            "minItems": min(cases.stacks.values()),
            "maxItems": max(cases.stacks.values()),
        }
    if not isinstance(settings, EventSettings):
        return None
    frame = {"type": "integer", "minimum": 0}
    labels = {"type": "array", "items": {"enum": settings.labels}}
    event = _record(start=frame, end=frame, label=labels)
    video = _record(
        video_id={"type": ["string", "integer"]}, events={"type": "array", "items": event}
    )
    return {"$schema": _DRAFT, **_record(videos={"type": "array", "items": video})}


def _record(**properties: object) -> Document:
    return {"type": "object", "properties": properties, "required": list(properties)}
