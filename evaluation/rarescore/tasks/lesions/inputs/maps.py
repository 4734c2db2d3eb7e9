"""An upload of detection maps, with the scores of the cases that lie beside them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from rarescore.arrays import Floats
from rarescore.display import quoted
from rarescore.files.columns import Table, parse_numbers
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet, as_files
from rarescore.files.text import decode
from rarescore.inputs.ids import stem
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, tables
from rarescore.tasks.lesions.inputs.marks import (
    is_of_case_scores,
    read_case_score,
    read_case_scores,
)
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.voxels import MapFile, read_maps
from rarescore.tasks.lesions.model import LesionPredictions
from rarescore.tasks.lesions.settings import LesionSettings

_TEXT_SUFFIXES = ".json", ".jsonl", ".txt"
_BARE_NUMBER = re.compile(r"\s*-?\.?[0-9][0-9.eE+-]*\s*")
_NAMED_AS_SCORES = re.compile(r"(?i)case|score|likelihood|confidence|(prob|pred)(s|a|iction|$)")
"""A file with such a name is read or refused, whatever it holds."""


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
    """The cases' own scores: in a table, or as one number in a file for each case.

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
        is_of_scores = bool(_NAMED_AS_SCORES.search(source.path.stem))
        mentions_a_case = any(each in text for each in names)
        if _BARE_NUMBER.fullmatch(text) and (name in known or is_of_scores or suffix == ".json"):
            score = parse_numbers([text]).item()
            scores.append((name, read_case_score(score, source.name, settings)))
        elif name in known and suffix == ".json":
            scores.append((name, read_case_score(source.json, source.name, settings)))
        elif mentions_a_case and suffix == ".json" and _is_by_id(source.json, known):
            scores += [
                (case, read_case_score(score, f"{source.name}, {quoted(case)}", settings))
                for case, score in source.json.items()
            ]
        elif is_of_scores or (suffix == ".json" and not text.strip()):
            found += read_tables(source, tables.SCHEMA.words, messages)
        elif mentions_a_case:
            with suppress(InputError):  # prose or a log
                read = read_tables(source, tables.SCHEMA.words, Messages())
                found += [table for table in read if _lists_cases(table, known)]
    if scores:
        rows = [{"id": name, "case_score": score} for name, score in scores]
        (joined,) = as_files(rows, f"{files.name}, the scores beside the maps").sources
        found += read_tables(joined, tables.SCHEMA.words, messages)
    return found


def _is_by_id(document: object, known: set[str]) -> bool:
    """Whether parsed JSON leads from the names of cases to one value each."""
    if not isinstance(document, dict) or any(isinstance(v, list | dict) for v in document.values()):
        return False
    return _names_a_case(document, known)


def _lists_cases(table: Table, known: set[str]) -> bool:
    """Whether one column names cases and another holds numbers, as a log's lines do not."""
    ids = [column for column in table.columns if _names_a_case(column.text(), known)][:1]
    return bool(ids) and any(column.numeric for column in table.columns if column not in ids)


def _names_a_case(cells: Iterable[str], known: set[str]) -> bool:
    return any(
        cell in known or stem(cell).removesuffix(images.MAP_ENDING) in known for cell in cells
    )
