"""From a label sheet to checked labels."""

from rarescore.cases.classes import read_classes
from rarescore.cases.model import Sheet
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.settings import DetectionSettings


def build_truth(sheet: Sheet, settings: DetectionSettings) -> Truth:
    """Check the classes."""
    assert sheet.classes is not None
    positive = read_classes(sheet.classes, sheet.name, sheet.place, settings)
    return Truth(sheet.cases, positive, sheet.patients, sheet.columns, sheet.classes)
