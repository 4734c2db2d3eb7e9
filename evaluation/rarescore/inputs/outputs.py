"""A submission's outputs, each with one value per case: what they may hold, and their settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from rarescore.arrays import Bools, Floats, Ints
from rarescore.display import first_few
from rarescore.files.columns import Column
from rarescore.inputs.classes import (
    DECISIONS,
    NEGATIVE_WORDS,
    POSITIVE_WORDS,
    Y_OR_N,
    class_key,
    classes_named,
    look_up_classes,
)
from rarescore.inputs.scales import Scale
from rarescore.settings import PLAIN_PATH, Settings

SLUG = r"^[-a-zA-Z0-9_]+$"
Values = Literal["scores", "probabilities", "decisions", "scores or decisions", "grades"]


@dataclass(frozen=True)
class Output:
    """One value per case that a submission must give."""

    column: str | None
    """Its column in a table. Without one, the rule for finding the score applies."""
    socket: str
    """Its socket in a job."""
    values: Values = "scores"
    positives: tuple[str, ...] = ()
    """The classes that it scores, which may name its column. With none, the usual words apply."""
    negatives: tuple[str, ...] | None = field(default=None, compare=False)
    """The names of the other classes, which a decision may be given as."""
    grades: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    """The lowest and the highest score that is accepted."""

    @property
    def takes_decisions(self) -> bool:
        """Whether booleans and the names of the classes are accepted."""
        return self.values in ("decisions", "scores or decisions")

    @property
    def takes_classes(self) -> bool:
        """Whether its column may look like one of labels."""
        return self.takes_decisions or bool(self.grades)


def any_output(values: Values) -> Output:
    """An output of this kind, for checking values that no column or socket is named for."""
    return Output(column=None, socket="", values=values)


@dataclass(frozen=True, eq=False)
class CaseScores:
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
    named_scales: Mapping[Output, Scale | None] = field(default_factory=dict)
    """For each output from a table, the scale that the name of its column tells."""

    @property
    def scores(self) -> Floats:
        """The first output."""
        return next(iter(self.outputs.values()))


def read_values(
    output: Output, numbers: Callable[[], Floats], cells: Callable[[], Column]
) -> Floats:
    """An output's values, from its content as `numbers` or as text. NaN marks what is neither.

    A decision becomes 1 or 0, and a grade its place in the list. Where scores and decisions both
    do, the content is decisions only if all of it is.
    """
    if output.grades:
        places = {grade: float(place) for place, grade in enumerate(output.grades)}
        return look_up_classes(cells(), places)
    if output.values == "decisions":
        return look_up_classes(cells(), _decision_words(output))
    scores = numbers()
    if not output.takes_decisions or not np.isnan(scores).any():
        return scores
    decisions = look_up_classes(cells(), _decision_words(output))
    # The reading that fits more of the content is kept, so that a message names the odd cells.
    return decisions if np.isnan(decisions).sum() < np.isnan(scores).sum() else scores


def _decision_words(output: Output) -> dict[str, float]:
    """What each word decides. True, false, 1 and 0 always keep their meaning.

    So the classes' names count only if none of them is such a word with the other meaning, as it
    is where the classes are 1 and 2. Y and N count unless a class is called so.
    """
    negatives = output.negatives or NEGATIVE_WORDS - DECISIONS.keys() - {"-1"}
    positives = output.positives or POSITIVE_WORDS
    names = {class_key(name): 0.0 for name in negatives}
    names |= {class_key(name): 1.0 for name in positives}
    if names.keys().isdisjoint(Y_OR_N):
        names |= Y_OR_N
    clash = any(DECISIONS.get(name, meaning) != meaning for name, meaning in names.items())
    return DECISIONS if clash else DECISIONS | names


def with_other_class(output: Output, classes: Column | None, ignore: Sequence[str]) -> Output:
    """The output, told the name of the negative class where the labels have just one.

    The container has no `classes`. It takes the name from `negatives`, which `pack` writes.
    """
    if not (classes and output.takes_decisions and output.positives) or output.negatives:
        return output
    cells = classes.codes().values
    others = set(map(class_key, cells)) - classes_named([*output.positives, *ignore], cells)
    return replace(output, negatives=tuple(others)) if len(others) == 1 else output


def invalid(numbers: Floats, output: Output) -> Bools:
    """Which numbers are not of the wanted kind. NaN stands for anything that is no number."""
    if output.values == "decisions":
        return ~np.isin(numbers, (0, 1))
    valid = np.isfinite(numbers)
    if output.bounds or output.values == "probabilities":
        lowest, highest = _bounds(output)
        valid &= (numbers >= lowest) & (numbers <= highest)
    return ~valid


def _bounds(output: Output) -> tuple[float, float]:
    lowest, highest = output.bounds or (0.0, 1.0)
    if output.values == "probabilities":
        return max(lowest, 0.0), min(highest, 1.0)
    return lowest, highest


def wanted(output: Output) -> str:
    """What one value must be, such as 'a finite number'. The container may show these words."""
    if output.grades:
        return f"one of the grades {first_few(output.grades, 12)}"
    if output.values == "decisions":
        return "true or false (or 1 or 0)"
    number = "a probability from 0 to 1" if output.values == "probabilities" else "a finite number"
    if output.bounds:
        lowest, highest = _bounds(output)
        number = f"a number from {lowest:g} to {highest:g}"
    return f"{number}, or else true or false" if output.takes_decisions else number


def value_noun(output: Output) -> str:
    """The word for one value in a message: score, decision or grade."""
    return {"decisions": "decision", "grades": "grade"}.get(output.values, "score")


def _rising(bounds: list[float]) -> list[float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("should be the lowest score and then the highest")
    return bounds


ScoreRange = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_rising)]


TargetWeight = Annotated[float, Field(gt=0, le=1e9)]


Targets = Annotated[list[str] | dict[str, TargetWeight], Field(min_length=1)]


class CaseSettings(Settings):
    """The settings that say where each case's label and outputs are, and which classes count."""

    input_socket: str = Field(
        default="stacked-barretts-esophagus-endoscopy-images",
        pattern=SLUG,
        description="the socket of the stack",
    )
    output_socket: str = Field(
        default="stacked-neoplastic-lesion-likelihoods",
        pattern=SLUG,
        description="the socket of the scores",
    )
    locations_socket: str | None = Field(default=None, pattern=SLUG)
    """That of the named points with which a job is told the cases in its image."""
    output_paths: dict[str, Annotated[str, Field(pattern=f"^{PLAIN_PATH}$")]] | None = None
    stack_size: int | None = Field(default=None, ge=1)
    positive: str | Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None,
        description="score this class against the others; repeat it to make several classes "
        "positive",
    )
    negatives: list[str] | None = Field(
        default=None,
        min_length=1,
        description="a negative class (default: all others); if given, repeat it for each",
    )
    ignore: list[str] | None = Field(
        default=None, description="leave out the cases of this class; may be repeated"
    )
    targets: Targets | None = Field(
        default=None,
        description="a class or finding with a score column of its own; repeat it to get the mean",
    )
    id_column: str | None = Field(default=None, description="name or number of the id column")
    label_column: str | None = Field(default=None, description="name or number of the label column")
    label_name: str | None = None
    score_column: str | None = Field(default=None, description="name or number of the score column")
    patient_column: str | None = Field(
        default=None, description="the labels' column with patient ids, or none"
    )
    same_order: bool | None = None
    public_id_column: str | None = None
    excluded_column: str | None = None
    score_range: ScoreRange | None = None
    unscored_outputs: (
        dict[Annotated[str, Field(pattern=SLUG)], Literal["scores", "probabilities", "decisions"]]
        | None
    ) = None

    @field_validator("positive")
    @classmethod
    def _one_class_as_text(cls, positive: str | list[str] | None) -> str | list[str] | None:
        """A list of one class is that class, so both are stored and signed alike."""
        return positive[0] if isinstance(positive, list) and len(positive) == 1 else positive

    @property
    def positives(self) -> tuple[str, ...]:
        """The classes that count as positive. With none, the usual words for positive apply."""
        return as_classes(self.positive)

    @property
    def score_bounds(self) -> tuple[float, float] | None:
        """`score_range`, as an output holds it."""
        return None if self.score_range is None else (self.score_range[0], self.score_range[1])

    @property
    def target_names(self) -> list[str]:
        """The names of all targets."""
        return list(self.targets or ())

    @property
    def own_label_columns(self) -> list[str]:
        """Further columns of classes, beside the usual label column."""
        return []

    @property
    def needs_label_column(self) -> bool:
        """Whether the usual label column is needed even if each target has a column."""
        return not self.targets

    @property
    def merges_rows(self) -> bool:
        """Whether several rows make one case."""
        return False

    @property
    def job_outputs(self) -> list[Output]:
        """What each job must write: `outputs`, and those that are checked but not scored."""
        unscored = (self.unscored_outputs or {}).items()
        checked = [Output(column=None, socket=socket, values=values) for socket, values in unscored]
        return [*self.outputs, *checked]

    @property
    def outputs(self) -> list[Output]:
        """What the metrics need, each once. The first is the ranked metric's."""
        columns: list[str | None] = [*self.targets] if self.targets else [self.score_column]
        return [
            Output(column=name, socket=self.output_socket, positives=self.positives)
            for name in columns
        ]


def as_classes(positive: str | Sequence[str] | None) -> tuple[str, ...]:
    """The value of a `positive` key, which is one class or a list, as a tuple."""
    return (positive,) if isinstance(positive, str) else tuple(positive or ())
