"""A ground truth as the organiser packed it: challenge.toml and the labels, at any depth."""

from collections.abc import Callable
from typing import Any

from rarescore.display import first_few, quoted
from rarescore.files.sources import FileSet, Source
from rarescore.files.text import decode
from rarescore.grand_challenge import KIT, SETTINGS
from rarescore.messages import LabelsError, Messages
from rarescore.settings import migrated


def read_settings_file(
    files: FileSet, messages: Messages | None = None
) -> tuple[dict[str, Any], str, FileSet]:
    """The content and name of challenge.toml, if any, and the files that may hold the labels."""
    found = [s for s in files.sources if s.path.name.casefold() == SETTINGS]
    if not found:
        # A misnamed settings file would otherwise give the defaults in silence.
        for source in files.sources:
            if ".toml" in source.path.name.casefold() and not files.single:
                raise LabelsError(
                    f"{source.name}: settings are read from {SETTINGS} alone. Rename the file, or "
                    "remove it.",
                    public=f"The ground truth has a settings file that is not called {SETTINGS}.",
                )
        return {}, SETTINGS, files
    # The folder that `pack` wrote also holds the participants' copy, which has no labels.
    found = [source for source in found if source.path.parent.name != KIT] or found
    if len(found) > 1:
        raise LabelsError(
            f"{files.name}: there are {len(found)} files called {SETTINGS}: "
            f"{first_few([source.path for source in found])}. Give the folder of one of them.",
            public=f"The ground truth has more than one {SETTINGS}.",
        )
    (source,) = found
    values = read_settings(source, messages)
    wanted = values.get("labels_file")
    if not isinstance(wanted, str):
        return values, source.name, files.only(*(s for s in files.sources if s is not source))
    chosen = [s for s in files.sources if s.path == source.path.parent / wanted]
    if not chosen:
        raise LabelsError(
            f"{source.name}: labels_file {quoted(wanted)} is not there. Give its path from the "
            f"folder of {SETTINGS}.",
            public=f"The labels_file of {SETTINGS} is missing.",
        )
    return values, source.name, files.only(*chosen)


def read_settings(source: Source, messages: Messages | None) -> dict[str, Any]:
    """The keys of one settings file, in the present format."""
    import tomllib

    try:
        text = decode(source.read(), source.name)
        values = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LabelsError(
            f"{source.name}: this is not valid TOML ({error}). Mend that line.",
            public=f"{SETTINGS} is not valid TOML.",
        ) from None
    if not values and messages:
        messages.note_on(source.name, "this holds no setting, so the defaults apply.")
    return migrated(values)


def find_document(files: FileSet, has_shape: Callable[[Any], bool]) -> Source | None:
    """The one JSON file of the given shape, if there is one. Two are never chosen between."""
    found = [source for source in files.data() if has_shape(source.json)]
    if len(found) > 1:
        raise LabelsError(
            f"{files.name}: {len(found)} files hold labels: "
            f"{first_few([source.path for source in found])}. Keep one, or name it as labels_file "
            f"in {SETTINGS}.",
            public="The ground truth holds more than one file of labels.",
        )
    return found[0] if found else None
