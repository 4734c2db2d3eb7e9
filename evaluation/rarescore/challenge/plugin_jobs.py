"""Which cases the jobs that a plug-in read account for, and what their inputs' names give away.

A task such as lesions reads no row as no mark, so a missing job would only lower the Score. Each
case must therefore be some job's, unless a single job has the whole test set.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from rarescore.display import counted, first_few
from rarescore.grand_challenge.jobs import Job, SocketValue
from rarescore.inputs.cases import CaseTable
from rarescore.inputs.ids import stem
from rarescore.messages import LabelsError, Messages

_ONE_JOB_EACH = "The phase's archive and the labels must hold the same cases, each once."
_WORD_WITH_DIGIT = re.compile(r"(?<![^\W_])[^\W\d_]*\d[^\W_]*")


class Account(NamedTuple):
    """What is known of the cases that have no row."""

    empty: Sequence[str] = ()
    """Those on which a job ran."""
    fault: LabelsError | None = None
    """For the others, if the task takes a table without them. An algorithm may have left them out,
    so the task's own refusal comes first."""


def account_for_cases(
    ids_of_jobs: Sequence[tuple[Job, Collection[str]]],
    cases: CaseTable,
    name: str,
    messages: Messages,
) -> Account:
    """Refuse repeated and missing jobs. Each job comes with the ids in its rows.

    A job's cases are those of its rows, or else the one that its input is named after. A job with
    neither stands for one of the cases that are left over.
    """
    jobs: dict[tuple[str, frozenset[str]], Job] = {}
    with_rows: set[str] = set()
    for job, ids in ids_of_jobs:
        own, of_rows = _case_of(job, cases), cases_named(ids, cases)
        with_rows |= of_rows
        work = own or repr(inputs_of(job)), frozenset(of_rows or filter(None, [own]))
        if jobs.setdefault(work, job) is not job:
            fault = f"{jobs[work].title} and {job.title} are duplicates. {_ONE_JOB_EACH}"
            messages.problem(LabelsError(fault, public=fault))
    covered = {case for _, of_job in jobs for case in of_job}
    scored = (
        case for case, counts in zip(public_ids(cases), cases.included, strict=True) if counts
    )
    left, empty = [case for case in scored if case not in covered], sorted(covered - with_rows)
    if len(left) <= sum(not of_job for _, of_job in jobs):
        return Account(empty + left)
    if len(jobs) == 1 and all(of_job != {given} for given, of_job in jobs):
        return Account(empty)
    if any(len(of_job) > 1 for _, of_job in jobs):
        return Account(empty, _missing_jobs(left, name))
    messages.problem(_missing_jobs(left, name))
    return Account(empty)


def _missing_jobs(left: Sequence[str], name: str) -> LabelsError:
    remedy = (
        f"{_ONE_JOB_EACH} If they do, have read_job give a row with only an id for each case that "
        "has nothing."
    )
    return LabelsError(
        f"{name}: no job accounts for {counted(len(left), 'case')}: {first_few(left)}. {remedy}",
        public=f"{name}: no job accounts for some of the cases. {remedy}",
    )


def public_ids(cases: CaseTable) -> Sequence[str]:
    """What participants call the cases."""
    return cases.public_ids or cases.names


def cases_named(names: Collection[str], cases: CaseTable) -> set[str]:
    """The public id of each case that alone goes by one of the names, whatever its extension."""
    fits = (cases.index.fitting(name, any_extension=True) for name in names)
    return {public_ids(cases)[rows[0]] for rows in fits if len(rows) == 1}


def _case_of(job: Job, cases: CaseTable) -> str | None:
    """The case that a job's inputs are named after, if they are."""
    named = cases_named(_input_names(job), cases)
    return named.pop() if len(named) == 1 else None


def inputs_of(job: Job) -> dict[str, Any]:
    """Under each socket's slug, the name of its image or file, or its value."""

    def content(given: SocketValue) -> Any:
        if given.image:
            return given.image.name
        if given.value is None and given.file:
            return unquote(PurePosixPath(urlsplit(str(given.file)).path).name)
        return given.value

    return {socket.slug: content(each) for each in job.inputs if (socket := each.described)}


def _input_names(job: Job) -> list[str]:
    return [name for name in inputs_of(job).values() if isinstance(name, str) and name]


def masked(text: str, job: Job, cases: CaseTable | None) -> str:
    """A reader's text without the names of a job's inputs, or any part that could tell of one."""
    names = _input_names(job)
    hidden = {*names, *map(stem, names)}
    hidden |= {word for name in names for word in _WORD_WITH_DIGIT.findall(stem(name))}
    # A reader may cut a word. Shorter pieces are left, or "from 0 to 1" would tell of the name.
    pieces = (word for word in _WORD_WITH_DIGIT.findall(text) if len(word) > 2)
    hidden |= {piece for piece in pieces if piece.casefold() in " ".join(names).casefold()}
    hidden |= {own for own in (cases and cases.ids) or () if any(own in name for name in names)}
    longest_first = sorted(filter(None, hidden), key=len, reverse=True)
    if not longest_first:
        return text
    pattern = rf"(?<![^\W_])({'|'.join(map(re.escape, longest_first))})(?![^\W_])"
    return re.sub(pattern, "[hidden]", text, flags=re.IGNORECASE)
