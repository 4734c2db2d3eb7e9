"""Correcting the labels of a lesion challenge: cases that are left out, and new lesions."""

from collections.abc import Iterable
from pathlib import Path

from rarescore.display import counted, first_few, quoted
from rarescore.files.sources import open_files
from rarescore.inputs.patients import packed_patient_column
from rarescore.messages import InputError, Messages
from rarescore.organiser.base import Amended
from rarescore.organiser.bundle import for_bundle
from rarescore.organiser.changes import Names, Relabelled
from rarescore.tasks.lesions.inputs import units
from rarescore.tasks.lesions.inputs.labels import read_labels
from rarescore.tasks.lesions.inputs.stored import to_document
from rarescore.tasks.lesions.model import NO_CLASS, CaseRecord, Lesion, LesionTruth
from rarescore.tasks.lesions.regions import laid_on
from rarescore.tasks.lesions.settings import LesionSettings


def amend_lesions(
    truth: LesionTruth,
    settings: LesionSettings,
    excluded: Iterable[int],
    relabel: Path | None,
    messages: Messages,
) -> Amended:
    """`excluded` are rows to leave out. `relabel` has all the lesions of the cases that change.

    Such a case keeps its excluded findings, unless `relabel` gives it new ones.
    """
    cases = list(truth.records)
    left_out, relabelled = [], []
    for number in sorted(excluded):
        if not cases[number].left_out:
            cases[number] = cases[number].model_copy(update={"left_out": True})
            left_out.append(cases[number].id)
    corrections = _corrections(relabel, truth, settings, messages) if relabel else {}
    for number, new in corrections.items():
        old = cases[number]
        if old.left_out:
            raise InputError(f"{relabel}: the case {quoted(new.id)} is excluded. Remove it here.")
        lesions = new.lesions
        if not any(each.excluded for each in lesions):
            lesions += tuple(each for each in old.lesions if each.excluded)
        if lesions != old.lesions:
            cases[number] = old.model_copy(update={"lesions": lesions})
            before, after = _in_words(old), _in_words(cases[number])
            relabelled.append(Relabelled(id=old.id, column="lesions", old=before, new=after))
    labels = to_document(truth.with_records(cases))
    packed = for_bundle(settings, patient_column=packed_patient_column(truth.cases, settings))
    return Amended(packed, labels, left_out, relabelled, {})


def _corrections(
    path: Path, truth: LesionTruth, settings: LesionSettings, messages: Messages
) -> dict[int, CaseRecord]:
    """The new labels, under the number of the case that each replaces."""
    new = read_labels(open_files(path), for_bundle(settings), messages)
    if new.shape != truth.shape or (new.shape == "points" and new.axes != truth.axes):
        raise InputError(
            f"{path}: these are {new.axes}D {new.shape}, but the labels are {truth.axes}D "
            f"{truth.shape}. Give the corrected cases in the form of the labels."
        )
    _require_alike(new, truth, settings)
    names = Names(truth.cases.ids, truth.cases.public_ids)
    corrections: dict[int, CaseRecord] = {}
    for case in new.records:
        if not (numbers := names.rows(case.id, str(path))):
            raise InputError(f"{path}: the labels have no case {quoted(case.id)}. Correct it.")
        number = numbers.pop()
        if number in corrections:
            raise InputError(f"{path}: {quoted(case.id)} is there under two names. Use one.")
        old = truth.records[number]
        if (
            laid := laid_on(case, old.size, old.geometry)
            if truth.shape == "maps" and old.size
            else case
        ) is None:
            raise InputError(
                f"{path}: the mask of {quoted(case.id)} has a new size or geometry. Keep the old."
            )
        for name, cell in case.columns.items():
            if cell != old.columns.get(name):
                messages.note_on(
                    path, f"only lesions are corrected, so {quoted(name)} stays as it was."
                )
        corrections[number] = laid
    return corrections


def _require_alike(new: LesionTruth, truth: LesionTruth, settings: LesionSettings) -> None:
    """Corrections in another unit, or with classes named in another way, would be misread."""
    unit = units.unit_of(truth, settings)
    if len(new.lesions.place) and units.unit_of(new, settings) != unit:
        raise InputError(f"{new.name}: the labels are in {unit}. Give the corrections in those.")
    for number, scheme in enumerate(truth.schemes):
        given = sorted({each.class_in(number) for case in new.records for each in case.lesions})
        for name, known in zip(given, scheme.numbers(given), strict=True):
            if name and known == NO_CLASS:
                raise InputError(
                    f"{new.name}: the class {quoted(name)} is not among those of the labels: "
                    f"{first_few(scheme.names, 12)}. Name it as they do."
                )


def _in_words(case: CaseRecord) -> str:
    """A case's findings, as the log of changes shows them."""
    places = "; ".join(map(_place_in_words, case.lesions))
    return counted(case.lesion_count, "lesion") + (f" at {places}" if places else "")


def _place_in_words(lesion: Lesion) -> str:
    words = [f"{coordinate:g}" for coordinate in lesion.place]
    words += [f"({name})" for name in lesion.classes if name]
    if lesion.diameter:
        words.append(f"(diameter {lesion.diameter:g})")
    if lesion.runs:
        words.append(f"({counted(lesion.voxels, 'voxel')})")
    if lesion.excluded:
        words.append("(excluded)")
    return " ".join(words)
