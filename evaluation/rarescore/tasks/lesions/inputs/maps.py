"""An upload of detection maps, with the scores of the cases that lie beside them."""

from dataclasses import replace

from rarescore.files.sources import FileSet
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images
from rarescore.tasks.lesions.inputs.marks import (
    is_of_case_scores,
    read_case_scores,
)
from rarescore.tasks.lesions.inputs.roster import UNKNOWN, Roster
from rarescore.tasks.lesions.inputs.voxels import MapFile, read_maps
from rarescore.tasks.lesions.model import (
    LesionPredictions,
)
from rarescore.tasks.lesions.settings import LesionSettings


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
    beside = images.tables_beside(files, settings.sheet, messages)
    if images.holds_masks_and_maps(files):  # any other table there is part of the labels
        beside = [table for table in beside if is_of_case_scores(table, settings)]
    case_scores = read_case_scores(beside, roster, settings, messages)
    if case_scores is None and settings.case_metrics and (beside or images.passed_over(files)):
        messages.warn_publicly(
            "No scores for the cases were read from the files beside the maps, so each case has "
            "its highest mark's. Give the cases' own scores in a CSV file with id,score."
        )
    maps = [
        MapFile(case, source, source.name)
        for case, (_, source) in zip(numbers.tolist(), named, strict=True)
        if case != UNKNOWN
    ]
    return replace(read_maps(maps, roster.cases, messages), case_scores=case_scores)
