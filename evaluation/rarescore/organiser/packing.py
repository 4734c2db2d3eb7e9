"""`pack`: from labels and images to a folder with all that a phase needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from rarescore.arrays import Ints
from rarescore.detection import task as detection
from rarescore.detection.model import Truth
from rarescore.detection.settings import DetectionSettings
from rarescore.detection.stills import find_images, truth_of_folders
from rarescore.display import first_few, natural
from rarescore.errors import InputError, LabelsError, UsageError, blame
from rarescore.events.settings import EventSettings
from rarescore.files.ids import repeated
from rarescore.files.images import Size, list_images
from rarescore.files.output import csv_text, new_folder, require_empty
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.cases import CaseList
from rarescore.organiser import shuffling
from rarescore.organiser.bundle import Bundle, for_bundle, write_bundle
from rarescore.organiser.frames import Frames
from rarescore.remarks import Remarks
from rarescore.settings import Settings
from rarescore.tasks import Challenge, Flags, Task, open_challenge

FRAMES = 384
_SAFER = {"ppv_rule": "threshold", "decimals": 4}
_PROTOCOL = ("seed", "iterations", "ratio", "recall", "ppv_rule", "resample", "decimals")
PRESETS: dict[str, tuple[type[Settings], Sequence[str]]] = {
    "rare25": (DetectionSettings, _PROTOCOL),
    "rare-vision": (EventSettings, ("labels", "iou_thresholds", "score_iou", "decimals")),
}
"""The official settings are the defaults of these keys."""
_OWN_KEYS = {"filename", "index", "class", "patient_id", "public_id", "stack"}


@dataclass(frozen=True)
class Layout:
    """How the cases reach the participants. `None` is the default of each."""

    images: Path | None = None
    phase: str | None = None
    frames: int | None = None
    format: str | None = None
    size: Size | None = None
    keep_ids: bool | None = None


def pack(
    labels: Path, out: Path, layout: Layout, preset: str | None, flags: Flags, remarks: Remarks
) -> Challenge:
    """Write the folder, whole or not at all, and return the challenge as read back from it."""
    require_empty(out)
    with blame(LabelsError):
        challenge, images = _open(labels, layout.images, flags, remarks)
    settings = _choose_settings(challenge.settings, preset, flags)
    frames = None if images is None else Frames(images, layout.size)
    with new_folder(out) as draft:
        if isinstance(settings, DetectionSettings):
            bundle = _pack_cases(challenge.truth, settings, frames, layout, draft, remarks)
        else:
            _refuse_flags(layout, "events", *vars(layout))
            bundle = _pack_events(challenge, settings, remarks)
        write_bundle(bundle, draft)
        return open_challenge(draft / "ground-truth.tar.gz", {}, Remarks())


def _open(
    labels: Path, folder: Path | None, flags: Flags, remarks: Remarks
) -> tuple[Challenge, Sequence[Path | InputError] | None]:
    in_folders = labels.is_dir() and (folder is None or folder.resolve() == labels.resolve())
    if in_folders and not (labels / SETTINGS).exists() and (paths := list_images(labels)):
        settings = DetectionSettings().override(flags, flags=True)
        truth = truth_of_folders(labels, paths, settings, remarks)
        if settings.resample == "patient":
            raise UsageError("--resample patient needs a label table that names the patients.")
        return Challenge(cast(Task, detection), settings, truth), paths
    challenge = open_challenge(labels, flags, remarks)
    if not isinstance(challenge.truth, Truth):
        return challenge, None
    ids = challenge.truth.cases.ids
    if ids is None:
        raise InputError(f"{labels}: no column names the images. Name it with --id-column.")
    if twice := repeated(ids):
        raise InputError(f"{labels}: names are repeated: {first_few(twice)}. Give each once.")
    if folder is None:
        return challenge, None
    return challenge, find_images(ids, folder, list_images(folder), remarks)


def _choose_settings(given: Settings, preset: str | None, flags: Flags) -> Settings:
    """Flags win over the preset, that over the labels' own settings, and those over `_SAFER`."""
    fields = type(given).model_fields
    base: dict[str, Any] = {
        key: value for key, value in _SAFER.items() if key in fields.keys() - given.model_fields_set
    }
    if preset is not None:
        kind, keys = PRESETS[preset]
        if not isinstance(given, kind):
            raise UsageError(f"--preset {preset} is not for the {given.task} task. Leave it out.")
        base = {key: fields[key].default for key in keys if flags.get(key) is None}
    return given.model_copy(update={**base, "shuffle_seed": flags.get("shuffle_seed")})


def _refuse_flags(layout: Layout, what: str, *names: str) -> None:
    for name in names:
        if getattr(layout, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} does not apply to {what}. Leave it out.")


def _pack_events(challenge: Challenge, settings: Settings, remarks: Remarks) -> Bundle:
    events = challenge.truth.events
    remarks.note("The videos keep their ids, which cases.json makes public.")
    public = settings.model_dump(include={"labels", "cut"}, exclude_none=True)
    ids = sorted(events.videos, key=natural)
    cases = CaseList(format_version=1, task=settings.task, ids=ids, settings=public)
    return Bundle(for_bundle(settings, submission="file"), events.to_document(), cases)


