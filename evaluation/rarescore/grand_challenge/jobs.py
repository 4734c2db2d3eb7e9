"""An evaluation's input folder: the job list, each job's output, and the additional inputs."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from rarescore.display import printable, quoted
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import parse_json
from rarescore.grand_challenge import INPUT_LIST, JOB_LIST, REHEARSAL
from rarescore.messages import InputError, LabelsError


class _Lenient(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)


class _Socket(_Lenient):
    slug: str
    relative_path: str = ""


class _ListedImage(_Lenient):
    name: str
    pk: str | None = None


class SocketValue(_Lenient):
    """One input or output: its socket, and an image, an inline value or a file."""

    socket: _Socket | None = None
    interface: _Socket | None = None  # the older name
    image: _ListedImage | None = None
    value: Any = None
    file: Any = None

    @property
    def described(self) -> _Socket | None:
        """The socket, under whichever name the platform's version gives it."""
        return self.socket or self.interface

    @property
    def is_link(self) -> bool:
        """Whether the content is a file on the platform."""
        return self.value is None and str(self.file).startswith(("https://", "http://"))


class Job(_Lenient):
    """One run of a participant's algorithm. Keys that are not named here are ignored."""

    pk: str | None = None
    """Only a job whose outputs are inline may have none."""
    number: int = 0
    status: str = "Succeeded"
    inputs: list[SocketValue]
    outputs: list[SocketValue]

    @property
    def title(self) -> str:
        """What messages call the job. Its key is known to the participant; its input is not."""
        return f"Job {printable(self.pk[:64]) if self.pk else f'number {self.number}'}"

    def image_name(self, slug: str) -> str:
        """The name of the image that the job was given. It is a hidden name."""
        found = _with_slug(self.inputs, slug)
        if len(found) != 1 or (image := found[0][0].image) is None:
            message = (
                f"{self.title}: there is not exactly one image in the input socket {quoted(slug)}. "
                "Set input_socket in challenge.toml to the phase's own."
            )
            raise LabelsError(message, public=message)
        return image.name

    def output_path(self, slug: str) -> str:
        """Where an output is, from the job list's folder. For an image, that is a folder."""
        _, socket = self._output_in(slug)
        if not self.pk:
            raise InputError(
                f"{self.title}: the list of jobs has neither its output nor its pk. NaN arrives "
                "as null: write a finite number."
            )
        for text in (self.pk, socket.relative_path):
            if text.startswith("/") or "\0" in text or ".." in PurePosixPath(text).parts:
                raise InputError(
                    f"{self.title}: the output's path leads outside the input folder. Write the "
                    "output directly in /output."
                )
        return f"{self.pk}/output/{socket.relative_path}"

    def output(self, slug: str, job_list: Source) -> Any:
        """The parsed output: its file, or else its inline value. Never `example_value`."""
        entry, socket = self._output_in(slug)
        if not self.pk and entry.value is not None:
            return entry.value
        path = self.output_path(slug)
        try:
            data = job_list.beside(path)
        except InputError as error:
            raise InputError(f"{self.title}: {error}") from None
        hint = "If you downloaded the list, run `rarescore collect` again." if entry.is_link else ""
        if data is not None:
            try:
                return parse_json(data, f"{self.title}, output file")
            except InputError as error:
                raise InputError(str(error), public=error.public, remedy=hint) from None
        if entry.value is None:
            raise InputError(
                f"{self.title}: the output is null, or its file is missing or is a link that leads "
                f"outside the input folder. Write /output/{printable(socket.relative_path[:200])} "
                "as a file, with finite numbers.",
                remedy=hint,
            )
        return entry.value

    def only_links(self, slug: str, job_list: Source) -> bool:
        """Whether the output is a link to the platform, and was not downloaded."""
        return any(
            entry.is_link and job_list.beside(f"{self.pk}/output/{socket.relative_path}") is None
            for entry, socket in _with_slug(self.outputs, slug)
        )

    def require_success(self) -> None:
        """Refuse a job that has not succeeded."""
        if self.status.casefold() != "succeeded":
            raise InputError(
                f"{self.title}: the job failed or did not finish (status {quoted(self.status)}). "
                "Read its log, mend the algorithm and submit again."
            )

    def _output_in(self, slug: str) -> tuple[SocketValue, _Socket]:
        self.require_success()
        found = _with_slug(self.outputs, slug)
        if len(found) != 1:
            raise InputError(
                f"{self.title}: there is not exactly one output in the socket {quoted(slug)}. "
                f"Write /output/{slug}.json."
            )
        return found[0]


def _with_slug(values: list[SocketValue], slug: str) -> list[tuple[SocketValue, _Socket]]:
    return [
        (value, socket) for value in values if (socket := value.described) and socket.slug == slug
    ]


def find_job_list(files: FileSet, submission: str | None) -> Source | None:
    """The job list of a platform input folder, or `None` for any other submission.

    `submission` is the kind of phase, where the container must keep to it; locally the content
    decides. An upload may hold a file called predictions.json, so the name alone never does.
    """
    if submission == "file":
        return None
    lists = list(files.sources) if files.single else files.named(JOB_LIST)
    if not lists and files.named(REHEARSAL):
        raise InputError(
            f"{files.name}: a job of this rehearsal failed or has not run. Run `rarescore "
            "rehearse` again to finish it."
        )
    if submission == "algorithm":
        lists = [source for source in lists if str(source.path) == JOB_LIST]
        if not lists:
            raise InputError(
                f"{JOB_LIST} is missing from the input folder. This phase scores algorithm jobs; "
                'for uploaded files the organisers must set submission = "file" in challenge.toml.'
            )
        return lists[0]
    lists = [source for source in lists if _is_job_list(source.json)]
    if len(lists) > 1:
        raise InputError(f"{files.name}: there are {len(lists)} job lists in it. Give one folder.")
    return lists[0] if lists else None


def _is_job_list(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and len(first.keys() & {"pk", "inputs", "outputs"}) > 1


def read_jobs(job_list: Source) -> list[Job]:
    """The jobs, in the order of their keys, so that the platform's order changes no message."""
    try:
        jobs = TypeAdapter(list[Job]).validate_python(job_list.json)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{part!r}]" for part in fault["loc"]) or "the top level"
        raise InputError(
            f"{job_list.name}: this is not the platform's list of jobs (at {place}: "
            f"{fault['msg']}). Give the file as the platform or `rarescore rehearse` wrote it."
        ) from None
    jobs = [job.model_copy(update={"number": number}) for number, job in enumerate(jobs, 1)]
    return sorted(jobs, key=lambda job: job.pk or "")


_SUBMISSION_PATHS = {"predictions.csv", "predictions.zip", "predictions.json"}
"""inputs.json names the upload too, under one of these paths."""


def without_additional_inputs(files: FileSet) -> FileSet:
    """The submission without inputs.json, or anything else that the phase asks for."""
    input_list = next((each for each in files.sources if str(each.path) == INPUT_LIST), None)
    if input_list is None or files.single:
        return files
    additional = {INPUT_LIST, *_listed_paths(input_list)} - _SUBMISSION_PATHS
    # The path of an image is that of its folder.
    kept = [s for s in files.sources if not any(map(s.path.is_relative_to, additional))]
    return replace(files, sources=tuple(kept))


def _listed_paths(input_list: Source) -> list[str]:
    try:
        values = TypeAdapter(list[SocketValue]).validate_json(input_list.read())
    except (InputError, ValidationError):
        return []  # a participant's own file of that name
    sockets = filter(None, (value.described for value in values))
    return [socket.relative_path for socket in sockets if socket.relative_path]
