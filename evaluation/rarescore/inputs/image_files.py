"""Finding the image file of each case, from its id."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from rarescore.display import counted, first_few, quoted
from rarescore.files.output import unguarded
from rarescore.inputs.ids import IdIndex, without_extension
from rarescore.messages import InputError, Messages


def find_images(
    ids: Sequence[str], folder: Path, paths: Sequence[Path], messages: Messages
) -> list[Path | InputError]:
    """The image of each id among the `paths` under `folder`, or the reason why there is none.

    An id may leave out the folders and the extension.
    """
    within = [path.relative_to(folder).as_posix() for path in paths]
    top = folder.resolve().name
    index = IdIndex(within, [f"{top}/{name}" for name in within])
    found: list[Path | InputError] = []
    id_of: dict[Path, str] = {}
    for name in ids:
        matches = [paths[row] for row in index.fitting(name, any_extension=True)]
        if not matches:
            found.append(InputError(f"{quoted(name)}: there is no such image in {folder}."))
        elif len(matches) > 1:
            found.append(InputError(f"{quoted(name)}: this could be any of {first_few(matches)}."))
        elif matches[0] in id_of:
            other = quoted(id_of[matches[0]])
            found.append(InputError(f"{quoted(name)}: this is the same file as {other}."))
        else:
            id_of[matches[0]] = name
            found.append(matches[0])
    if loose := {name: path for path, name in id_of.items() if not _ends_with(path, name)}:
        messages.note_on(
            folder,
            f"found {counted(len(loose), 'image')} without the name's folders, or under "
            f"another extension: {first_few(list(loose))} as {first_few(list(loose.values()))}.",
        )
    if spare := [path.relative_to(folder) for path in paths if path not in id_of]:
        messages.note_on(
            folder, f"left out {counted(len(spare), 'image')} with no label: {first_few(spare)}."
        )
    return found


def _ends_with(path: Path, name: str) -> bool:
    """Whether an image's path ends with the whole id, which may lack the extension."""
    parts = PurePosixPath(unicodedata.normalize("NFC", unguarded(name)).replace("\\", "/")).parts
    whole = unicodedata.normalize("NFC", os.path.abspath(path))  # noqa: PTH100 - follows no link
    return any(Path(own).parts[-len(parts) :] == parts for own in (whole, without_extension(whole)))
