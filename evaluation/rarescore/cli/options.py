"""What several commands share: the flags that change settings, a few others, and printing."""

import json
import math
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from rarescore.display import flag
from rarescore.files.output import to_json
from rarescore.files.sources import open_files
from rarescore.messages import UsageError, blame, note_lines
from rarescore.scoring.plan import plain
from rarescore.settings import Cut
from rarescore.tasks.detection.settings import DetectionSettings

LABELS_HELP = "a label file, or a ground-truth folder or tarball, which brings its settings"

_FLAGS: dict[str, dict[str, Any]] = {
    "preset": {"metavar": "NAME"},
    "settings": {"type": Path, "metavar": "FILE", "help": "a TOML file of settings"},
    "metric": {
        "action": "append",
        "metavar": "KIND:KEY=VALUE,...",
        "help": "such as sensitivity:specificity=0.95; may be repeated, and the first is the Score",
    },
    "estimate": {},
    "threshold": {"metavar": "T"},
    "threshold_from": {
        "type": Path,
        "metavar": "FILE",
        "help": "take that threshold from the `score --json` of a validation set",
    },
    "threshold_scale": {},
    "prevalence": {"metavar": "P"},
    "seed": {"metavar": "N"},
    "iterations": {"metavar": "N"},
    "ratio": {"metavar": "N"},
    "recall": {"metavar": "R"},
    "ppv_rule": {},
    "resample": {},
    "decimals": {"metavar": "N"},
    "shuffle_seed": {"metavar": "N"},
    "input_socket": {"metavar": "SLUG"},
    "input_path": {"metavar": "PATH"},
    "output_socket": {"metavar": "SLUG"},
    "label_names": {"nargs": "+", "metavar": "NAME", "help": "event labels, if not RARE-VISION's"},
    "positive": {"metavar": "CLASS"},
    "negatives": {"metavar": "CLASS"},
    "ignore": {"metavar": "CLASS"},
    "target": {"metavar": "NAME"},
    "id_column": {"metavar": "COLUMN"},
    "label_column": {"metavar": "COLUMN"},
    "score_column": {"metavar": "COLUMN"},
    "patient_column": {"metavar": "COLUMN"},
    "same_order": {
        "action": "store_const",
        "const": True,
        "help": "join by position where only the labels or only the predictions have ids",
    },
    "sheet": {"metavar": "NAME"},
    "cut": {
        "choices": get_args(Cut),
        "help": "how frame tables become events (default: as the labels are cut)",
    },
}
"""The flags that change settings, with what argparse needs beyond the setting's own field.

Flags are parsed before the task is known, so the fields are those of the default task. A flag with
no such field is described here in full.
"""
_SETTING_OF_FLAG = {"label_names": "labels", "target": "targets", "metric": "metrics"}
"""The settings whose flags have another name."""

_DECISION = ("threshold", "threshold_from", "threshold_scale", "prevalence")
CHALLENGE = ("preset", "settings", "metric", "estimate", "target", *_DECISION)
PROTOCOL = ("seed", "iterations", "ratio", "recall", "ppv_rule", "resample")
COLUMNS = (
    "positive",
    "negatives",
    "ignore",
    "id_column",
    "label_column",
    "score_column",
    "patient_column",
    "same_order",
    "sheet",
)
LABEL_COLUMNS = tuple(name for name in COLUMNS if name not in ("score_column", "same_order"))


def add_settings(parser: ArgumentParser, title: str, names: Iterable[str]) -> None:
    """Add flags that override settings, under one heading."""
    group = parser.add_argument_group(title)
    # Before Python 3.14, argparse takes a printed threshold such as -1e-05 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    for name in names:
        own = _FLAGS[name]
        group.add_argument(flag(name), **own, **({} if "help" in own else _from_field(name)))


def _from_field(name: str) -> dict[str, Any]:
    """A flag's help, type, choices and action, from the field of its setting.

    The default is only shown. A flag that is not given must leave the settings file's value.
    """
    field = DetectionSettings.model_fields[_SETTING_OF_FLAG.get(name, name)]
    default = "" if field.default is None else f" (default {plain(field.default)})"
    keywords: dict[str, Any] = {"help": f"{field.description}{default}"}
    for accepted in _accepted_types(field.annotation):
        if get_origin(accepted) is list:
            keywords["action"] = "append"
        elif get_origin(accepted) is Literal:
            keywords["choices"] = get_args(accepted)
        elif accepted in (int, float):
            keywords["type"] = accepted
    return keywords


def _accepted_types(annotation: Any) -> Iterator[Any]:
    """An annotation, and those within it: a union's members, and a list's items."""
    yield annotation
    if get_origin(annotation) in (Union, UnionType, Annotated, list):
        for inner in get_args(annotation):
            yield from _accepted_types(inner)


