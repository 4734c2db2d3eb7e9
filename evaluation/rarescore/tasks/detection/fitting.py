"""Labels and settings for the commands that fit a model: one target, perhaps from class folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rarescore.arrays import Ints
from rarescore.challenge.opening import Flags, choose_task
from rarescore.display import counted, first_few
from rarescore.files.columns import Column
from rarescore.grand_challenge import SETTINGS
from rarescore.inputs.cases import CaseTable
from rarescore.inputs.classes import POSITIVE_WORDS, class_word
from rarescore.inputs.ids import repeated
from rarescore.messages import InputError, Messages, UsageError
from rarescore.tasks.detection.labels import build_truth
from rarescore.tasks.detection.reading import make_sheet
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

_OPERATING_POINT = "ratio", "recall"


def detection_settings(flags: Flags) -> DetectionSettings:
    """The settings that the flags give, where no label file brings any."""
    _, settings = choose_task({}, SETTINGS, None, without_ratio_and_recall(flags))
    if not isinstance(settings, DetectionSettings):
        raise UsageError(
            f"These settings are for {settings.task}, but the input has a score or a class per "
            "image. Check --preset and --settings."
        )
    return with_ratio_and_recall(settings, flags)


def without_ratio_and_recall(flags: Flags) -> Flags:
    """The flags less --ratio and --recall, which a fit uses even where the metrics do not."""
    return {**flags, **dict.fromkeys(_OPERATING_POINT)}


def with_ratio_and_recall(settings: DetectionSettings, flags: Flags) -> DetectionSettings:
    """The settings with --ratio and --recall, once those are checked."""
    given = {key: flags[key] for key in _OPERATING_POINT if flags[key] is not None}
    DetectionSettings().override(given, flags=True)
    return settings.model_copy(update=given)


def binary_cases(truth: DetectionTruth, messages: Messages) -> tuple[Ints, DetectionTruth]:
    """The rows that the ranked metric counts, and their labels. Ignored rows are no negatives."""
    if truth.grades:
        raise UsageError(
            "The settings score grades, but this fits one class against the rest. Give the label "
            "table alone, with --positive for each grade that counts as positive."
        )
    if len({target.name for target in truth.answers}) > 1:
        raise UsageError(
            "The labels' settings have several targets, but this fits one. Give the label table "
            "alone, with --positive CLASS or --label-column."
        )
    if truth.merged_by is not None:
        raise UsageError(
            "The settings aggregate rows into cases, but this fits single rows. Give the label "
            "table alone, or settings without aggregate."
        )
    answers = next(iter(truth.answers.values()), truth.positive)
    rows = np.flatnonzero(answers >= 0)
    if not (left_out := truth.cases.count - len(rows)):
        return rows, truth
    messages.note(f"Left out {counted(left_out, 'case')} that the settings exclude or ignore.")
    part = truth.take(rows)
    return rows, replace(part, cases=replace(part.cases, stacks=None), answers={})


def truth_of_folders(
    folder: Path, paths: Sequence[Path], settings: DetectionSettings, messages: Messages
) -> DetectionTruth:
    """Labels from folder names, such as neo/1.png or center_1/neo/1.png."""
    parts = [path.relative_to(folder).parts for path in paths]
    depth = _depth_of_class_folders(folder, parts, settings)
    if loose := ["/".join(each) for each in parts if len(each) < depth + 2]:
        raise InputError(
            f"{folder}: no class folder holds {counted(len(loose), 'image')}: {first_few(loose)}. "
            "Move each into the folder of its class, or give a label table and --images."
        )
    names = [each[-1] for each in parts]
    ids = ["/".join(each) for each in parts] if repeated(names) else names
    columns = [Column("class", [each[depth] for each in parts])]
    if depth:
        columns.append(Column("centre", ["/".join(each[:depth]) for each in parts]))
    centres = ", and centres from the folders above those" if depth else ""
    messages.note_on(
        folder,
        f"classes come from folder names{centres}. Patients are unknown; a label table "
        "can name them.",
    )
    cases = CaseTable(len(ids), ids=ids)
    sheet = make_sheet(
        cases,
        columns[0],
        columns,
        name=str(folder),
        place=lambda row: str(paths[row]),
        settings=settings,
        messages=messages,
    )
    return build_truth(sheet, settings)


def _depth_of_class_folders(
    folder: Path, parts: Sequence[tuple[str, ...]], settings: DetectionSettings
) -> int:
    """How many folders stand above those that are named after the classes.

    That is the depth of the positive class's folder. Without one, it is the deepest level that
    every image has.
    """
    words = set(map(class_word, settings.positives)) or POSITIVE_WORDS
    named_by_word: set[int] = set()
    named_by_number: set[int] = set()
    for folders in {each[:-1] for each in parts}:
        for depth, name in enumerate(folders):
            if class_word(name) in words:
                (named_by_number if name.isdigit() else named_by_word).add(depth)
    # A folder called 1 may be a patient or a centre, so a word wins over it.
    depths = named_by_word or named_by_number
    if len(depths) > 1:
        raise InputError(
            f"{folder}: folders at more than one depth are named like the positive class. Put all "
            "class folders at one depth, or give a label table and --images."
        )
    return depths.pop() if depths else max(0, min(map(len, parts)) - 2)
