"""inputs.json, in which the platform lists what it put into an evaluation's input folder."""

from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from rarescore.errors import InputError
from rarescore.files.sources import FileSet, Source
from rarescore.grand_challenge import INPUT_LIST
from rarescore.grand_challenge.jobs import SocketValue

_SUBMISSION_PATHS = {"predictions.csv", "predictions.zip", "predictions.json"}
"""The list names the upload too, under one of these paths."""


def without_additional_inputs(files: FileSet) -> FileSet:
    """The submission without inputs.json, or anything else that the phase asks for."""
    input_list = next((each for each in files.sources if str(each.path) == INPUT_LIST), None)
    if input_list is None or files.single:
        return files
    additional = {INPUT_LIST, *_listed_paths(input_list)} - _SUBMISSION_PATHS
    # The path of an image is that of its folder.
    kept = [s for s in files.sources if not any(map(s.path.is_relative_to, additional))]
    return replace(files, sources=tuple(kept))


def _listed_paths(input_list: Source) -> list[str]:
    try:
        values = TypeAdapter(list[SocketValue]).validate_json(input_list.read())
    except (InputError, ValidationError):
        return []  # a participant's own file of that name
    sockets = filter(None, (value.described for value in values))
    return [socket.relative_path for socket in sockets if socket.relative_path]