def _pack_cases(
    truth: Truth,
    settings: DetectionSettings,
    frames: Frames | None,
    layout: Layout,
    folder: Path,
    remarks: Remarks,
) -> Bundle:
    ids = list(truth.cases.ids or ())
    phase = layout.phase or ("algorithm" if frames or truth.cases.stacks else "file")
    if frames is None:
        _refuse_flags(layout, "labels without --images", "frames", "format", "size")
    if phase == "algorithm":
        _refuse_flags(layout, "stacks", "keep_ids")
    else:
        _refuse_flags(layout, "a file phase", "frames", "format")
    if settings.positive is None:
        settings = settings.model_copy(update={"negatives": None})
    records = list(_records(truth, settings))
    if phase == "algorithm" and frames is None:
        if not truth.cases.stacks:
            raise UsageError("--phase algorithm needs stacks. Give --images.")
        remarks.note("Without --images the stacks keep their names and their order.")
        return _stack_bundle(records, _split(np.arange(len(ids)), truth.cases.stacks), settings)

    length = (layout.frames or FRAMES) if phase == "algorithm" else len(ids)
    seed = settings.shuffle_seed
    if seed is None:
        seed = shuffling.fresh_seed(ids, truth.positive, length)
    settings = settings.model_copy(update={"shuffle_seed": seed})
    order = shuffling.shuffled(ids, seed)
    if phase == "algorithm" and frames is not None:
        stacks = _split(order, _stack_sizes(ids, seed, length, layout.format or "tiff", remarks))
        frames.write_stacks(folder / "stacks", stacks)
        bundle = _stack_bundle(records, stacks, settings)
    elif layout.keep_ids:
        if frames is not None:
            raise UsageError("--keep-ids is for images that are already out. Leave out --images.")
        bundle = _file_bundle([records[row] for row in order], None, settings)
    else:
        names = shuffling.public_names("case", len(ids), ids, seed, length)
        bundle = _file_bundle([records[row] for row in order], names, settings)
        if frames is not None:
            frames.write_images(folder / "images", order, names)
        else:
            remarks.note(
                "The cases got opaque ids. Rename the images as ground-truth/ids.csv says, or add "
                "--images and --phase file to have that done. --keep-ids publishes your own ids."
            )
    if frames is not None:
        frames.report(ids, truth.positive, remarks)
    return bundle


def _records(truth: Truth, settings: DetectionSettings) -> Iterator[dict[str, Any]]:
    """Each case in the organisers' shape, with the sheet's other columns for `--by`."""
    own = {"filename": list(truth.cases.ids or ())}
    own["class"] = np.where(truth.positive, "neo", "ndbe").tolist()
    if settings.positive is not None and truth.classes is not None:
        own["class"] = truth.classes.text()
    if truth.patients is not None:
        own["patient_id"] = truth.patients.text()
    written = list(own.values())
    # What pack itself wrote, such as a frame's index, is written anew.
    packed = truth.cases.stacks or truth.cases.public_ids
    for column in truth.columns:
        if column.key and column.text() not in written and column is not truth.classes:
            if column.key not in _OWN_KEYS:
                own.setdefault(column.key, column.text())
            elif not packed:
                own.setdefault(f"source_{column.key}", column.text())
    return (dict(zip(own, cells, strict=True)) for cells in zip(*own.values(), strict=True))


def _stack_sizes(
    ids: Sequence[str], seed: int, length: int, suffix: str, remarks: Remarks
) -> dict[str, int]:
    sizes = [min(length, len(ids) - first) for first in range(0, len(ids), length)]
    names = shuffling.public_names("stack", len(sizes), ids, seed, length)
    if suffix == "tiff" and 1 in sizes:
        remarks.note(
            "A stack of one frame is written as MHA: SimpleITK reads a one-page TIFF without its "
            "frame axis, which would break participants' loops."
        )
    pairs = zip(names, sizes, strict=True)
    return {f"{name}.{'mha' if size == 1 else suffix}": size for name, size in pairs}


def _split(rows: Ints, sizes: Mapping[str, int]) -> dict[str, Ints]:
    return dict(zip(sizes, np.split(rows, np.cumsum(list(sizes.values()))[:-1]), strict=True))


def _stack_bundle(
    records: Sequence[Mapping[str, Any]], stacks: Mapping[str, Ints], settings: DetectionSettings
) -> Bundle:
    labels = {
        name: [{"filename": None, "index": index, **records[row]} for index, row in enumerate(rows)]
        for name, rows in stacks.items()
    }
    cases = CaseList(
        format_version=1,
        task=settings.task,
        stacks={name: len(rows) for name, rows in stacks.items()},
        settings=settings.model_dump(include={"input_socket", "output_socket"}),
    )
    return Bundle(for_bundle(settings, submission="algorithm"), labels, cases)


def _file_bundle(
    records: Sequence[Mapping[str, Any]], names: list[str] | None, settings: DetectionSettings
) -> Bundle:
    own = [record["filename"] for record in records]
    public = settings.model_dump(include={"positive"}, exclude_none=True)
    cases = CaseList(format_version=1, task=settings.task, ids=names or own, settings=public)
    bundle = Bundle(for_bundle(settings, submission="file", label_column="class"), records, cases)
    if names is None:
        return bundle
    return replace(
        bundle,
        settings=bundle.settings.model_copy(update={"public_id_column": "public_id"}),
        labels=[{**each, "public_id": name} for each, name in zip(records, names, strict=True)],
        hidden={"ids.csv": csv_text([("filename", "public_id"), *zip(own, names, strict=True)])},
    )
