"""Scores from the jobs of an algorithm phase. No message repeats what an algorithm wrote."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from rarescore.arrays import Floats
from rarescore.cases.model import Submission
from rarescore.cases.settings import CaseSettings
from rarescore.display import counted, first_few, quoted
from rarescore.errors import InputError, LabelsError
from rarescore.files.sources import Source
from rarescore.files.tables.numbers import as_float
from rarescore.grand_challenge.jobs import Job, read_jobs
from rarescore.remarks import Remarks

_KINDS = {
    type(None): "null (NaN arrives as null)",
    bool: "a boolean",
    str: "text",
    list: "a list",
    dict: "an object",
}


def read_job_scores(
    job_list: Source,
    stacks: Mapping[str, int] | None,
    settings: CaseSettings,
    remarks: Remarks,
) -> Submission:
    """Every job's scores, in the order of `stacks`. Without them, only outputs are checked."""
    jobs_of: dict[str, list[Job]] = defaultdict(list)
    for job in read_jobs(job_list):
        jobs_of[job.image_name(settings.input_socket)].append(job)
    scores: dict[str, Floats] = {}
    parts: dict[str, Floats] = {}
    _check_jobs_against_stacks(jobs_of, stacks, job_list.name, remarks)
    for stack, jobs in jobs_of.items():
        for job in jobs:
            try:
                values = read_output(
                    job.output(settings.output_socket, job_list), job.title, remarks
                )
                if stacks and stack in stacks:
                    require_frames(len(values), stacks[stack], f"{job.title}: the output")
            except InputError as error:
                remarks.problem(error)
            else:
                scores[stack] = parts[job.title] = values
    ordered = [scores[stack] for stack in stacks or jobs_of if stack in scores]
    return Submission({settings.outputs[0]: np.concatenate([np.empty(0), *ordered])}, parts)


def require_frames(scores: int, frames: int, subject: str) -> None:
    """Refuse a list that is not as long as its stack."""
    if scores != frames:
        raise InputError(
            f"{subject} has {counted(scores, 'score')} but the stack has "
            f"{counted(frames, 'frame')}. Write one score per frame, in stack order."
        )


def _check_jobs_against_stacks(
    jobs_of: Mapping[str, list[Job]], stacks: Mapping[str, int] | None, name: str, remarks: Remarks
) -> None:
    """The platform runs one job per image in the archive, so a mismatch is the organiser's."""
    remedy = "The phase's archive and the labels must hold the same stacks, each once."
    for stack, jobs in jobs_of.items():
        if len(jobs) > 1:
            fault = f"{jobs[0].title} and {jobs[1].title} are duplicates: they ran on one stack"
            remarks.problem(
                LabelsError(f"{fault}, {quoted(stack)}. {remedy}", public=f"{fault}. {remedy}")
            )
        if stacks is not None and stack not in stacks:
            fault = f"{jobs[0].title} ran on an unknown stack, which the labels do not have"
            remarks.problem(
                LabelsError(f"{fault}: {quoted(stack)}. {remedy}", public=f"{fault}. {remedy}")
            )
    if stacks is None and not jobs_of:
        raise InputError(f"{name}: the list of jobs is empty. Run the algorithm on the stacks.")
    if stacks is not None and (missing := [stack for stack in stacks if stack not in jobs_of]):
        fault = f"{name}: a job is missing for {len(missing):,} of {counted(len(stacks), 'stack')}"
        remarks.problem(
            LabelsError(f"{fault}: {first_few(missing)}. {remedy}", public=f"{fault}. {remedy}")
        )


def read_output(output: Any, title: str, remarks: Remarks) -> Floats:
    """One job's output as scores. [[s], ...] is read as [s, ...]."""
    if not isinstance(output, list):
        raise InputError(
            f"{title}: the output is not a list. Write a flat JSON list with one score per frame."
        )
    if output and all(type(value) is list for value in output):
        widths = set(map(len, output))
        if widths != {1}:
            advice = (
                "For [p0, p1] write p1 alone, the positive class's; for two logits, write the "
                "second minus the first."
                if widths == {2}
                else "Write a flat list with one score per frame."
            )
            raise InputError(f"{title}: the output holds lists where scores belong. {advice}")
        output = [value for (value,) in output]
    floats = set(map(type, output)) <= {float}
    scores = np.array(output if floats else list(map(as_float, output)), dtype=np.float64)
    for frame in np.flatnonzero(~np.isfinite(scores)).tolist():
        kind = _KINDS.get(type(output[frame]), "NaN" if math.isnan(scores[frame]) else "infinite")
        remarks.problem(
            InputError(
                f"{title}, frame {frame} (counted from 0): the score is {kind}. "
                "Write a finite number for every frame."
            )
        )
    return scores
