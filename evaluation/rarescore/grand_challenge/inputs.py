"""inputs.json, in which the platform lists what it put into an evaluation's input folder."""

from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from rarescore.errors import InputError
from rarescore.files.sources import FileSet
from rarescore.grand_challenge import INPUT_LIST
from rarescore.grand_challenge.jobs import SocketValue

_SUBMISSION_PATHS = {"predictions.csv", "predictions.zip", "predictions.json"}
"""The list names the upload too, under one of these paths."""


def without_additional_inputs(files: FileSet) -> FileSet:
    """The submission without inputs.json, or anything else that the phase asks for."""
    input_list = next((each for each in files.sources if str(each.path) == INPUT_LIST), None)
    if input_list is None:
        return files
    try:
        values = TypeAdapter(list[SocketValue]).validate_json(input_list.read())
    except (InputError, ValidationError):
        return files  # a participant's own file of that name
    listed = {value.described.relative_path for value in values if value.described}
    if not listed:  # a participant's own list of rows passes that validation
        return files
    additional = {INPUT_LIST, *listed} - _SUBMISSION_PATHS - {""}  # "" would match every file
    # The path of an image is that of its folder.
    kept = [s for s in files.sources if not any(map(s.path.is_relative_to, additional))]
    return replace(files, sources=tuple(kept))
