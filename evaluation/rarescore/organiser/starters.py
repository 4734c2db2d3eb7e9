"""A task's part of the starter kit, and that part for the tasks that want a score for each case."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import SimpleITK

from rarescore.display import listed, printable
from rarescore.files.output import csv_text, to_json
from rarescore.files.stacks import write_image
from rarescore.grand_challenge.case_list import CaseList
from rarescore.grand_challenge.validation import KIND_OF_SHAPE
from rarescore.inputs.jobs import output_names
from rarescore.inputs.outputs import CaseSettings, Output, wanted
from rarescore.organiser.sockets import OutputSocket, Sockets, score_sockets

EXAMPLE = "example"
"""The kit's folder with a made-up input, laid out as a packed phase."""
SAMPLE = "sample-submission"
SIDE = 64
"""Of a made-up image, in pixels."""
_FRAMES = 4
_SLICES = 8
_HIGHER = "A higher score means that a case is more likely positive."


@dataclass(frozen=True)
class Starter:
    """What goes in and what must come out, as paragraphs of Markdown, and files to start from."""

    given: Sequence[str] = ()
    wanted: Sequence[str] = ()
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    """Under each one's path in the kit."""
    example: str | None = None
    """The name of an algorithm's made-up input."""
    frames: int | None = None
    """How many that has, if it is a stack."""
    pack_flags: str | None = ""
    """What makes `pack` lay out other images as the algorithm's input, unless nothing does."""

    def listed_in(self, cases: CaseList) -> CaseList:
        """The list, with the made-up input as its only case."""
        if self.example is None:
            return cases
        own = {"stacks": {self.example: self.frames}} if self.frames else {"ids": [self.example]}
        return cases.model_copy(update=own)


def render(template: str, **values: object) -> str:
    """Fill in a file of `templates/`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False)
    return environment.get_template(f"{template}.jinja").render(values)


def code(text: str) -> str:
    """A name as code in Markdown, whatever it holds."""
    fence = "`" * (text.count("`") + 1)
    return f"`{printable(text)}`" if len(fence) == 1 else f"{fence} {printable(text)} {fence}"


def one_of(names: Sequence[str]) -> str:
    """Names as code, such as '`a`, `b` or `c`'."""
    *others, last = map(code, names)
    return f"{', '.join(others)} or {last}" if others else last


def where_output_goes(socket: OutputSocket) -> str:
    """An output's path and socket, as the subject or object of a sentence."""
    return f"{code(f'/output/{socket.path}')} (the socket {code(socket.slug)})"


def noise(*shape: int) -> Any:
    """A made-up RGB image or stack with this many frames, rows and columns."""
    pixels = np.random.RandomState(0).randint(0, 256, (*shape, 3), dtype=np.uint8)
    return SimpleITK.GetImageFromArray(pixels, isVector=True)


def noisy_scan() -> Any:
    """A made-up 3D image with one channel."""
    return SimpleITK.VectorIndexSelectionCast(noise(_SLICES, SIDE, SIDE), 0)


def image_bytes(image: Any, suffix: str = ".mha") -> bytes:
    """An image as a file of this kind holds it."""
    with tempfile.TemporaryDirectory() as folder:
        write_image(path := Path(folder, f"image{suffix}"), image, compressed=suffix == ".mha")
        return path.read_bytes()


def algorithm_files(script: str, inputs: Mapping[str, Any]) -> dict[str, str | bytes]:
    """The script, what makes an image of it, and the made-up `inputs` under their files' names."""
    examples = {
        f"{EXAMPLE}/stacks/{name}": image_bytes(image, Path(name).suffix)
        for name, image in inputs.items()
    }
    return {
        "inference.py": script,
        "Dockerfile": render("Dockerfile"),
        "requirements.txt": "numpy\nSimpleITK\n",
        **examples,
    }


def where_input_lies(sockets: Sockets) -> str:
    """The input's folder and socket, as the end of a sentence."""
    folder = f"/input/{sockets.input_path}".rstrip("/")
    return f"in {code(folder)} (the socket {code(sockets.input)})"


