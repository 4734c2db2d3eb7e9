"""The cases of a test set, its label sheet as read, and a submission in their order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from rarescore.arrays import Floats
from rarescore.cases.settings import Output
from rarescore.files.tables.columns import Column


@dataclass(frozen=True)
class Cases:
    """Which cases there are: all that reading a submission needs, and no label."""

    count: int
    ids: Sequence[str] | None = None
    stacks: Mapping[str, int] | None = None
    """The frames of each stack. Cases run stack by stack, in frame order."""
    row_numbers: Sequence[str] | None = None
    """A saved pandas index of whole numbers, which may or may not be meant as ids."""
    chose_ids: bool = False
    """Whether `--id-column` named the column that the ids came from."""
    public_ids: Sequence[str] | None = None
    """What participants call the cases, where `ids` are hidden. The draws still follow `ids`."""


@dataclass(frozen=True)
class Sheet:
    """Labels as read, before a task decides what their classes mean."""

    name: str
    place: Callable[[int], str]
    """Where a row is, for a message."""
    cases: Cases
    classes: Column | None
    """The label column. Only a sheet with `targets` may have none."""
    columns: Sequence[Column]
    patients: Column | None


@dataclass(frozen=True)
class Submission:
    """One finite value per case for each output, in the order of the labels."""

    outputs: Mapping[Output, Floats]
    parts: Mapping[str, Floats] = field(default_factory=dict)
    """The first output of each stack, under a name that its author knows."""
    columns: Sequence[Column] = ()
    """The other columns of its table, in the order of the labels."""

    @property
    def scores(self) -> Floats:
        """The first output."""
        return next(iter(self.outputs.values()))
