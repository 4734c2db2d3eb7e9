"""The cases of a test set, its label sheet as read, and a submission in the labels' order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from rarescore.arrays import Floats, Ints
from rarescore.cases.settings import Output
from rarescore.files.tables.columns import Column


@dataclass(frozen=True)
class Cases:
    """Which cases there are: all that reading a submission needs, and no label."""

    count: int
    ids: Sequence[str] | None = None
    stacks: Mapping[str, int] | None = None
    """The number of frames in each stack. Cases run stack by stack, in frame order."""
    row_numbers: Sequence[str] | None = None
    """A saved pandas index of whole numbers, which may or may not be meant as ids."""
    chose_ids: bool = False
    """Whether `--id-column` named the column that the ids came from."""
    public_ids: Sequence[str] | None = None
    """What participants call the cases, where `ids` are hidden. The draws still follow `ids`."""

    @property
    def names(self) -> Sequence[str]:
        """The ids, or where there are none, `row 1`, `row 2` and so on."""
        return self.ids or [f"row {row + 1}" for row in range(self.count)]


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
class Study:
    """The local options that let a table hold other rows than one for each labelled case."""

    by: tuple[str, ...] = ()
    """The columns of `--by`. A case may come once in each of their groups."""
    partial: bool = False
    """Whether cases with no prediction are left out, as with `--partial`."""
    needs_pooling: bool = False
    """Whether figures on all rows are needed, as for a report. No case may then come twice."""


EACH_CASE_ONCE = Study()


@dataclass(frozen=True)
class Submission:
    """One finite value per case for each output, in the order of the labels."""

    outputs: Mapping[Output, Floats]
    scores_by_stack: Mapping[str, Floats] = field(default_factory=dict)
    """The first output of each stack, under a name that its author knows."""
    columns: Sequence[Column] = ()
    """The other columns of its table, in the order of the values."""
    label_rows: Ints | None = None
    """Each value's row of the labels, in rising order, if cases are left out or repeated."""
    repeats_cases: bool = False
    """Whether a case comes in several groups, so that the values must not be pooled."""
    left_out: int = 0
    """The number of cases that `--partial` left out, or of blank rows if those are more."""

    @property
    def scores(self) -> Floats:
        """The first output."""
        return next(iter(self.outputs.values()))
