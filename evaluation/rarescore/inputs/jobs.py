"""The outputs of an algorithm's jobs, in the order of the labels.

An output is told by its shape. No public message repeats what an algorithm wrote.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rarescore.arrays import Floats
from rarescore.display import counted, first_few, quoted
from rarescore.files.columns import Column, as_float, as_text, columns_named
from rarescore.files.sources import Source
from rarescore.grand_challenge.jobs import Job, read_jobs
from rarescore.inputs.cases import CaseTable, match_cases
from rarescore.inputs.classes import same_classes
from rarescore.inputs.ids import check_unique
from rarescore.inputs.outputs import (
    CaseScores,
    CaseSettings,
    Output,
    invalid,
    read_values,
    value_noun,
    wanted,
    with_other_class,
)
from rarescore.messages import InputError, LabelsError, Messages, UsageError
from rarescore.spelling import value_key

_JSON_TYPES = {
    type(None): "null (NaN arrives as null)",
    bool: "a boolean",
    str: "text",
    list: "a list",
    dict: "an object",
}


class JobOutput(NamedTuple):
    """The values that one job wrote in one socket."""

    values: Mapping[Output, Floats]
    ids: list[str] | None = None
    """The names of its points, if it wrote points."""
    listed: bool = False
    """Whether it wrote a list, with a value per frame."""


class _JobResult(NamedTuple):
    """A job, with what it wrote in one socket."""

    job: Job
    output: JobOutput


def read_job_scores(
    job_list: Source,
    cases: CaseTable | None,
    settings: CaseSettings,
    messages: Messages,
    classes: Column | None = None,
    *,
    public: bool = False,
) -> CaseScores:
    """Every job's outputs, in the order of `cases`.

    Without cases, the submission's columns say what each value belongs to: `stack` and `index`,
    or `id`. `classes` are the labels', whose names a decision may be given as.
    """
    jobs = read_jobs(job_list)
    told = {o: with_other_class(o, classes, settings.ignore or ()) for o in settings.job_outputs}
    outputs_in: dict[str, list[Output]] = defaultdict(list)
    for output in told.values():
        outputs_in[output.socket].append(output)
    _require_joinable(jobs, job_list, cases, list(outputs_in), public=public)

    def match(cases: CaseTable) -> list[str]:
        images = [job.image_name(settings.input_socket) for job in jobs]
        return match_jobs(jobs, images, cases, job_list.name, messages, settings.stack_size)

    frames: Sequence[int | None] = [None] * len(jobs)
    if cases and cases.stacks:
        frames = [cases.stacks.get(stack) for stack in match(cases)]
    per_socket = []
    for socket, outputs in outputs_in.items():
        results = []
        for job, size in zip(jobs, frames, strict=True):
            title = f"{job.title}, {socket}" if len(outputs_in) > 1 else job.title
            try:
                written = read_job_output(
                    job.output(socket, job_list), outputs, title, messages, size
                )
                results.append(_JobResult(job, written))
            except InputError as error:
                messages.problem(error)
        if any(result.output.ids is not None for result in results):
            per_socket.append(_join_by_point(results, outputs, cases, job_list.name, messages))
        elif cases is None:
            per_socket.append(_in_job_order(results, outputs, settings, messages))
        else:
            if not cases.stacks and not messages.problems:
                _require_one_case_per_job(results, cases, settings)
                match(cases)
            per_socket.append(_join_by_image(results, outputs, cases, settings, messages))
    values = {output: scores for each in per_socket for output, scores in each.outputs.items()}
    return replace(per_socket[0], outputs={told[each]: values[each] for each in settings.outputs})


def _require_joinable(
    jobs: Sequence[Job],
    job_list: Source,
    cases: CaseTable | None,
    sockets: Sequence[str],
    *,
    public: bool,
) -> None:
    if not jobs and not (cases and cases.stacks):
        raise InputError(f"{job_list.name}: the list of jobs is empty. Run the algorithm first.")
    if cases and not (cases.stacks or cases.ids):
        message = "The labels have no ids, so jobs cannot be joined to them. Add an id column."
        raise LabelsError(message, public=message)
    local = jobs and not public
    if local and any(all(job.only_links(slug, job_list) for job in jobs) for slug in sockets):
        raise UsageError(
            f"{job_list.name}: this list of jobs holds only links to their outputs, as the "
            "platform gives it. Download them with `rarescore collect`, and give that folder."
        )


def _require_one_case_per_job(
    results: Sequence[_JobResult], cases: CaseTable, settings: CaseSettings
) -> None:
    """Refuse single numbers from jobs that are neither as many as the cases nor named as any."""
    images = (result.job.image_name(settings.input_socket) for result in results)
    unnamed = set(cases.ids or ()).isdisjoint(map(_case_namer(cases, settings.stack_size), images))
    if unnamed and len(results) != cases.count and not any(r.output.listed for r in results):
        raise InputError(
            f"{results[0].job.title}: the output is one number, but a job has several cases. Write "
            "points, each with its name and probability."
        )


def _concatenate(results: Sequence[_JobResult], outputs: Sequence[Output]) -> dict[Output, Floats]:
    return {
        output: np.concatenate([np.empty(0), *(each.output.values[output] for each in results)])
        for output in outputs
    }


def _scores_per_job(results: Sequence[_JobResult], output: Output) -> dict[str, Floats]:
    return {result.job.title: result.output.values[output] for result in results}


def _join_by_point(
    results: Sequence[_JobResult],
    outputs: Sequence[Output],
    cases: CaseTable | None,
    name: str,
    messages: Messages,
) -> CaseScores:
    """Each point is the case whose id is the point's name."""
    for job in (result.job for result in results if result.output.ids is None):
        raise InputError(f"{job.title}: other jobs wrote points, and this did not. Write points.")
    ids = [point for result in results for point in result.output.ids or ()]
    titles = [result.job.title for result in results for _ in result.output.ids or ()]
    check_unique(ids, name, "point name", titles.__getitem__, messages)
    values = _concatenate(results, outputs)
    order = match_cases(ids, cases, name, "point name", messages) if cases else None
    if order is None:
        return CaseScores(values, columns=[Column("id", ids)])
    return CaseScores({output: scores[order] for output, scores in values.items()})


