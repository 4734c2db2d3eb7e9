"""What a task hands over so that its submissions can be compared: metrics on shared draws."""

from collections.abc import Mapping
from dataclasses import dataclass

from rarescore.arrays import Floats

FEWEST_UNITS = 10


@dataclass(frozen=True)
class PairedDraws:
    """Metrics on resamples of the whole test set, for asking whether one model beats another.

    Each array has a row per submission. Column 0 is the test set itself; the others are draws.
    """

    metrics: Mapping[str, Floats]
    """The metric that is tested comes first."""
    stabilised: Floats
    """That metric on a rising scale where its error is close to normal."""
    title: str
    """That metric in words."""
    unit: str
    """What a draw takes: 'patient', 'image' or 'video'."""
    units: int
    """How many there are, in the smaller class. It sets the degrees of freedom."""
    unit_name: str
    """The name of those that `units` counts, such as 'positive patient'."""

    steadied = property(lambda self: self.stabilised)
    scarce = property(lambda self: self.unit_name)
