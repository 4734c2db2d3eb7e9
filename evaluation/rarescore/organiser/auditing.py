"""`audit`: a ground truth by itself, against its stacks, and against other splits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rarescore.challenge.opening import Flags
from rarescore.display import counted, first_few, quoted, track
from rarescore.files.stacks import count_frames, further_inputs, list_stacks, read_pixels
from rarescore.grand_challenge import SETTINGS
from rarescore.messages import InputError, LabelsError, Messages, UsageError, blame
from rarescore.organiser.base import AnyOrganiser, open_ground_truth
from rarescore.organiser.bundle import LABELS_FILE, TARBALL, kept_file
from rarescore.organiser.findings import Audit, Finding, about_digits, with_allowed
from rarescore.organiser.leaks import LabelledCase, about_copies, digest_of
from rarescore.organiser.timing import time_evaluation
from rarescore.spelling import value_key


def audit(
    labels: Path,
    stacks: Path | None,
    against: Sequence[Path],
    flags: Flags,
    messages: Messages,
    submission: Path | None = None,
) -> Audit:
    """Everything that can be found. Errors come first. `submission` is one to time."""
    ours = open_ground_truth(labels, flags, messages)
    found = [*ours.leaks(), *ours.flaws(), *_about_tarball(ours.source)]
    if stacks is not None:
        if not (labelled := ours.job_inputs()):
            raise UsageError(f"{labels}: these labels name no stacks. Leave out --stacks.")
        with blame(UsageError):
            paths = {p.stem if p.stem in labelled else p.name: p for p in list_stacks(stacks)}
        mismatches = list(_about_stacks(labelled, paths, stacks))
        found += mismatches or about_copies(_digests(ours.job_labels(), paths))
    classes = {key: getattr(ours.settings, key, None) for key in ("positive", "ignore", "targets")}
    for path in against:
        found += _about_overlap(ours, open_ground_truth(path, {**flags, **classes}, messages))
    result = ours.audit()
    found += [*result.findings, *(about_digits(result.disclosure) if result.disclosure else ())]
    seconds, of_time = time_evaluation(ours, submission, messages)
    return replace(result, findings=with_allowed(found + of_time, ours.allowed()), seconds=seconds)


def _about_tarball(folder: Path) -> Iterator[Finding]:
    """A finding if a ground truth was edited after it was packed, since its tarball is uploaded."""
    tarball = folder.parent / TARBALL
    if folder.name != "ground-truth" or not folder.is_dir() or not tarball.is_file():
        return
    with blame(LabelsError):
        names = SETTINGS, LABELS_FILE
        edited = [name for name in names if kept_file(folder, name) != kept_file(tarball, name)]
    if edited:
        fault = f"{folder / edited[0]} is not the one in {tarball}, which the platform would get."
        yield Finding("edited", "warning", fault, f"Give {folder} to `rarescore pack` again.")


def _digests(
    labels: Mapping[str, Sequence[LabelledCase | None]], paths: Mapping[str, Path]
) -> Iterator[tuple[bytes, LabelledCase]]:
    """Each scored case, after the digest of its pixels."""
    for name, cases in track(labels.items(), "Comparing images", len(labels)):
        with blame(LabelsError):
            frames = read_pixels(paths[name]).reshape(len(cases), -1)
        yield from ((digest_of(own), case) for own, case in zip(frames, cases, strict=True) if case)


def _about_stacks(
    labelled: Mapping[str, int | None], paths: Mapping[str, Path], folder: Path
) -> Iterator[Finding]:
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
        if (labels := labelled[name]) is not None and frames != labels:
            counts = f"{counted(frames, 'frame')} but {counted(labels, 'label')}"
            faults.append(f"{quoted(name)} has {counts}.")
    sockets_of = {name: further_inputs(path).keys() for name, path in paths.items()}
    for slug in sorted(set().union(*sockets_of.values())):
        if lacking := [name for name, own in sockets_of.items() if slug not in own]:
            faults.append(f"There is no image for {quoted(slug)} beside {first_few(lacking)}.")
    return (Finding("mismatch", "error", fault, remedy) for fault in faults)


def _about_overlap(ours: AnyOrganiser, theirs: AnyOrganiser) -> Iterator[Finding]:
    path = theirs.source
    if ours.settings.task != theirs.settings.task:
        raise UsageError(f"{path}: these labels are for another task. Give a split of the same.")
    own, other = ours.members(), theirs.members()
    if own.keys() != other.keys():
        raise (theirs if "patient" in own else ours).patients_unknown()
    unit = next(iter(own))
    for noun, names in own.items():
        known = set(map(value_key, other[noun]))
        if shared := sorted({name for name in names if value_key(name) in known}):
            listed = f"{counted(len(shared), noun)}: {first_few(shared)}."
            if noun == unit:
                remedy = f"Keep each {unit} in one split, as `rarescore split` does."
                yield Finding("overlap", "error", f"{path} shares {listed}", remedy)
            else:
                fault = f"{path} shares no {unit} but {listed}"
                yield Finding("names", "warning", fault, "Check that these are different images.")
            return