def _in_job_order(
    results: Sequence[_JobResult],
    outputs: Sequence[Output],
    settings: CaseSettings,
    messages: Messages,
) -> CaseScores:
    """The values as the jobs list them, with columns that name each value's image and frame."""
    jobs = [result.job for result in results]
    images = [job.image_name(settings.input_socket) for job in jobs]
    _require_one_job_each(jobs, images, "image", messages)
    sizes = [len(result.output.values[outputs[0]]) for result in results]
    names = [image for image, size in zip(images, sizes, strict=True) for _ in range(size)]
    values = _concatenate(results, outputs)
    if not any(result.output.listed for result in results):
        return CaseScores(values, columns=[Column("id", names)])
    index = Column("index", lambda: [str(frame) for size in sizes for frame in range(size)])
    by_stack = _scores_per_job(results, outputs[0])
    return CaseScores(values, scores_by_stack=by_stack, columns=[Column("stack", names), index])


def _join_by_image(
    results: Sequence[_JobResult],
    outputs: Sequence[Output],
    cases: CaseTable,
    settings: CaseSettings,
    messages: Messages,
) -> CaseScores:
    """Each job ran on one stack of the labels, or on one case."""
    for result in () if cases.stacks else results:
        if (size := len(result.output.values[outputs[0]])) != 1:
            fault = f"the output has {counted(size, 'score')} for one image. Write one number."
            messages.problem(InputError(f"{result.job.title}: {fault}"))
    name_in_labels = _case_namer(cases, settings.stack_size)
    result_of = {name_in_labels(r.job.image_name(settings.input_socket)): r for r in results}
    ordered = [result_of[name] for name in cases.stacks or cases.ids or () if name in result_of]
    by_stack = _scores_per_job(results, outputs[0]) if cases.stacks else {}
    return CaseScores(_concatenate(ordered, outputs), scores_by_stack=by_stack)


