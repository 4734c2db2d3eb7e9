"""All that the reference entry takes from the scorer. No other module of the entry imports it.

An exported algorithm imports this with numpy, pydantic, Pillow and SimpleITK at hand, and no more.
"""

from rarescore.arrays import Bools, Floats, Ints, Pixels, Singles
from rarescore.calibration.regression import PARTS, fit_small_set, stratified_parts
from rarescore.challenge.opening import Flags, open_challenge
from rarescore.cli.options import (
    LABEL_COLUMNS,
    LABELS_HELP,
    add_force,
    add_json,
    add_settings,
    settings_of,
    show,
    whole_number,
)
from rarescore.display import (
    aligned,
    counted,
    figure,
    first_few,
    flag,
    natural,
    percent,
    printable,
    quoted,
    span,
    suggestion,
    track,
)
from rarescore.files.columns import Column, Table
from rarescore.files.images import Size, list_images, read_image
from rarescore.files.output import (
    Document,
    csv_text,
    new_file,
    new_folder,
    require_empty,
    require_free,
    to_json,
    write_file,
)
from rarescore.files.sources import is_junk, open_files
from rarescore.files.stacks import SUFFIXES, read_stack
from rarescore.files.stored import Checked, Stored
from rarescore.files.text import decode
from rarescore.grand_challenge import INPUT, MODEL, OUTPUT
from rarescore.inputs.ids import repeated, stem
from rarescore.inputs.image_files import find_images
from rarescore.inputs.schema import FOLD, find_group_column
from rarescore.messages import (
    InputError,
    LabelsError,
    Messages,
    RarescoreError,
    SubmissionError,
    UsageError,
    blame,
)
from rarescore.metrics.events import Spans
from rarescore.ranking.pairing import paired_metrics
from rarescore.ranking.pairs import Difference, compare_pairs
from rarescore.settings import Cut
from rarescore.spelling import value_key
from rarescore.tasks.detection.api import ppv_at_recall
from rarescore.tasks.detection.fitting import (
    binary_cases,
    detection_settings,
    truth_of_folders,
    with_ratio_and_recall,
    without_ratio_and_recall,
)
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth
from rarescore.tasks.events.api import as_challenge
from rarescore.tasks.events.matching import mean_ap_of
from rarescore.tasks.events.model import Events, apparent_cut, join_videos, recut, scored_videos
from rarescore.tasks.events.reading import tables_of
from rarescore.tasks.events.result import EventResult
from rarescore.tasks.events.settings import (
    LANDMARKS,
    REGIONS,
    EventSettings,
    are_regions,
    label_key,
)
from rarescore.tasks.events.tables import label_columns, video_rows
from rarescore.tasks.events.task import challenge_of_events, score_checked
from rarescore.tasks.events.writing import EVENT_SUFFIXES, write_events

__all__ = [
    "EVENT_SUFFIXES",
    "FOLD",
    "INPUT",
    "LABELS_HELP",
    "LABEL_COLUMNS",
    "LANDMARKS",
    "MODEL",
    "OUTPUT",
    "PARTS",
    "REGIONS",
    "SUFFIXES",
    "Bools",
    "Checked",
    "Column",
    "Cut",
    "DetectionSettings",
    "DetectionTruth",
    "Difference",
    "Document",
    "EventResult",
    "EventSettings",
    "Events",
    "Flags",
    "Floats",
    "InputError",
    "Ints",
    "LabelsError",
    "Messages",
    "Pixels",
    "RarescoreError",
    "Singles",
    "Size",
    "Spans",
    "Stored",
    "SubmissionError",
    "Table",
    "UsageError",
    "add_force",
    "add_json",
    "add_settings",
    "aligned",
    "apparent_cut",
    "are_regions",
    "as_challenge",
    "binary_cases",
    "blame",
    "challenge_of_events",
    "compare_pairs",
    "counted",
    "csv_text",
    "decode",
    "detection_settings",
    "figure",
    "find_group_column",
    "find_images",
    "first_few",
    "fit_small_set",
    "flag",
    "is_junk",
    "join_videos",
    "label_columns",
    "label_key",
    "list_images",
    "mean_ap_of",
    "natural",
    "new_file",
    "new_folder",
    "open_challenge",
    "open_files",
    "paired_metrics",
    "percent",
    "ppv_at_recall",
    "printable",
    "quoted",
    "read_image",
    "read_stack",
    "recut",
    "repeated",
    "require_empty",
    "require_free",
    "score_checked",
    "scored_videos",
    "settings_of",
    "show",
    "span",
    "stem",
    "stratified_parts",
    "suggestion",
    "tables_of",
    "to_json",
    "track",
    "truth_of_folders",
    "value_key",
    "video_rows",
    "whole_number",
    "with_ratio_and_recall",
    "without_ratio_and_recall",
    "write_events",
    "write_file",
]