def score_algorithm(settings: CaseSettings, stacks: Mapping[str, int] | None) -> Starter:
    """An algorithm that scores each frame, or else the whole image, by its brightness."""
    if settings.locations_socket and not stacks:
        return _points_algorithm(settings, settings.locations_socket)
    is_stacked = max((stacks or {"": 1}).values()) > 1
    is_tiff = any(name.lower().endswith((".tif", ".tiff")) for name in stacks or ())
    example = f"example.{'tiff' if is_tiff else 'mha'}"
    sockets = score_sockets(settings, None)
    per, shape = ("frame", (_FRAMES, SIDE, SIDE)) if is_stacked else ("image", (SIDE, SIDE))
    form = "a list with an entry for each frame, in their order. An entry is " * is_stacked
    placeholders: dict[str, str | dict[str, str]] = {}
    outputs = []
    for socket in sockets.outputs:
        named = _by_name([each for each in settings.job_outputs if each.socket == socket.slug])
        if len(named) == 1:
            (output,) = named.values()
            placeholders[socket.path], content = _placeholder(output), _in_words(output)
        else:
            placeholders[socket.path] = {name: _placeholder(each) for name, each in named.items()}
            content = "an object with " + listed(
                [f"{code(name)} ({_in_words(output)})" for name, output in named.items()]
            )
        unscored = " It is checked, and not scored." * (
            socket.slug in (settings.unscored_outputs or ())
        )
        outputs.append(f"- {where_output_goes(socket)} holds {form}{content}.{unscored}")
    script = render("scores.py", input_path=sockets.input_path, per=per, placeholders=placeholders)
    what = "stack of RGB frames" if is_stacked else "image"
    if stacks:
        what += f", as {'a TIFF' if is_tiff else 'an MHA'} file,"
    return Starter(
        [f"Each job gets one {what} {where_input_lies(sockets)}."],
        [f"Each job writes the following as JSON. {_HIGHER}", "\n".join(outputs)],
        algorithm_files(script, {example: noise(*shape)}),
        example,
        (_FRAMES if is_stacked else 1) if stacks else None,
        pack_flags="" if is_stacked else " --single-images",
    )


def _points_algorithm(settings: CaseSettings, slug: str) -> Starter:
    """An algorithm that scores each of the named points that come with its scan."""
    sockets, name, kind = score_sockets(settings, None), "example_1", KIND_OF_SHAPE["points"]
    script = render(
        "points.py",
        input_path=sockets.input_path,
        locations_path=f"{slug}.json",
        output_paths=[socket.path for socket in sockets.outputs],
        kind=kind,
    )
    point = {"name": name, "point": [SIDE / 2, SIDE / 2, _SLICES / 2]}
    locations = {"type": kind, "version": {"major": 1, "minor": 0}, "points": [point]}
    files = algorithm_files(script, {"example.mha": noisy_scan()})
    files[f"{EXAMPLE}/stacks/example/{slug}.json"] = to_json(locations)
    given = (
        f"Each job gets one scan {where_input_lies(sockets)}. Its cases are the points of the "
        f'"{kind}" object in {code(f"/input/{slug}.json")} (the socket {code(slug)}). Each has its '
        "id as its `name`, and its place in millimetres as its `point`."
    )
    outputs = (
        f"Each job writes {listed(list(map(where_output_goes, sockets.outputs)))}, as the same "
        f"points, each with a `probability` from 0 to 1 as its score. {_HIGHER}"
    )
    return Starter([given], [outputs], files, name, pack_flags=None)


def score_file(settings: CaseSettings, ids: Sequence[str]) -> Starter:
    """A table of random scores."""
    named, id_column = _by_name(settings.outputs), settings.id_column or "id"
    scores = np.random.RandomState(0).uniform(size=(len(ids), len(named))).tolist()
    rows = [
        [name, *map(_made_up, named.values(), own)] for name, own in zip(ids, scores, strict=True)
    ]
    columns = [f"- {code(name)} holds {_in_words(output)}." for name, output in named.items()]
    return Starter(
        ["The organisers hand out the test set's cases."],
        [
            f"A submission is a CSV file with one row for each case. {_HIGHER}",
            "\n".join([f"- {code(id_column)} holds the case's id.", *columns]),
        ],
        {f"{SAMPLE}.csv": csv_text([[id_column, *named], *rows])},
    )


def _by_name(outputs: Sequence[Output]) -> dict[str, Output]:
    """Of the outputs that share a column or key, the one that takes the fewest values."""
    sharing = defaultdict(list)
    for output, name in output_names(outputs).items():
        sharing[name].append(output)
    return {name: max(own, key=_strictness) for name, own in sharing.items()}


def _strictness(output: Output) -> tuple[bool, ...]:
    values = output.values
    return bool(output.grades), values == "decisions", bool(output.bounds), values != "scores"


def _in_words(output: Output) -> str:
    if output.grades:
        return f"a grade: {one_of(output.grades)}"
    about = f", for {one_of(output.positives)}" if output.positives else ""
    return wanted(output) + about


def _made_up(output: Output, share: float) -> float | str:
    """A valid value, from a number between 0 and 1."""
    if output.grades:
        return output.grades[int(share * len(output.grades))]
    if output.values == "decisions":
        return int(share >= 0.5)
    lowest, highest = output.bounds or (0, 1)
    return lowest + (highest - lowest) * round(share, 4)


def _placeholder(output: Output) -> str:
    """The same as Python, from the variable `score`."""
    if output.grades:
        return json.dumps(output.grades[0])
    if output.values == "decisions":
        return "score >= 0.5"
    lowest, highest = output.bounds or (0, 1)
    return "score" if lowest <= 0 and highest >= 1 else f"{lowest} + {highest - lowest} * score"