def _case_namer(cases: CaseTable, stack_size: int | None) -> Callable[[str], str]:
    """A function from the name of a job's image to the stack or id that the labels have for it.

    With `stack_size`, stacks are numbered, so 007.tiff is stack 7. An unknown name is unchanged.
    """
    if stacks := cases.stacks:

        def stack_name(image: str) -> str:
            number = image.partition(".")[0]
            numbered = stack_size and image not in stacks and number.isdecimal()
            return (number.lstrip("0") or "0") if numbered else image

        return stack_name
    ids = list(cases.ids or ())

    def case_name(image: str) -> str:
        row = cases.index.row(image)
        # The platform converts images, so an extension may differ even where the ids need theirs.
        rows = cases.index.fitting(image, any_extension=True) if row is None else [row]
        return ids[rows[0]] if len(rows) == 1 else image

    return case_name


def match_jobs(
    jobs: Sequence[Job],
    images: Sequence[str],
    cases: CaseTable,
    name: str,
    messages: Messages,
    stack_size: int | None = None,
) -> list[str]:
    """For each job, the stack or id of the labels that its image is. Each must have one job.

    The platform runs one job per image in the archive, so a mismatch is the organiser's fault.
    """
    noun = "stack" if cases.stacks else "image"
    wanted: Mapping[str, object] = cases.stacks or dict.fromkeys(cases.ids or ())
    ran_on = list(map(_case_namer(cases, stack_size), images))
    _require_one_job_each(jobs, ran_on, noun, messages)
    for job, image in zip(jobs, ran_on, strict=True):
        if image not in wanted:
            fault = f"{job.title} ran on an unknown {noun}, which the labels do not have"
            messages.problem(_archive_fault(fault, [image], noun))
    with_job = set(ran_on)
    if missing := [image for image in wanted if image not in with_job]:
        fault = f"{name}: a job is missing for {len(missing):,} of {counted(len(wanted), noun)}"
        messages.problem(_archive_fault(fault, missing, noun))
    return ran_on


def _require_one_job_each(
    jobs: Sequence[Job], images: Sequence[str], noun: str, messages: Messages
) -> None:
    first: dict[str, Job] = {}
    for job, image in zip(jobs, images, strict=True):
        if first.setdefault(image, job) is not job:
            fault = f"{first[image].title} and {job.title} are duplicates: they ran on one {noun}"
            messages.problem(_archive_fault(fault, [image], noun))


def _archive_fault(fault: str, names: Sequence[str], noun: str) -> LabelsError:
    remedy = f"The phase's archive and the labels must hold the same {noun}s, each once."
    if noun == "image":
        remedy += " Stacks need the labels that `rarescore pack` wrote, or stack_size."
    return LabelsError(f"{fault}: {first_few(names)}. {remedy}", public=f"{fault}. {remedy}")


def read_job_output(
    document: Any,
    outputs: Sequence[Output],
    title: str,
    messages: Messages,
    frames: int | None = None,
) -> JobOutput:
    """Check a socket's parsed content against the `outputs` that it serves.

    With `frames`, the job ran on a stack and owes one value per frame. Without, any shape will do.
    """
    name_of = output_names(outputs)
    names = list(dict.fromkeys(name_of.values()))
    if isinstance(document, dict) and "points" in document and frames is None:
        if len(names) > 1:
            raise _needs_names(title, names)
        return _read_points(document["points"], outputs, title, messages)
    read, listed = {}, False
    for output, name in name_of.items():
        content, place = document, title
        if len(names) > 1 or (output.column and _holds_objects(document)):
            content, place = _value_under(document, name, names, title), f"{title}, {quoted(name)}"
        listed = isinstance(content, list)
        if listed:
            read[output] = _read_list(content, place, messages, output)
        elif isinstance(content, dict) or (frames or 1) > 1:
            forms = "" if frames else ', one number, or a "Multiple points" object'
            raise InputError(
                f"{place}: the output is not a list. Write a flat JSON list with one "
                f"{value_noun(output)} per frame{forms}."
            )
        else:
            read[output] = _checked_numbers([content], output, place, "", messages)
        expected = len(read[outputs[0]]) if frames is None else frames
        require_frames(len(read[output]), expected, f"{place}: the output")
    return JobOutput(read, listed=listed)


