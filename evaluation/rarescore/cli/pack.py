"""`rarescore pack`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path

from rarescore.cli import options
from rarescore.display import aligned, printable
from rarescore.files.images import Size
from rarescore.messages import Messages
from rarescore.organiser.base import FRAMES, PhaseLayout
from rarescore.organiser.packing import pack

_USES = {
    "stacks": ("hidden", "upload to the phase's archive"),
    "images": ("public", "give to the participants"),
    "ground-truth": ("hidden", "keep, for `score`, `compare` and `audit`"),
    "ground-truth.tar.gz": ("hidden", "upload as the phase's ground truth"),
    "starter-kit": ("public", "give to the participants; rules.md is for the site"),
    "cases.json": ("public", "give to the participants, for `check --cases`"),
    "leaderboard.json": ("public", "paste into the phase's leaderboard settings"),
    "output-schema*.json": ("public", "the JSON schema of an output"),
}


def add_arguments(parser: ArgumentParser) -> None:
    """Labels, images and the settings to fix."""
    parser.add_argument(
        "labels", type=Path, metavar="LABELS", help="a label table, events, or class-named folders"
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="the images that a table names")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    options.add_allow(parser)
    group = parser.add_argument_group("layout")
    group.add_argument(
        "--phase",
        choices=["algorithm", "file"],
        help="what participants submit (default: algorithm with images, else file)",
    )
    group.add_argument(
        "--frames",
        type=options.whole_number,
        metavar="N",
        help=f"frames in a stack (default {FRAMES})",
    )
    group.add_argument(
        "--single-images", action="store_true", default=None, help="one image to a job, no stacks"
    )
    group.add_argument(
        "--format", choices=["tiff", "mha"], help="default: tiff for stacks, mha for single images"
    )
    group.add_argument(
        "--size", type=_size, metavar="WxH", help="stretch images to this (default: the commonest)"
    )
    group.add_argument(
        "--keep-ids", action="store_true", default=None, help="publish a file phase's own ids"
    )
    own = ["decimals", "shuffle_seed", "input_socket", "input_path", "output_socket", "label_names"]
    options.add_settings(parser, "settings", [*options.CHALLENGE, *options.PROTOCOL, *own])
    options.add_settings(parser, "reading tables", [*options.LABEL_COLUMNS, "cut"])


def _size(text: str) -> Size:
    if not (sides := re.fullmatch(r"([1-9]\d{0,3})(?:x([1-9]\d{0,3}))?", text)):
        raise ArgumentTypeError("give a width and a height, such as 512x512")
    return int(sides[1]), int(sides[2] or sides[1])


def run(arguments: Namespace) -> int:
    """Pack, and say what each file is for."""
    messages, out = Messages(), arguments.out
    layout = PhaseLayout(*(getattr(arguments, field.name) for field in fields(PhaseLayout)))
    flags = options.settings_of(arguments)
    packed = pack(arguments.labels, out, layout, flags, arguments.allow, messages)
    rows = [[path.name, *use] for name, use in _USES.items() for path in sorted(out.glob(name))]
    stacks = " --stacks " + str(out / "stacks") if (out / "stacks").exists() else ""
    plugin = f" --plugin {arguments.plugin}" if packed.settings.plugin_sha256 else ""
    lines = [
        printable(f"Packed {packed.describe()} into {out}."),
        "",
        aligned([["File", "Kept", "Use"], *rows], text_columns=3),
        "",
        "leaderboard.json is for a blind phase. For teams to see their results at once, turn on",
        "auto_publish_new_results; for them to see their warnings too, display_all_metrics.",
        "",
        *(f"Warning: {printable(warning)}" for warning in messages.warnings),
        printable(f"Next: rarescore audit {out / 'ground-truth'}{stacks}{plugin}"),
    ]
    options.show(arguments, messages.notes, "\n".join(lines))
    return 0
