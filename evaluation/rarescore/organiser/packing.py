"""`pack`: from labels and images to a folder with all that a phase needs."""

from dataclasses import replace
from pathlib import Path

from rarescore.errors import LabelsError, UsageError, blame
from rarescore.files.output import new_folder, require_empty
from rarescore.grand_challenge import SETTINGS
from rarescore.organiser.base import AnyOrganiser, Layout, open_ground_truth, organiser_of
from rarescore.organiser.bundle import TARBALL, write_ground_truth
from rarescore.remarks import Remarks
from rarescore.results import to_json
from rarescore.settings import Settings
from rarescore.tasks import TASKS
from rarescore.tasks.challenge import AnyChallenge
from rarescore.tasks.opening import Flags, open_challenge, task_named

_DRAFT = "http://json-schema.org/draft-07/schema#"


def pack(
    labels: Path, out: Path, layout: Layout, preset: str | None, flags: Flags, remarks: Remarks
) -> AnyOrganiser:
    """Write the folder, whole or not at all, and return the challenge as read back from it."""
    require_empty(out)
    with blame(LabelsError):
        if challenge := _open_folders(labels, layout.images, flags, remarks):
            layout = replace(layout, images=labels)
        challenge = challenge or open_challenge(labels, flags, remarks)
    settings = _choose_settings(organiser_of(challenge, labels), preset, flags)
    organiser = organiser_of(replace(challenge, settings=settings), labels)
    with new_folder(out) as draft:
        with blame(LabelsError):
            bundle = organiser.pack(layout, draft, remarks)
        write_ground_truth(bundle, draft)
        packed = open_ground_truth(draft / TARBALL, {}, Remarks())
        public = {
            "cases.json": bundle.cases.model_dump(exclude_none=True),
            "leaderboard.json": packed.leaderboard().to_dict(settings.decimals),
        }
        if schema := packed.output_schema():
            public["output-schema.json"] = {"$schema": _DRAFT, **schema}
        for name, document in public.items():
            (draft / name).write_bytes(to_json(document).encode())
    return packed


def _open_folders(
    labels: Path, images: Path | None, flags: Flags, remarks: Remarks
) -> AnyChallenge | None:
    alone = labels.is_dir() and (images or labels).resolve() == labels.resolve()
    if not alone or (labels / SETTINGS).exists():
        return None
    kinds = (task_named(name).part("organiser").ORGANISER for name in TASKS)
    return next(filter(None, (kind.open_folders(labels, flags, remarks) for kind in kinds)), None)


def _choose_settings(organiser: AnyOrganiser, preset: str | None, flags: Flags) -> Settings:
    """Flags win over the preset, that over the labels' own settings, and those over `safer`."""
    given: Settings = organiser.settings
    base = {key: v for key, v in organiser.safer.items() if key not in given.model_fields_set}
    if preset is not None:
        if preset not in organiser.presets:
            raise UsageError(f"--preset {preset} is not for the {given.task} task. Leave it out.")
        fields = type(given).model_fields
        base = {k: fields[k].default for k in organiser.presets[preset] if flags.get(k) is None}
    return given.model_copy(update={**base, "shuffle_seed": flags.get("shuffle_seed")})
