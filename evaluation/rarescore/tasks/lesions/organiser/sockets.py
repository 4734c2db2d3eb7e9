"""What a job of a lesion phase reads and must write: checks for `rehearse`, and JSON schemas."""

from collections.abc import Sequence
from functools import partial

from rarescore.files.output import Document
from rarescore.files.sources import open_files
from rarescore.grand_challenge.validation import check_annotations
from rarescore.messages import InputError, Messages, UsageError
from rarescore.organiser.sockets import (
    ANY_IMAGE,
    OutputSocket,
    Sockets,
    Written,
    input_path_of,
    usual_image_path,
)
from rarescore.tasks.lesions.inputs import voxels
from rarescore.tasks.lesions.inputs.images import geometry_of
from rarescore.tasks.lesions.inputs.marks import read_case_score
from rarescore.tasks.lesions.inputs.objects import read_document
from rarescore.tasks.lesions.inputs.predictions import (
    CASE_SCORE_SOCKET,
    MARKS_SOCKET,
)
from rarescore.tasks.lesions.model import CaseRecord, ClassScheme, Form, Shape
from rarescore.tasks.lesions.placing import axes_of, fault_of_marks, on_image
from rarescore.tasks.lesions.settings import LesionSettings


def job_sockets(settings: LesionSettings, schemes: Sequence[ClassScheme]) -> Sockets:
    """The sockets that the settings name, or else ones with plain names."""
    if settings.shape is None:
        raise UsageError(
            "Nothing says what a job should write. Keep the stacks beside the cases.json that "
            '`rarescore pack` wrote, or set shape to "points", "boxes" or "maps" in --settings.'
        )
    slug = settings.output_socket or MARKS_SOCKET
    if settings.shape == "maps":
        path = settings.output_path or usual_image_path(slug)
        outputs = [OutputSocket(slug, path, _check_map, is_image=True)]
    else:
        check = partial(_check_marks, settings.shape, settings, schemes)
        outputs = [OutputSocket(slug, settings.output_path or f"{slug}.json", check)]
    if settings.jobs_give_case_scores:
        slug = settings.case_score_socket or CASE_SCORE_SOCKET
        path = settings.case_score_path or f"{slug}.json"
        outputs.append(OutputSocket(slug, path, partial(_check_case_score, settings)))
    given = settings.input_socket or ANY_IMAGE
    return Sockets(given, input_path_of(given, settings), outputs, settings.further_paths or {})


def output_schemas(settings: LesionSettings, schemes: Sequence[ClassScheme]) -> dict[str, Document]:
    """What each JSON output must hold to be scored, by its socket. A map is an image."""
    schemas = {}
    if settings.shape in ("points", "boxes"):
        schemas[settings.output_socket or MARKS_SOCKET] = _marks_schema(settings, schemes)
    if settings.jobs_give_case_scores:
        slug = settings.case_score_socket or CASE_SCORE_SOCKET
        schemas[slug] = _case_score_schema(settings)
    return schemas


def _marks_schema(settings: LesionSettings, schemes: Sequence[ClassScheme]) -> Document:
    numbers = {"type": "array", "items": {"type": "number"}, "maxItems": 3}
    point = numbers | {"minItems": settings.axes or 2}
    corners = {"type": "array", "items": point, "minItems": 4, "maxItems": 4}
    required: Document = {"point": point} if settings.shape == "points" else {"corners": corners}
    if len(schemes) < 2 and (settings.mark_name or any(len(each.names) > 1 for each in schemes)):
        required["name"] = {"type": "string", "minLength": 1}
    needs_scores = settings.needs_scores and settings.mark_name is None  # another name needs none
    if needs_scores or settings.strict_entries:
        required["probability"] = {"type": "number"}
    entry = {"type": "object", "properties": required, "required": list(required)}
    return {
        "title": f"The {settings.shape} that mark the lesions in one case.",
        "type": "object",
        "properties": {settings.shape: {"type": "array", "items": entry}},
        "required": [settings.shape],
    }


def _case_score_schema(settings: LesionSettings) -> Document:
    allowed: dict[str, Document] = {
        "decisions": {"enum": [0, 1]},
        "probabilities": {"minimum": 0, "maximum": 1},
    }
    return {
        "title": "One number for the case. Higher means more likely to have a lesion.",
        "type": "number",
        **allowed.get(settings.case_output.values, {}),
    }


def _check_map(written: Written) -> None:
    grid = geometry_of(written.input_image)
    voxels.read_map(open_files(written.file).sources[0], written.name, grid.size, grid)


def _check_marks(
    shape: Shape, settings: LesionSettings, schemes: Sequence[ClassScheme], written: Written
) -> None:
    case = on_image(CaseRecord(id=written.input_image.stem), written.input_image)
    form = Form(shape, settings.axes or (axes_of(case) if shape == "points" else 2))
    marks = read_document(written.document, written.name, 0, form, settings, Messages(), schemes)
    if len(schemes) < 2:  # several classes need a socket that takes any JSON
        check_annotations(written.document, form.shape, written.name)
    if fault := fault_of_marks(marks.place, form, case, settings.coordinates):
        raise InputError(f"{written.name}: {fault}")


def _check_case_score(settings: LesionSettings, written: Written) -> None:
    read_case_score(written.document, written.name, settings)
