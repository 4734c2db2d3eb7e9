"""`amend`: a corrected ground truth for the same stacks, so that jobs already run still score."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import SimpleITK

from rarescore.challenge.opening import open_challenge
from rarescore.display import counted, first_few, natural, track
from rarescore.files.output import new_folder, require_empty
from rarescore.files.sources import open_files
from rarescore.files.stacks import count_frames, list_stacks, read_scan
from rarescore.grand_challenge import KIT
from rarescore.grand_challenge.case_list import CASES, read_case_list
from rarescore.messages import InputError, LabelsError, Message, Messages, UsageError, blame
from rarescore.organiser.base import AnyOrganiser, organiser_of
from rarescore.organiser.bundle import TARBALL, allowing, kept_file, write_ground_truth
from rarescore.organiser.changes import RECORD, Amendment, AmendmentLog
from rarescore.organiser.findings import about_cohorts, refuse_errors, with_allowed
from rarescore.organiser.kit import write_kit
from rarescore.plugin import Plugin
from rarescore.scoring.estimate import WORDING
from rarescore.settings import ErrorKind


def amend(
    old: AnyOrganiser,
    exclude: Path | None,
    relabel: Path | None,
    stacks: Path | None,
    out: Path,
    allow: Collection[ErrorKind],
    messages: Messages,
) -> tuple[AnyOrganiser, Amendment]:
    """Write the folder, whole or not at all. Returns the ground truth as read back from it."""
    require_empty(out)
    if out.resolve().is_relative_to(old.source.resolve()):
        raise UsageError(f"{out}: this is inside the ground truth. Choose a folder beside it.")
    if stacks is not None and not old.stacks():
        raise UsageError(
            f"{old.source}: these labels name no stacks of frames, so none can be blanked. "
            "Leave out --stacks."
        )
    with blame(LabelsError):
        new = old.amend(exclude, relabel, messages)
        hidden = kept_file(old.source, "ids.csv") | kept_file(old.source, RECORD)
    if not new.excluded and not new.relabelled:
        raise LabelsError(f"{old.source}: these changes are already in it. Nothing was written.")
    now = datetime.now(UTC).replace(microsecond=0)
    amendment = Amendment(date=now, excluded=new.excluded, relabelled=new.relabelled)
    with new_folder(out) as draft:
        earlier = _amendments(hidden[RECORD], old.source) if RECORD in hidden else []
        hidden[RECORD] = AmendmentLog(format_version=1, amendments=[*earlier, amendment]).to_json()
        # Every setting is written out, and the kind of phase must not follow from that.
        settings = new.settings.model_copy(update={"submission": old.challenge.phase})
        write_ground_truth(allowing(settings, allow), new.labels, hidden, draft)
        amended = _read_back(draft / TARBALL, settings.plugin)
        _check(old, amended, messages)
        write_kit(amended, _public_ids(old), draft)
        if stacks is not None:
            _write_blanked(stacks, amended.stacks() or {}, new.blank, draft / "stacks")
    return amended, amendment


def _public_ids(old: AnyOrganiser) -> list[str] | None:
    """Those that `pack` gave or published. The ids of a sheet that was never packed are hidden."""
    cases, beside = old.truth.cases, old.source.parent
    if cases.public_ids:
        return sorted(cases.public_ids, key=natural)
    with blame(LabelsError):
        for path in filter(Path.is_file, (beside / KIT / CASES, beside / CASES)):
            listed = read_case_list(open_files(path))
            if listed and set(listed.ids or ()) == set(cases.names):
                return listed.ids
    return None


def _read_back(tarball: Path, plugin: Plugin | None) -> AnyOrganiser:
    """The new ground truth. Its files get a name in words, since a refusal removes them."""
    with blame(LabelsError):
        files, name = open_files(tarball), "the amended ground truth"
    sources = tuple(replace(source, name=f"{name}/{source.path}") for source in files.sources)
    try:
        challenge = open_challenge(
            replace(files, name=name, sources=sources), {"plugin": plugin}, Messages()
        )
    except LabelsError as error:
        raise LabelsError(f"Nothing was written: {error}") from None
    return organiser_of(challenge, tarball)


def _check(old: AnyOrganiser, new: AnyOrganiser, messages: Messages) -> None:
    """Refuse a cohort that is too small, and warn of what else the changes leave.

    Names and order are public already, so a refusal could not mend their leaks.
    """
    remedy = "Exclude the rest of each such cohort too."
    small = [
        replace(each, remedy=remedy) for each in about_cohorts(new.cohort_sizes(), new.truth.noun)
    ]
    refuse_errors(with_allowed(small, new.allowed()), old.source)
    errors = [each for each in (*small, *new.leaks()) if each.severity == "error"]
    messages.add(*(Message("warning", each.fault) for each in errors))
    if (before := old.method()) != (after := new.method()):
        keep = " To keep the draws, add --estimate draws." * (before == "draws")
        messages.warn(
            f"The Score was {WORDING[before].phrase}, and is now {WORDING[after].phrase}, so old "
            f"and new results do not compare.{keep}"
        )


def _amendments(text: str, source: Path) -> list[Amendment]:
    try:
        return AmendmentLog.model_validate_json(text).amendments
    except ValueError:
        raise LabelsError(
            f"{source}: {RECORD} is damaged, or from a newer release. Restore it, or upgrade "
            "rarescore."
        ) from None


def _write_blanked(
    folder: Path, sizes: Mapping[str, int], blank: Mapping[str, Sequence[int]], out: Path
) -> None:
    """The stacks that hold excluded frames, under their own names, with those frames black."""
    with blame(UsageError):
        paths = {name: path for path in list_stacks(folder) for name in (path.stem, path.name)}
        if missing := [name for name in blank if name not in paths]:
            raise InputError(f"{folder} lacks {first_few(missing)}. Give this phase's stacks.")
        for name, frames in track(blank.items(), "Blanking frames", len(blank)):
            if (found := count_frames(paths[name])) != sizes[name]:
                raise InputError(
                    f"{paths[name]}: it has {counted(found, 'frame')} but "
                    f"{counted(sizes[name], 'label')}. Give this phase's stacks."
                )
            out.mkdir(exist_ok=True)
            try:
                _blank(paths[name], frames, out / paths[name].name)
            except RuntimeError:
                raise InputError(
                    f"{paths[name]}: SimpleITK cannot copy this. Check the file and the free space."
                ) from None


def _blank(source: Path, frames: Sequence[int], target: Path) -> None:
    image = read_scan(source)
    pixels = SimpleITK.GetArrayFromImage(image)
    pixels[list(frames) if image.GetDimension() > 2 else ...] = 0
    copy = SimpleITK.GetImageFromArray(pixels, image.GetNumberOfComponentsPerPixel() > 1)
    copy.CopyInformation(image)
    SimpleITK.WriteImage(copy, str(target))
