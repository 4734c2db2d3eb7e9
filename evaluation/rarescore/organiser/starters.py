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
from rarescore.files.output import csv_text
from rarescore.files.stacks import write_image
from rarescore.grand_challenge.case_list import CaseList
from rarescore.inputs.jobs import output_names
from rarescore.inputs.outputs import CaseSettings, Output, wanted
from rarescore.organiser.sockets import OutputSocket, Sockets, score_sockets

EXAMPLE = "example"
"""The kit's folder with a made-up input, laid out as a packed phase."""
SAMPLE = "sample-submission"
SIDE = 64
"""Of a made-up image, in pixels."""
_FRAMES = 4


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
    is_stacked = max((stacks or {"": 1}).values()) > 1
    is_tiff = any(name.lower().endswith((".tif", ".tiff")) for name in stacks or ())
    example = f"example.{'tiff' if is_tiff else 'mha'}"
    sockets = score_sockets(settings, None)
    per, shape = ("frame", (_FRAMES, SIDE, SIDE)) if is_stacked else ("image", (SIDE, SIDE))
    form = "a list with an entry for each frame, in their order" if is_stacked else "one value"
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
        outputs.append(
            f"- {where_output_goes(socket)} holds {form}. "
            f"{'An entry' if is_stacked else 'That'} is {content}."
        )
    script = render("scores.py", input_path=sockets.input_path, per=per, placeholders=placeholders)
    what = "stack of RGB frames" if is_stacked else "image"
    named_points = (
        'An image that holds several cases gets a "Multiple points" object instead, with each '
        "case's id as a point's `name`, and its score as the `probability`."
    )
    return Starter(
        [f"Each job gets one {what} {where_input_lies(sockets)}."],
        [
            "Each job writes JSON. A higher score means that a case is more likely positive.",
            "\n".join(outputs),
            *([] if stacks else [named_points]),
        ],
        algorithm_files(script, {example: noise(*shape)}),
        example,
        (_FRAMES if is_stacked else 1) if stacks else None,
    )


def score_file(settings: CaseSettings, ids: Sequence[str]) -> Starter:
    """A table of random scores."""
    named, id_column = _by_name(settings.outputs), settings.id_column or "id"
    scores = np.random.RandomState(0).uniform(size=(len(ids), len(named))).tolist()
    rows = [
        [name, *map(_made_up, named.values(), own)] for name, own in zip(ids, scores, strict=True)
    ]
    columns = [f"- {code(name)} holds {_in_words(output)}." for name, output in named.items()]
    return Starter(
        ["The test set is a set of cases, whose ids `cases.json` lists."],
        [
            "A submission is a CSV file with one row for each case. A higher score means that a "
            "case is more likely positive.",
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
