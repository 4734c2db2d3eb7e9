"""`audit`: a ground truth by itself, against its stacks, and against other splits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rarescore.cases.ids import stem
from rarescore.display import counted, first_few, quoted
from rarescore.errors import InputError, LabelsError, UsageError, blame
from rarescore.files.stacks import count_frames, list_stacks
from rarescore.organiser.findings import Audit, Finding
from rarescore.remarks import Remarks
from rarescore.tasks.challenge import AnyChallenge
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser.audit import audit_detection
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.events.audit import audit_events
from rarescore.tasks.events.settings import EventSettings
from rarescore.tasks.opening import Flags, open_challenge


def audit(
    labels: Path, stacks: Path | None, against: Sequence[Path], flags: Flags, remarks: Remarks
) -> Audit:
    """Everything that can be found. Errors come first."""
    challenge = open_challenge(_ground_truth(labels), flags, remarks)
    settings, truth = challenge.settings, challenge.truth
    found: list[Finding] = []
    if stacks is not None:
        if not isinstance(truth, Truth) or not truth.cases.stacks:
            raise UsageError(f"{labels}: these labels name no stacks. Leave out --stacks.")
        found += _about_stacks(truth.cases.stacks, stacks)
    for path in against:
        positive = {"positive": getattr(settings, "positive", None)}
        other = open_challenge(_ground_truth(path), {**flags, **positive}, remarks)
        found += _about_overlap(challenge, labels, other, path)
    if isinstance(settings, DetectionSettings):
        result = audit_detection(truth, settings)
    else:
        assert isinstance(settings, EventSettings)
        result = audit_events(truth, settings)
    return replace(result, findings=sorted([*found, *result.findings], key=lambda f: f.severity))


def _ground_truth(path: Path) -> Path:
    """The folder that `pack` wrote stands for the ground truth in it."""
    packed = (path / "cases.json").is_file() and (path / "ground-truth").is_dir()
    return path / "ground-truth" if packed else path


def _about_stacks(labelled: Mapping[str, int], folder: Path) -> Iterator[Finding]:
    with blame(UsageError):
        paths = {path.name: path for path in list_stacks(folder)}
    remedy = "Upload the stacks and the ground truth of one run of `rarescore pack`."
    faults = []
    if missing := [name for name in labelled if name not in paths]:
        faults.append(f"{folder} lacks {counted(len(missing), 'stack')}: {first_few(missing)}.")
    if extra := [name for name in paths if name not in labelled]:
        faults.append(
            f"There are no labels for {counted(len(extra), 'stack')}: {first_few(extra)}."
        )
    for name in sorted(labelled.keys() & paths):
        try:
            frames = count_frames(paths[name])
        except InputError:
            faults.append(f"SimpleITK cannot read {quoted(name)}.")
            continue
        if frames != labelled[name]:
            counts = f"{counted(frames, 'frame')} but {counted(labelled[name], 'label')}"
            faults.append(f"{quoted(name)} has {counts}.")
    return (Finding("mismatch", "error", fault, remedy) for fault in faults)


def _about_overlap(
    ours: AnyChallenge, name: Path, theirs: AnyChallenge, path: Path
) -> Iterator[Finding]:
    if ours.settings.task != theirs.settings.task:
        raise UsageError(f"{path}: these labels are for another task. Give a split of the same.")
    if not isinstance(ours.truth, Truth):
        if shared := _shared(ours.truth.events.videos, theirs.truth.events.videos):
            fault = f"{path} shares {counted(len(shared), 'video')}: {first_few(shared)}."
            yield Finding("overlap", "error", fault, "Keep each video in one split.")
        return
    for challenge, source in ((ours, name), (theirs, path)):
        if challenge.truth.patients is None:
            raise LabelsError(
                f"{source}: not every case has a patient, so --against cannot compare them. Fill "
                "them in, or name their column with --patient-column."
            )
    sides = ours.truth, theirs.truth
    if shared := _shared(*(side.patients.text() for side in sides if side.patients)):
        fault = f"{path} shares {counted(len(shared), 'patient')}: {first_few(shared)}."
        yield Finding("overlap", "error", fault, "Keep all images of a patient in one split.")
    elif shared := _shared(*(list(map(stem, side.cases.ids or ())) for side in sides)):
        fault = f"{path} shares no patient but {counted(len(shared), 'name')}: {first_few(shared)}."
        yield Finding("names", "warning", fault, "Check that these are different images.")


def _shared(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    known = set(map(str.casefold, theirs))
    return sorted({name for name in ours if name.casefold() in known})
