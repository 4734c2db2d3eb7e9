"""`pack`: from labels and images to a folder with all that a phase needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rarescore.cases.ids import repeated
from rarescore.display import first_few, natural
from rarescore.errors import InputError, LabelsError, UsageError, blame
from rarescore.files.images import list_images
from rarescore.files.output import new_folder, require_empty
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.cases import CaseList
from rarescore.organiser.bundle import Bundle, for_bundle, write_bundle
from rarescore.remarks import Remarks
from rarescore.settings import Settings
from rarescore.tasks.challenge import AnyChallenge, Challenge
from rarescore.tasks.detection import task as detection
from rarescore.tasks.detection.inputs.stills import find_images, truth_of_folders
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser.frames import Frames
from rarescore.tasks.detection.organiser.pack import Layout, pack_cases
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.opening import Flags, open_challenge

_SAFER = {"ppv_rule": "threshold", "decimals": 4}
_PROTOCOL = ("seed", "iterations", "ratio", "recall", "ppv_rule", "resample", "decimals")
PRESETS: dict[str, tuple[type[Settings], Sequence[str]]] = {
    "rare25": (DetectionSettings, _PROTOCOL),
    "rare-vision": (EventSettings, ("labels", "iou_thresholds", "score_iou", "decimals")),
}
"""The official settings are the defaults of these keys."""


def pack(
    labels: Path, out: Path, layout: Layout, preset: str | None, flags: Flags, remarks: Remarks
) -> AnyChallenge:
    """Write the folder, whole or not at all, and return the challenge as read back from it."""
    require_empty(out)
    with blame(LabelsError):
        challenge, images = _open(labels, layout.images, flags, remarks)
    settings = _choose_settings(challenge.settings, preset, flags)
    frames = None if images is None else Frames(images, layout.size)
    with new_folder(out) as draft:
        if isinstance(settings, DetectionSettings):
            bundle = pack_cases(challenge.truth, settings, frames, layout, draft, remarks)
        else:
            layout.refuse("events", *vars(layout))
            bundle = _pack_events(challenge, settings, remarks)
        write_bundle(bundle, draft)
        return open_challenge(draft / "ground-truth.tar.gz", {}, Remarks())


def _open(
    labels: Path, folder: Path | None, flags: Flags, remarks: Remarks
) -> tuple[AnyChallenge, Sequence[Path | InputError] | None]:
    in_folders = labels.is_dir() and (folder is None or folder.resolve() == labels.resolve())
    if in_folders and not (labels / SETTINGS).exists() and (paths := list_images(labels)):
        settings = DetectionSettings().override(flags, flags=True)
        truth = truth_of_folders(labels, paths, settings, remarks)
        if settings.resample == "patient":
            raise UsageError("--resample patient needs a label table that names the patients.")
        return Challenge(detection.TASK, settings, truth), paths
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


def _pack_events(challenge: AnyChallenge, settings: Settings, remarks: Remarks) -> Bundle:
    events = challenge.truth.events
    remarks.note("The videos keep their ids, which cases.json makes public.")
    public = settings.model_dump(include={"labels", "cut"}, exclude_none=True)
    ids = sorted(events.videos, key=natural)
    cases = CaseList(format_version=1, task=settings.task, ids=ids, settings=public)
    return Bundle(for_bundle(settings, submission="file"), events.to_document(), cases)
