"""An upload of detection maps, with the scores of the cases that lie beside them."""

import re
from contextlib import suppress
from dataclasses import replace

from rarescore.arrays import Floats
from rarescore.display import quoted
from rarescore.files.columns import Table
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, as_files
from rarescore.files.text import decode
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, tables
from rarescore.tasks.lesions.inputs.marks import (
    is_of_case_scores,
    read_case_score,
    read_case_scores,
)
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.voxels import MapFile, read_maps
from rarescore.tasks.lesions.model import (
    LesionPredictions,
)
from rarescore.tasks.lesions.settings import LesionSettings

_TEXT_SUFFIXES = ".json", ".jsonl", ".txt"
_BARE_NUMBER = re.compile(r"\s*-?[0-9][0-9.eE+-]*\s*")


def read_uploaded_maps(
    files: FileSet, roster: Roster, settings: LesionSettings, messages: Messages
) -> LesionPredictions:
    """A map for each case."""
    named = images.find_masks_or_maps(files, images.MAP_ENDING)
    if not named:
        raise InputError(
            f"{files.name}: there is no detection map in it. Give a folder or zip with an image "
            f"for each case, such as ID.mha or ID{images.MAP_ENDING}.nii.gz."
        )
    numbers = roster.numbers([name for name, _ in named], files.name, messages)
    roster.require_all(numbers, files.name, "map", messages)
    case_scores = _read_scores_beside(
        files, [name for name, _ in named], roster, settings, messages
    )
    maps = [
        MapFile(case, source, source.name)
        for case, (_, source) in zip(numbers.tolist(), named, strict=True)
        if case != UNKNOWN
    ]
    return replace(read_maps(maps, roster.cases, messages), case_scores=case_scores)


def _read_scores_beside(
    files: FileSet, names: list[str], roster: Roster, settings: LesionSettings, messages: Messages
) -> Floats | None:
    """The cases' own scores: in a table, or as one number in `ID.json` for each case.

    Where the metrics need them, a table that may hold them is never passed over.
    """
    found = images.tables_beside(files, settings.sheet, messages)
    if settings.case_metrics:
        found += _tables_in_text(files, names, settings, messages)
    if images.holds_masks_and_maps(files):  # any other table there is part of the labels
        found = [table for table in found if is_of_case_scores(table, settings)]
    scores = read_case_scores(found, roster, settings, messages)
    if scores is None and found and settings.case_metrics:
        raise InputError(
            f"{found[0].name}: this lies beside the maps, but no column holds the cases' scores. "
            "Call that column case_score, or remove the file, so that each case has the score of "
            "its highest mark."
        )
    return scores


def _tables_in_text(
    files: FileSet, names: list[str], settings: LesionSettings, messages: Messages
) -> list[Table]:
    """The JSON and text files that speak of the cases. A README or a tool's settings do not."""
    found, known, scores = [], set(names), []
    for source in files.sources:
        suffix, name = source.path.suffix.lower(), source.path.stem.removesuffix(images.MAP_ENDING)
        if suffix not in _TEXT_SUFFIXES or source.path.name == "inputs.json":
            continue
        text = decode(source.read(), source.name)
        if suffix == ".json" and (name in known or _BARE_NUMBER.fullmatch(text)):
            scores.append((name, read_case_score(source.json, source.name, settings)))
        elif not _mentions_all(text, names):
            continue
        elif suffix == ".json" and _is_by_id(source.json, names):
            scores += [
                (case, read_case_score(score, f"{source.name}, {quoted(case)}", settings))
                for case, score in source.json.items()
            ]
        else:
            with suppress(InputError):  # prose or a log
                read = read_tables(source, tables.SCHEMA.words, Messages())
                found += [table for table in read if len(table.rows) == len(names)]
    if scores:
        rows = [{"id": name, "case_score": score} for name, score in scores]
        (joined,) = as_files(rows, f"{files.name}, the scores in JSON").sources
        found += read_tables(joined, tables.SCHEMA.words, messages)
    return found


def _is_by_id(document: object, names: list[str]) -> bool:
    """Whether parsed JSON leads from each of these names, perhaps in a path, to one value."""
    if not isinstance(document, dict) or any(isinstance(v, list | dict) for v in document.values()):
        return False
    return _mentions_all(" ".join(document), names)


def _mentions_all(text: str, names: list[str]) -> bool:
    return all(name in text for name in names)