def output_names(outputs: Sequence[Output]) -> dict[Output, str]:
    """Each output's key in a JSON object: its column, or its class where the classes differ."""
    one_class = all(same_classes(outputs[0].positives, output.positives) for output in outputs)
    return {
        output: output.column or ("" if one_class else "+".join(output.positives)) or "score"
        for output in outputs
    }


def require_frames(scores: int, frames: int, subject: str) -> None:
    """Refuse a list that is not as long as its stack."""
    if scores != frames:
        raise InputError(
            f"{subject} has {counted(scores, 'score')} but the stack has "
            f"{counted(frames, 'frame')}. Write one score per frame, in stack order."
        )


def _holds_objects(document: Any) -> bool:
    """Whether a document is a JSON object, or a list of objects."""
    entries = document if isinstance(document, list) else [document]
    return set(map(type, entries)) == {dict}


def _value_under(document: Any, name: str, names: Sequence[str], title: str) -> Any:
    """The value under a key of an object, or the list of such values in a list of objects."""
    if not _holds_objects(document):
        raise _needs_names(title, names)
    if isinstance(document, list):
        return [_value_under(entry, name, names, title) for entry in document]
    found = [name]
    if name not in document:
        # A key that is another output's own name is no loose spelling of this one.
        others = {value_key(other) for other in names} - {value_key(name)}
        keys = [Column(key, []) for key in document if value_key(key) not in others]
        found = [column.name for column in columns_named(keys, name)]
    if len(found) != 1:
        raise _needs_names(title, names, f" has no single {quoted(name)}, and")
    return document[found[0]]


def _needs_names(title: str, names: Sequence[str], fault: str = "") -> InputError:
    return InputError(
        f"{title}: the output{fault} must give a value for each of {first_few(names, 20)}. Write "
        "a JSON object from each name to its number, or to its list with one number per frame.",
        remedy="Or give each metric its own output_socket in the settings.",
    )


def _read_points(
    points: Any, outputs: Sequence[Output], title: str, messages: Messages
) -> JobOutput:
    remedy = 'Write "points" as a list of objects, each with a "name" and a "probability".'
    if not isinstance(points, list):
        raise InputError(f"{title}: the points are not a list. {remedy}")
    for number, point in enumerate(points):
        whole = isinstance(point, dict) and "probability" in point
        if not whole or type(point.get("name")) not in (str, int) or not as_text(point["name"]):
            raise InputError(f"{title}, point {number} (counted from 0) is incomplete. {remedy}")
    given = [point["probability"] for point in points]
    read = {each: _checked_numbers(given, each, title, "point", messages) for each in outputs}
    return JobOutput(read, ids=[as_text(point["name"]) for point in points])


def _read_list(given: list[Any], title: str, messages: Messages, output: Output) -> Floats:
    """A list with a value per frame. [[s], ...] is read as [s, ...]."""
    if given and all(type(value) is list for value in given):
        widths = set(map(len, given))
        if widths != {1}:
            advice = (
                "For [p0, p1] write p1 alone, the positive class's; for two logits, write the "
                "second minus the first."
                if widths == {2}
                else "Write a flat list with one score per frame."
            )
            raise InputError(f"{title}: the output holds lists where scores belong. {advice}")
        given = [value for (value,) in given]
    return _checked_numbers(given, output, title, "frame", messages)


def _checked_numbers(
    given: list[Any], output: Output, title: str, unit: str, messages: Messages
) -> Floats:
    """JSON values as floats. Each that is not of the wanted kind is a problem."""

    def as_numbers() -> Floats:
        floats = set(map(type, given)) <= {float}
        return np.array(given if floats else list(map(as_float, given)), dtype=np.float64)

    def as_cells() -> Column:
        return Column("", [as_text(each).strip() for each in given])

    numbers = read_values(output, as_numbers, as_cells)
    for row in np.flatnonzero(invalid(numbers, output)).tolist():
        number = as_float(given[row])
        kind = "NaN" if math.isnan(number) else "infinite" if math.isinf(number) else "out of range"
        place = f"{title}, {unit} {row} (counted from 0)" if unit else title
        messages.problem(
            InputError(
                f"{place}: the {value_noun(output)} is {_JSON_TYPES.get(type(given[row]), kind)}. "
                f"Write {wanted(output)}{f' for every {unit}' if unit else ''}."
            )
        )
    return numbers
