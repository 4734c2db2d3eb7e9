"""The files that name YOLO's classes: a name to a line, or the `names` of Ultralytics' YAML."""

import os
import re
from pathlib import Path

from rarescore import limits
from rarescore.files.archives import refusing_damage
from rarescore.files.sources import FileSet, Source, open_files
from rarescore.files.text import decode
from rarescore.messages import InputError
from rarescore.tasks.lesions.inputs.detectors.boxes import PARTS_OF_A_DATA_SET

YAML_NAMES = "data.yaml", "dataset.yaml"
_OF_LINES = re.compile(r"classes\.txt|.*\.names", re.I)


def is_class_list(source: Source) -> bool:
    """Whether a file has the name of one."""
    return source.path.name in YAML_NAMES or bool(_OF_LINES.fullmatch(source.path.name))


def class_names(files: FileSet, file_of_labels: Path | None) -> tuple[str, dict[str, str]]:
    """The list's own name, and the name under each class's number. Both are empty without a list.

    It lies among the files, or else at the root of the data set that `file_of_labels` is in.
    """
    sources = list(filter(is_class_list, files.sources))
    if not sources and file_of_labels and (root := _root_of_data_set(file_of_labels)):
        paths = filter(os.path.isfile, (root / name for name in YAML_NAMES))
        sources = [source for path in paths for source in open_files(path).sources]
    lists = list(map(_names_in, sources))
    for source, names in zip(sources, lists, strict=True):
        if names != lists[0]:
            raise InputError(f"{source.name}: {sources[0].name} has other classes. Keep one list.")
    if not lists:
        return "", {}
    return sources[0].path.name, {str(n): name or str(n) for n, name in enumerate(lists[0])}


def _root_of_data_set(file: Path) -> Path | None:
    """Labels lie in ROOT/labels/PART, ROOT/PART/labels or ROOT/labels."""
    folder = Path(os.path.abspath(file)).parent  # noqa: PTH100 - `resolve` would follow links
    if folder.name == "labels" and folder.parent.name not in PARTS_OF_A_DATA_SET:
        return folder.parent
    return folder.parent.parent if "labels" in folder.parts[-2:] else None


def _names_in(source: Source) -> list[str]:
    if len(data := source.read_counted()) > limits.CLASS_LIST_BYTES:
        raise InputError(
            f"{source.name}: this passes the limit of {limits.CLASS_LIST_BYTES >> 10} KiB for a "
            "list of classes. Keep only their names."
        )
    text = decode(data, source.name)
    if source.path.name not in YAML_NAMES:
        return list(map(str.strip, text.rstrip().splitlines()))
    import yaml

    with refusing_damage(source.name, "YAML file"):
        try:
            document = yaml.load(text, yaml.BaseLoader)  # which makes only text, lists and mappings
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(
                f"{source.name}, line {line}: the YAML file is broken. Close each bracket, indent "
                "with spaces, and put a plain space after each colon."
            ) from None
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"{source.name}: the `names` of the YOLO classes are missing, or do not count from 0. "
            "Write them as a list."
        )
    return names
