"""What the platform must be told of a detection phase: its columns, and its outputs' schemas."""

from collections import defaultdict

from rarescore.files.output import Document
from rarescore.inputs.outputs import Output
from rarescore.organiser.leaderboard import ExtraColumn, Leaderboard, metric_columns
from rarescore.tasks.detection.organiser import blind
from rarescore.tasks.detection.organiser.blind import score_checked
from rarescore.tasks.detection.rare25 import operating_point
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth


def leaderboard(truth: DetectionTruth, settings: DetectionSettings) -> Leaderboard:
    """Columns for the figures that a result has."""
    quick = settings.model_copy(update={"iterations": 1})
    result = score_checked(truth, blind.constant(truth, settings), quick)
    own_columns = []
    if operating_point(result) is not None:
        alarms = "operating_point.false_alarms_per_detection"
        own_columns.append(ExtraColumn("False alarms per detection", alarms, "asc"))
    short = settings.plan.short_name
    board = metric_columns(settings, result.cohorts, own_columns, short, result.estimates)
    ranked = settings.plan.metrics[0]
    label = settings.plan.label(ranked.name)
    return board._replace(title=label) if board.title == ranked.name else board


def output_schemas(truth: DetectionTruth, settings: DetectionSettings) -> dict[str, Document]:
    """A socket's schema holds for the whole site, so it says nothing of this phase's sizes."""
    sockets: dict[str, list[Output]] = defaultdict(list)
    for output in settings.job_outputs:
        sockets[output.socket].append(output)
    stacks = truth.cases.stacks
    frames = max(stacks.values()) if stacks else None
    return {slug: _schema(outputs, frames) for slug, outputs in sockets.items()}


def _schema(outputs: list[Output], frames: int | None) -> Document:
    values = [_value(output) for output in outputs]
    value = values[0] if all(each == values[0] for each in values) else {"allOf": values}
    shapes = [_list(value), _list({**_list(value), "maxItems": 1})]
    what = "One value per frame, in stack order"
    if (frames or 1) == 1:
        shapes, what = [value, *shapes], "One value per image"
    if any(output.column for output in outputs):
        named = {"type": "object"}
        shapes = [named, _list(named), *(shapes if len({o.column for o in outputs}) == 1 else ())]
    if frames is None:
        point = {"properties": {"probability": value}, "required": ["name", "probability"]}
        points = {"type": "array", "items": {"type": "object", **point}}
        shapes.append({"type": "object", "properties": {"points": points}, "required": ["points"]})
        what += ", or named points"
    return {"title": f"{what}. Higher means more likely positive.", "anyOf": shapes}


def _value(output: Output) -> Document:
    """One value. The names of classes are not listed, since their letter case does not matter."""
    if output.values == "decisions":
        return {"anyOf": [{"enum": [0, 1, False, True]}, {"type": "string"}]}
    if output.takes_classes:
        return {"type": ["number", "boolean", "string"]}
    bounds = output.bounds or ((0, 1) if output.values == "probabilities" else None)
    return {"type": "number"} | ({"minimum": bounds[0], "maximum": bounds[1]} if bounds else {})


def _list(items: Document) -> Document:
    return {"type": "array", "items": items, "minItems": 1}
