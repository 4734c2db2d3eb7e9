"""Finding the image file of each case, from its id."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rarescore.display import counted, first_few, quoted
from rarescore.files.output import unguarded
from rarescore.inputs.ids import without_extension
from rarescore.messages import InputError, Messages


def find_images(
    ids: Sequence[str], folder: Path, paths: Sequence[Path], messages: Messages
) -> list[Path | InputError]:
    """The image of each id among the `paths` under `folder`, or the reason why there is none.

    An id may leave out the folders and the extension.
    """
    index = _ImageIndex(folder, paths)
    found: list[Path | InputError] = []
    id_of: dict[Path, str] = {}
    for name in ids:
        matches = index.best_matches(name)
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
    if loose := {name: path for path, name in id_of.items() if not index.ends_with(path, name)}:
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


class _ImageIndex:
    """The images of a folder, under every ending of their paths."""

    def __init__(self, folder: Path, paths: Sequence[Path]) -> None:
        self._folder = folder
        self._by_ending: dict[str, list[Path]] = defaultdict(list)
        self._by_bare_ending: dict[str, list[Path]] = defaultdict(list)
        top = folder.resolve().name
        for path in paths:
            for ending in _endings(f"{top}/{path.relative_to(folder).as_posix()}"):
                self._by_ending[ending].append(path)
                self._by_bare_ending[without_extension(ending)].append(path)

    def best_matches(self, name: str) -> list[Path]:
        """The images that share the longest ending with an id, at best with its extension."""
        for folders_dropped, ending in enumerate(_endings(unguarded(name))):
            same_ending = self._by_ending.get(ending, [])
            exact = [path for path in same_ending if path == self._folder / ending]
            any_extension = self._by_bare_ending.get(without_extension(ending), [])
            # An id's folder is dropped only if the image has no other folder in its place.
            depth = len(self._folder.parts) + ending.count("/") + 1
            for paths in (exact, same_ending, any_extension):
                if fitting := [p for p in paths if not folders_dropped or len(p.parts) <= depth]:
                    return fitting
        return []

    def ends_with(self, path: Path, name: str) -> bool:
        """Whether an image's path ends with the whole id, which may lack the extension."""
        whole = _endings(unguarded(name))[0]
        return path in self._by_ending[whole] + self._by_bare_ending[whole]


def _endings(name: str) -> list[str]:
    """A path with ever fewer of its folders: a/b/c.png, b/c.png and c.png."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    parts = [part for part in parts[:-1] if part != "."] + parts[-1:]
    return ["/".join(parts[first:]) for first in range(len(parts))]
