"""The flags and the printing that several commands share."""

import json
import math
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from rarescore.display import flag
from rarescore.files.output import to_json
from rarescore.files.sources import open_files
from rarescore.messages import UsageError, blame, note_lines
from rarescore.settings import ErrorKind

LABELS_HELP = "a label file, or a ground-truth folder or tarball, which brings its settings"

# Each flag overrides the setting of the same name.
_SETTINGS: dict[str, dict[str, Any]] = {
    "preset": {"metavar": "NAME", "help": "a published challenge's settings, such as isic2024"},
    "settings": {"type": Path, "metavar": "FILE", "help": "a TOML file of settings"},
    "metric": {
        "action": "append",
        "metavar": "KIND:KEY=VALUE,...",
        "help": "such as sensitivity:specificity=0.95; may be repeated, and the first is the Score",
    },
    "estimate": {
        "choices": ["auto", "draws", "full-set"],
        "help": "RARE25's median of draws at the ratio, or the value on all cases (default: draws "
        "if one holds 20 positives, else all cases weighted to the ratio; full-set with --metric)",
    },
    "threshold": {
        "type": float,
        "metavar": "T",
        "help": "score the decisions of this threshold, fixed beforehand: balanced accuracy, "
        "sensitivity, specificity, PPV and NPV",
    },
    "threshold_from": {
        "type": Path,
        "metavar": "FILE",
        "help": "take that threshold from the `score --json` of a validation set",
    },
    "prevalence": {
        "type": float,
        "metavar": "P",
        "help": "give the PPV and NPV at this share of positives (default: the set's own)",
    },
    "seed": {"type": int, "metavar": "N", "help": "seed of the draws (default 0)"},
    "iterations": {"type": int, "metavar": "N", "help": "number of draws (default 1000)"},
    "ratio": {"type": float, "metavar": "N", "help": "negatives per positive (default 100)"},
    "recall": {"type": float, "metavar": "R", "help": "recall of the PPV (default 0.9)"},
    "ppv_rule": {
        "choices": ["interpolated", "official", "threshold"],
        "help": "RARE25's rule with no pay for tied scores (default), that rule as its leaderboard "
        "had it, or the PPV at a real threshold",
    },
    "resample": {"choices": ["image", "patient"], "help": "what a draw takes (default image)"},
    "decimals": {
        "type": int,
        "metavar": "N",
        "help": "round the public figures to this (default 4)",
    },
    "shuffle_seed": {"type": int, "metavar": "N", "help": "seed of the order (default: random)"},
    "input_socket": {"metavar": "SLUG", "help": "the socket of the stack (default: RARE25's)"},
    "output_socket": {"metavar": "SLUG", "help": "the socket of the scores (default: RARE25's)"},
    "label_names": {"nargs": "+", "metavar": "NAME", "help": "event labels, if not RARE-VISION's"},
    "positive": {
        "action": "append",
        "metavar": "CLASS",
        "help": "score this class against the others; repeat it to make several classes positive",
    },
    "negatives": {
        "action": "append",
        "metavar": "CLASS",
        "help": "a negative class (default: all others); if given, repeat it for each",
    },
    "ignore": {
        "action": "append",
        "metavar": "CLASS",
        "help": "leave out the cases of this class; may be repeated",
    },
    "target": {
        "action": "append",
        "metavar": "NAME",
        "help": "a class or finding with a score column of its own; repeat it to get the mean",
    },
    "id_column": {"metavar": "COLUMN", "help": "name or number of the id column"},
    "label_column": {"metavar": "COLUMN", "help": "name or number of the label column"},
    "score_column": {"metavar": "COLUMN", "help": "name or number of the score column"},
    "patient_column": {"metavar": "COLUMN", "help": "the labels' column with patient ids"},
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook that has several"},
    "cut": {
        "choices": ["tuple", "per-label"],
        "help": "how frame tables become events (default: as the labels are cut)",
    },
}
_DECISION = ("threshold", "threshold_from", "prevalence")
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
    "sheet",
)
LABEL_COLUMNS = tuple(name for name in COLUMNS if name != "score_column")


def add_settings(parser: ArgumentParser, title: str, names: Iterable[str]) -> None:
    """Add flags that override settings, under one heading."""
    group = parser.add_argument_group(title)
    # Before Python 3.14, argparse takes a printed threshold such as -1e-05 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    for name in names:
        group.add_argument(flag(name), **_SETTINGS[name])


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


def add_allow(parser: ArgumentParser) -> None:
    """`--allow`."""
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        choices=get_args(ErrorKind),
        metavar="KIND",
        help="go on in spite of this kind of finding, which a refusal names; may be repeated",
    )


def add_force(parser: ArgumentParser) -> None:
    """`--force`."""
    parser.add_argument("--force", action="store_true", help="replace an output file that exists")


def settings_of(arguments: Namespace) -> dict[str, Any]:
    """The settings that flags gave. Those not given are `None`."""
    given = {name: getattr(arguments, name, None) for name in _SETTINGS}
    given["labels"] = given.pop("label_names")
    given["targets"] = given.pop("target")
    given["metrics"] = (texts := given.pop("metric")) and dict(map(_metric, texts))
    if validation := given.pop("threshold_from"):
        if given["threshold"] is not None:
            raise UsageError("--threshold and --threshold-from both give one. Leave one out.")
        given["threshold"] = read_threshold(validation)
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


def read_threshold(path: Path) -> float:
    """The key `threshold` of a document that `rarescore score --json` wrote."""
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
    return float(document["threshold"])
