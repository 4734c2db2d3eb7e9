"""`pack`: from labels and images to a folder with all that a phase needs."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rarescore.challenge.challenge import TASKS, AnyChallenge, task_named
from rarescore.challenge.opening import Flags, choose_task, open_challenge
from rarescore.files.output import new_folder, require_empty, to_json
from rarescore.files.sources import open_files
from rarescore.grand_challenge import KIT, SETTINGS
from rarescore.grand_challenge.case_list import CASES
from rarescore.inputs.patients import require_patients_settled
from rarescore.messages import InputError, LabelsError, Message, Messages, blame
from rarescore.organiser.base import (
    AnyOrganiser,
    PhaseLayout,
    ground_truth_in,
    open_ground_truth,
    organiser_of,
    organiser_type,
)
from rarescore.organiser.bundle import TARBALL, allowing, kept_file, write_ground_truth
from rarescore.organiser.changes import RECORD
from rarescore.organiser.findings import refuse_errors, with_allowed
from rarescore.organiser.kit import case_list, has_own_form, write_kit
from rarescore.plugin import Plugin
from rarescore.settings import ErrorKind

_DRAFT = "http://json-schema.org/draft-07/schema#"


def pack(
    labels: Path,
    out: Path,
    layout: PhaseLayout,
    flags: Flags,
    allow: Collection[ErrorKind],
    messages: Messages,
) -> AnyOrganiser:
    """Write the folder, whole or not at all, and return the challenge as read back from it.

    A phase with an error of `audit` is refused, unless `allow` or the settings let that kind pass.
    """
    require_empty(out)
    labels = ground_truth_in(labels)
    with blame(LabelsError):
        if challenge := _open_folders(labels, layout.images, flags, messages):
            layout, kept = replace(layout, images=labels), {}
        else:
            challenge, kept = open_challenge(labels, flags, messages), kept_file(labels, RECORD)
    require_patients_settled(challenge.truth, challenge.settings)
    if challenge.settings.plugin and challenge.settings.submission == "algorithm":
        layout = replace(layout, phase=layout.phase or "algorithm")
    organiser = organiser_of(challenge, labels)
    flaws, allowed = organiser.flaws(), {*organiser.allowed(), *allow}
    if layout.images:  # writing them may take long
        refuse_errors(with_allowed(flaws, allowed), labels)
    with new_folder(out) as draft:
        with blame(LabelsError):
            bundle = organiser.pack(layout, draft, messages)
        # The settings keep no preset, so they list what one let pass, for `audit` to know.
        excused = allowed & {flaw.kind for flaw in flaws}
        settings = allowing(bundle.settings, {*allow, *excused})
        write_ground_truth(settings, bundle.labels, {**kept, **bundle.hidden}, draft)
        packed = open_ground_truth(draft / TARBALL, {"plugin": settings.plugin}, Messages())
        findings = with_allowed([*packed.leaks(), *bundle.findings, *flaws], allowed)
        refuse_errors(findings, labels)
        messages.add(*(Message("warning", each.fault, remedy=each.remedy) for each in findings))
        cases = case_list(packed).model_copy(update={"ids": bundle.ids, "stacks": bundle.stacks})
        public = {
            CASES: cases.model_dump(exclude_none=True),
            "leaderboard.json": packed.leaderboard().to_dict(settings.public_decimals),
        }
        schemas = {} if has_own_form(settings) else packed.output_schemas()
        for number, (name, schema) in enumerate(schemas.items()):
            public[f"output-schema{f'-{name}' if number else ''}.json"] = {
                "$schema": _DRAFT,
                **schema,
            }
        for name, document in public.items():
            (draft / name).write_bytes(to_json(document).encode())
        if settings.plugin_sha256:
            messages.note(
                "Participants need the plug-in to check and score locally. If it holds nothing "
                f"hidden, copy it to {out / KIT / 'plugin.py'}."
            )
        write_kit(packed, bundle.ids, draft)
    return packed


def _open_folders(
    labels: Path, images: Path | None, flags: Flags, messages: Messages
) -> AnyChallenge | None:
    alone = labels.is_dir() and (images or labels).resolve() == labels.resolve()
    plugin = Plugin.open(flags.get("plugin"))
    if not alone or (labels / SETTINGS).exists() or (plugin and plugin.has("read_labels")):
        return None
    tasks = list(map(task_named, TASKS))
    with suppress(InputError):  # too many images to list as data
        tasks = [choose_task({}, SETTINGS, open_files(labels), flags)[0]]
    kinds = map(organiser_type, tasks)
    return next(filter(None, (kind.open_folders(labels, flags, messages) for kind in kinds)), None)
