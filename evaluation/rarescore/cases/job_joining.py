"""Putting the outputs of an algorithm's jobs in the order of the labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rarescore.arrays import Floats
from rarescore.cases.ids import check_unique, match_cases, stem
from rarescore.cases.job_outputs import JobOutput, read_job_output
from rarescore.cases.model import Cases, Submission
from rarescore.cases.settings import CaseSettings, Output
from rarescore.display import counted, first_few
from rarescore.errors import InputError, LabelsError, UsageError
from rarescore.files.sources import Source
from rarescore.files.tables.columns import Column
from rarescore.grand_challenge.jobs import Job, read_jobs
from rarescore.remarks import Remarks

Written = list[tuple[Job, JobOutput]]
Aligned = tuple[dict[Output, Floats], dict[str, Floats], list[Column]]


def read_job_scores(
    job_list: Source, cases: Cases | None, settings: CaseSettings, remarks: Remarks
) -> Submission:
    """Every job's outputs, in the order of `cases`.

    Without cases, the submission's columns say what each value belongs to: `stack` and `index`,
    or `id`.
    """
    jobs = read_jobs(job_list)
    if not jobs and not (cases and cases.stacks):
        raise InputError(f"{job_list.name}: the list of jobs is empty. Run the algorithm first.")
    if cases and not (cases.stacks or cases.ids):
        message = "The labels have no ids, so jobs cannot be joined to them. Add an id column."
        raise LabelsError(message, public=message)
    sockets: dict[str, list[Output]] = defaultdict(list)
    for output in settings.outputs:
        sockets[output.socket].append(output)
    local = jobs and settings.submission is None
    if local and any(all(job.only_links(slug, job_list) for job in jobs) for slug in sockets):
        raise UsageError(
            f"{job_list.name}: this list of jobs holds only links to their outputs, as the "
            "platform gives it. Download them with `rarescore collect`, and give that folder."
        )
    frames: Sequence[int | None] = [None] * len(jobs)
    if cases and cases.stacks:
        ran_on = _match_images(jobs, cases, job_list.name, settings, remarks)
        frames = [cases.stacks.get(stack) for stack in ran_on]
    aligned: list[Aligned] = []
    for slug, outputs in sockets.items():
        written: Written = []
        for job, size in zip(jobs, frames, strict=True):
            title = f"{job.title}, {slug}" if len(sockets) > 1 else job.title
            try:
                document = job.output(slug, job_list)
                written.append((job, read_job_output(document, outputs, title, remarks, size)))
            except InputError as error:
                remarks.problem(error)
        if any(each.ids is not None for _, each in written):
            aligned.append(_by_point(written, outputs, cases, job_list.name, remarks))
            continue
        if cases and not cases.stacks and not remarks.problems:
            _require_cases_as_images(written, cases, settings)
            _match_images(jobs, cases, job_list.name, settings, remarks)
        aligned.append(_by_image(written, outputs, cases, settings, remarks))
    values = {output: numbers for read, _, _ in aligned for output, numbers in read.items()}
    return Submission({output: values[output] for output in settings.outputs}, *aligned[0][1:])


def _require_cases_as_images(written: Written, cases: Cases, settings: CaseSettings) -> None:
    """Where jobs are neither as many as the cases nor named as any, each must name its cases."""
    images = (job.image_name(settings.input_socket) for job, _ in written)
    unnamed = set(cases.ids or ()).isdisjoint(map(_naming(cases, settings), images))
    if unnamed and len(written) != cases.count and not any(each.listed for _, each in written):
        raise InputError(
            f"{written[0][0].title}: the output is one number, but a job has several cases. Write "
            "points, each with its name and probability."
        )


def _joined(written: Written, outputs: Sequence[Output]) -> dict[Output, Floats]:
    return {
        output: np.concatenate([np.empty(0), *(each.values[output] for _, each in written)])
        for output in outputs
    }


def _by_point(
    written: Written, outputs: Sequence[Output], cases: Cases | None, name: str, remarks: Remarks
) -> Aligned:
    for job in (job for job, each in written if each.ids is None):
        raise InputError(f"{job.title}: other jobs wrote points, and this did not. Write points.")
    ids = [point for _, each in written for point in each.ids or ()]
    titles = [job.title for job, each in written for _ in each.ids or ()]
    check_unique(ids, name, "point name", titles.__getitem__, remarks)
    values = _joined(written, outputs)
    order = match_cases(ids, cases, name, "point name", remarks) if cases else None
    if order is None:
        return values, {}, [Column("id", ids)]
    return {output: numbers[order] for output, numbers in values.items()}, {}, []


def _by_image(
    written: Written,
    outputs: Sequence[Output],
    cases: Cases | None,
    settings: CaseSettings,
    remarks: Remarks,
) -> Aligned:
    images = [job.image_name(settings.input_socket) for job, _ in written]
    sizes = [len(each.values[outputs[0]]) for _, each in written]
    stacked = cases.stacks if cases else any(each.listed for _, each in written)
    parts = {job.title: each.values[outputs[0]] for job, each in written} if stacked else {}
    if cases is None:
        _require_one_job_each([job for job, _ in written], images, "image", remarks)
        names = [image for image, size in zip(images, sizes, strict=True) for _ in range(size)]
        index = Column("index", lambda: [str(frame) for size in sizes for frame in range(size)])
        columns = [Column("stack", names), index] if stacked else [Column("id", names)]
        return _joined(written, outputs), parts, columns
    for (job, _), size in zip(written, sizes, strict=True):
        if size != 1 and not stacked:
            fault = f"the output has {counted(size, 'score')} for one image. Write one number."
            remarks.problem(InputError(f"{job.title}: {fault}"))
    of_image = dict(zip(map(_naming(cases, settings), images), written, strict=True))
    ordered = [of_image[key] for key in cases.stacks or cases.ids or () if key in of_image]
    return _joined(ordered, outputs), parts, []


def _naming(cases: Cases, settings: CaseSettings) -> Callable[[str], str]:
    """From the name of a job's image to what the labels call it."""
    if stacks := cases.stacks:

        def stack(image: str) -> str:
            number = image.partition(".")[0]
            numbered = settings.stack_size and image not in stacks and number.isdecimal()
            return (number.lstrip("0") or "0") if numbered else image

        return stack
    ids = list(cases.ids or ())
    exact = dict(zip([*ids, *(cases.public_ids or ids)], ids * 2, strict=True))
    stems = Counter(map(stem, exact))
    loose = {stem(name): case for name, case in exact.items() if stems[stem(name)] == 1}
    return lambda image: exact.get(image) or loose.get(stem(image), image)