def settings_of(arguments: Namespace) -> dict[str, Any]:
    """The settings that flags gave. Those not given are `None`."""
    given = {name: getattr(arguments, name, None) for name in [*_FLAGS, "plugin", "images"]}
    for name, setting in _SETTING_OF_FLAG.items():
        given[setting] = given.pop(name)
    given["metrics"] = given["metrics"] and dict(map(_metric, given["metrics"]))
    if validation := given.pop("threshold_from"):
        if given["threshold"] is not None:
            raise UsageError("--threshold and --threshold-from both give one. Leave one out.")
        given["threshold"], scale = read_threshold(validation)
        given["threshold_scale"] = given["threshold_scale"] or scale
    return given


def _metric(text: str) -> tuple[str, dict[str, object]]:
    """A metric's name and definition. The text is its name."""
    kind, _, rest = text.partition(":")
    definition: dict[str, object] = {"kind": kind.strip()}
    for part in filter(None, rest.split(",")):
        key, equals, value = map(str.strip, part.partition("="))
        if not equals or key in definition:
            raise UsageError(
                f"--metric {text}: write each key once, as in ppv:recall=0.8,ratio=50."
            )
        definition[key] = value
        if key in ("ignore", "negatives", "targets", "grades"):
            definition[key] = value.split("+") if value else []
        elif key not in ("positive", "label_column", "score_column", "output_socket"):
            with suppress(ValueError, RecursionError):
                definition[key] = json.loads(f"0{value}" if value[:1] == "." else value.lower())
    return text, definition


def read_threshold(path: Path) -> tuple[float, str]:
    """The `threshold` of a document that `rarescore score --json` wrote, and its scale."""
    with blame(UsageError):
        files = open_files(path)
        document = files.sources[0].json if files.single else None
    if not isinstance(document, dict):
        document = {}
    if document.get("kind") == "calibration":
        raise UsageError(
            f"{path}: this is a calibration, which has a threshold on each scale. Give --threshold "
            "its threshold_score for raw scores, or its threshold_logit for recalibrated logits."
        )
    if "|task:lesions|" in str(document.get("signature")):
        raise UsageError(
            f"{path}: this is a result of lesions, where no threshold is chosen for you. Choose "
            "one on the validation set, and give the number itself with --threshold."
        )
    threshold = document.get("threshold")
    if "at_threshold" not in document or type(threshold) not in (int, float):
        raise UsageError(
            f"{path}: this holds no threshold. Write it with `rarescore score VALIDATION --json`, "
            "for one target, or give the number itself with --threshold."
        )
    if isinstance(counts := document["at_threshold"], dict) and counts.get("of_decisions"):
        raise UsageError(
            f"{path}: this is the result of yes-or-no decisions, which have no threshold. Give "
            "that of a model's scores, or the number itself with --threshold."
        )
    if not math.isfinite(document["threshold"]):
        raise UsageError(f"{path}: the threshold is no finite number. Give --threshold.")
    threshold = float(document["threshold"])
    # An earlier release saved no scale. Its threshold is taken for a probability if it can be one.
    is_probability = 0 <= threshold <= 1 and document.get("threshold_scale") != "logit"
    return threshold, "probability" if is_probability else "logit"


def add_scoring(parser: ArgumentParser) -> None:
    """The flags of `score` and `compare`."""
    add_json(parser)
    parser.add_argument(
        "--by",
        action="append",
        metavar="COLUMN",
        help="also score each centre, reader, file or other group; may be repeated",
    )
    add_settings(parser, "challenge", CHALLENGE)
    add_settings(parser, "protocol", PROTOCOL)
    add_settings(parser, "reading tables", [*COLUMNS, "cut"])


def add_json(parser: ArgumentParser) -> None:
    """`--json`."""
    parser.add_argument("--json", action="store_true", help="print a JSON document, and no text")


def add_images(parser: ArgumentParser, purpose: str) -> None:
    """`--images`, for a command that needs it only to read lesions or marks."""
    parser.add_argument("--images", type=Path, metavar="DIR", help=purpose)


def add_allow(parser: ArgumentParser) -> None:
    """`--allow`."""
    parser.add_argument("--allow", default=[], metavar="KIND", **_from_field("allow"))


def add_force(parser: ArgumentParser) -> None:
    """`--force`."""
    parser.add_argument("--force", action="store_true", help="replace an output file that exists")


def whole_number(text: str) -> int:
    """The type of a flag that takes a whole number from 1."""
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def show(arguments: Namespace, notes: Iterable[str], text: object, document: object = None) -> None:
    """Print notes and a result. With `--json` the notes go to standard error."""
    as_json = getattr(arguments, "json", False)
    lines = note_lines(notes)
    if as_json:
        sys.stderr.write(lines)
        sys.stdout.write(to_json(document))
    else:
        print(lines, "\n" if lines else "", text, sep="")
