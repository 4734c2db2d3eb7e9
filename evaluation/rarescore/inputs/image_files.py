"""Finding the image file of each case, from its id."""

from collections.abc import Sequence
from pathlib import Path

from rarescore.display import counted, first_few, quoted
from rarescore.inputs.ids import IdIndex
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
    if renamed := {name: path for path, name in id_of.items() if not index.fitting(name)}:
        messages.note_on(
            folder,
            f"found {counted(len(renamed), 'image')} under another extension: "
            f"{first_few(list(renamed))} as {first_few(list(renamed.values()))}.",
        )
    if spare := [path.relative_to(folder) for path in paths if path not in id_of]:
        messages.note_on(
            folder, f"left out {counted(len(spare), 'image')} with no label: {first_few(spare)}."
        )
    return found