def _match_images(
    jobs: Sequence[Job], cases: Cases, name: str, settings: CaseSettings, remarks: Remarks
) -> list[str]:
    """The platform runs one job per image in the archive, so a mismatch is the organiser's."""
    noun = "stack" if cases.stacks else "image"
    wanted: Mapping[str, object] = cases.stacks or dict.fromkeys(cases.ids or ())
    images = [job.image_name(settings.input_socket) for job in jobs]
    keys = list(map(_naming(cases, settings), images))
    _require_one_job_each(jobs, keys, noun, remarks)
    for job, key in zip(jobs, keys, strict=True):
        if key not in wanted:
            fault = f"{job.title} ran on an unknown {noun}, which the labels do not have"
            remarks.problem(_archive_fault(fault, [key], noun))
    ran = set(keys)
    if missing := [key for key in wanted if key not in ran]:
        fault = f"{name}: a job is missing for {len(missing):,} of {counted(len(wanted), noun)}"
        remarks.problem(_archive_fault(fault, missing, noun))
    return keys


def _require_one_job_each(
    jobs: Sequence[Job], images: Sequence[str], noun: str, remarks: Remarks
) -> None:
    first: dict[str, Job] = {}
    for job, image in zip(jobs, images, strict=True):
        if first.setdefault(image, job) is not job:
            fault = f"{first[image].title} and {job.title} are duplicates: they ran on one {noun}"
            remarks.problem(_archive_fault(fault, [image], noun))


def _archive_fault(fault: str, names: Sequence[str], noun: str) -> LabelsError:
    remedy = f"The phase's archive and the labels must hold the same {noun}s, each once."
    if noun == "image":
        remedy += " Stacks need the labels that `rarescore pack` wrote, or stack_size."
    return LabelsError(f"{fault}: {first_few(names)}. {remedy}", public=f"{fault}. {remedy}")
