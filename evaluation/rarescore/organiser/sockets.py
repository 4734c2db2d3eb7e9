"""The sockets of an algorithm phase: where a job reads and writes, and what it must write."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rarescore import limits
from rarescore.challenge.plugin_readers import PluginJob, check_job
from rarescore.challenge.task import AnyTask
from rarescore.display import first_few
from rarescore.files.output import Document
from rarescore.files.stacks import further_inputs
from rarescore.files.text import parse_json
from rarescore.grand_challenge import image_outputs
from rarescore.grand_challenge.case_list import CaseList
from rarescore.grand_challenge.validation import check_annotations
from rarescore.inputs.jobs import read_job_output
from rarescore.inputs.outputs import CaseSettings, Output
from rarescore.messages import InputError, LabelsError, Messages, blame
from rarescore.settings import Settings

ANY_IMAGE = "generic-medical-image"
"""The platform's socket for an image of any kind, whose file lies in /input itself."""


class Input(NamedTuple):
    """One image or JSON file that a job gets."""

    slug: str
    path: str
    """The place under /input of an image's folder, or of a JSON file itself."""
    file: Path

    @property
    def is_image(self) -> bool:
        """Whether it is no JSON file."""
        return self.file.suffix != ".json"

    @property
    def content(self) -> Any:
        """What a job list tells of it: an image's name, or the parsed JSON."""
        if self.is_image:
            return self.file.name
        with blame(LabelsError):
            return parse_json(self.file.read_bytes(), str(self.file))

    def listed(self, name: str) -> Document:
        """The input as the platform lists it. An image has this name there."""
        if self.is_image:
            return _listed_image(self.slug, self.path, name)
        value = {"file": None, "image": None, "value": self.content}
        return value | _described(self.slug, "Anything", "Value", self.path)


class Written(NamedTuple):
    """What one job wrote in one socket, and what it was given."""

    name: str
    """What messages call it: its path under /output."""
    file: Path
    document: Any
    """The parsed JSON, or `None` for an image."""
    input_image: Path
    frames: int


@dataclass(frozen=True)
class OutputSocket:
    """One output of a job: a JSON file, or a folder with one image."""

    slug: str
    path: str
    check: Callable[[Written], object]
    """Raises `InputError` if the task could not score the content."""
    is_image: bool = False

    def find(self, output: Path, shown_as: str) -> list[Path]:
        """The socket's file in a job's output folder, and then any with that image's voxels.

        Messages call the folder `shown_as`.
        """
        place = output / self.path
        if self.is_image:
            files = [f for f in place.glob("*") if f.suffix.lower() in image_outputs.SUFFIXES]
            remedy = f"Write one .mha file into {shown_as}/{self.path}, which all can read."
        else:
            files, remedy = [place], f"Write {shown_as}/{self.path} as a file that all can read."
        if len(files) > 1:
            raise InputError(f"there are {len(files):,} images. {remedy}")
        if not files and (others := sorted(each.name for each in place.glob("*"))):
            raise InputError(f"the platform imports no such file as {first_few(others)}. {remedy}")
        if not files or not _is_plain_file(files[0], output):
            raise InputError(f"there is no output. {remedy}")
        if self.is_image and (voxels := image_outputs.voxel_file(files[0])):
            if voxels not in place.iterdir() or not _is_plain_file(voxels, output):
                raise InputError(f"the file of the image's voxels is not beside it. {remedy}")
            files.append(voxels)
        if any(file.stat().st_size > limits.FILE_BYTES for file in files):
            raise InputError(f"{self.path} is past the limit on file size. Make it smaller.")
        return list(dict.fromkeys(files))

    def require_valid(self, file: Path, input_image: Path, frames: int) -> Any:
        """The parsed JSON, or an image's path, unless the platform or the task would refuse it."""
        if self.is_image:
            image_outputs.check_image(file, self.path)
        document = None if self.is_image else _parsed(file.read_bytes(), self.path)
        self.check(Written(self.path, file, document, input_image, frames))
        return file if self.is_image else document

    def listed(self, pk: str) -> Document:
        """The output of the job `pk`, as the platform lists it."""
        if self.is_image:
            return _listed_image(self.slug, self.path, pk)
        value = {"file": f"{pk}/output/{self.path}", "image": None, "value": None}
        return value | _described(self.slug, "Anything", "File", self.path)


@dataclass(frozen=True)
class Sockets:
    """A phase's input socket with its folder under /input, and its outputs."""

    input: str
    input_path: str
    outputs: Sequence[OutputSocket]
    further_paths: Mapping[str, str] = field(default_factory=dict)
    """The folder under /input of each other image socket that has not the usual one."""
    check_job: Callable[[PluginJob], None] | None = None
    """Checks all of a job's outputs at once, through a plug-in's `read_job`."""

    def read_by(self, task: AnyTask, settings: Settings) -> "Sockets":
        """The same sockets. With a `read_job`, the task checks its table in place of the files."""
        if not (settings.plugin and settings.plugin.has("read_job")):
            return self
        unchecked = [
            replace(each, check=lambda _: None, is_image=each.path.startswith("images/"))
            for each in self.outputs
        ]
        return replace(self, outputs=unchecked, check_job=partial(check_job, task, settings))

    def further_path(self, slug: str) -> str:
        """The folder under /input of a further scan."""
        return self.further_paths.get(slug, usual_image_path(slug))

    def inputs_of(self, stack: Path) -> list[Input]:
        """A job's stack, and then the images and JSON files in the folder of the same name."""
        further = further_inputs(stack).items()
        values = sorted(stack.with_suffix("").glob("[!.]*.json"))
        return [
            Input(self.input, self.input_path, stack),
            *(Input(slug, self.further_path(slug), file) for slug, file in further),
            *(Input(file.stem, file.name, file) for file in values),
        ]


def usual_image_path(slug: str) -> str:
    """The folder that the platform's staff usually give an image socket."""
    return "" if slug == ANY_IMAGE else f"images/{slug.removesuffix('-images')}"


def input_path_of(slug: str, settings: Settings) -> str:
    """The folder under /input of the phase's input socket. It is empty for /input itself."""
    return usual_image_path(slug) if settings.input_path is None else settings.input_path


def score_sockets(settings: CaseSettings, cases: CaseList | None) -> Sockets:
    """The sockets of a phase whose jobs write a score for each case."""
    usual = settings.input_socket == CaseSettings.model_fields["input_socket"].default
    stacked = bool(cases.stacks if cases else settings.stack_size or usual)
    outputs = []
    for slug in dict.fromkeys(output.socket for output in settings.job_outputs):
        served = [output for output in settings.job_outputs if output.socket == slug]
        path = (settings.output_paths or {}).get(slug, f"{slug}.json")
        outputs.append(OutputSocket(slug, path, partial(_check_scores, served, stacked)))
    return Sockets(settings.input_socket, input_path_of(settings.input_socket, settings), outputs)


def _check_scores(outputs: Sequence[Output], stacked: bool, written: Written) -> None:
    """An input that is not surely a stack may be a scan, which gets one number or named points."""
    if stacked or isinstance(written.document, list):
        read_job_output(written.document, outputs, written.name, Messages(), written.frames)
    else:
        read_job_output(written.document, outputs, written.name, Messages())
        check_annotations(written.document, "points", written.name)


def _is_plain_file(file: Path, folder: Path) -> bool:
    linked = Path(os.path.realpath(file)) != folder.resolve() / file.relative_to(folder)
    return not linked and os.access(file, os.R_OK) and file.is_file()


def _parsed(data: bytes, name: str) -> Any:
    if json.detect_encoding(data) != "utf-8":
        raise InputError(
            f"{name} starts with a byte-order mark or is not UTF-8, which fails a job on the "
            "platform. Write it as plain UTF-8."
        )
    return parse_json(data, name)


def _listed_image(slug: str, path: str, name: str) -> Document:
    value = {"file": None, "image": {"name": name}, "value": None}
    return value | _described(slug, "Image", "Image", path)


def _described(slug: str, kind: str, super_kind: str, path: str) -> Document:
    described = {"slug": slug, "kind": kind, "super_kind": super_kind, "relative_path": path}
    return {"socket": described, "interface": described}
