"""The roles of a table's columns, found by name, and the cases that a table of labels describes.

The roles that tasks share are defined here, and each task's `Schema` adds its own. Names are
compared as `name_key` spells them. Guesses from a column's values are in `guessing.py`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, Protocol

import numpy as np

from rarescore.display import counted, first_few, flag, quoted, suggestion
from rarescore.files.columns import Column, Table, Vocabulary, columns_named, name_key
from rarescore.files.reader import read_tables
from rarescore.files.sources import FileSet
from rarescore.inputs.cases import CaseTable, names_nobody
from rarescore.inputs.classes import CLASS_WORDS, Place, rows_among
from rarescore.inputs.ids import check_unique
from rarescore.inputs.outputs import CaseSettings
from rarescore.messages import InputError, LabelsError, Messages, UsageError, blame
from rarescore.settings import Settings
from rarescore.spelling import value_key


@dataclass(frozen=True)
class Role(Collection[str]):
    """What a column is for. As a collection it holds its names, so `Table.find` takes it."""

    noun: str
    """What messages call a cell of it."""
    names: Sequence[str]
    """In order of preference."""
    holds: Literal["text", "numbers"] = "text"
    setting: str | None = None
    """The key of the settings that chooses a column of any name."""
    blank: Literal["refused", "unknown", "nothing"] = "refused"
    """Whether an empty cell is a fault, an unknown value, or says that there is no such thing."""
    resembles: Callable[[Column], object] | None = None
    """Tells whether some other name suggests the role, where no column has one of `names`."""

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, key: object) -> bool:
        return key in self.names

    def preferring(self, *names: str) -> "Role":
        """The role with a task's own names before the others."""
        return replace(self, names=tuple(dict.fromkeys([*names, *self.names])))

    def also(self, *names: str) -> "Role":
        """The role with a task's own names after the others."""
        return replace(self, names=tuple(dict.fromkeys([*self.names, *names])))

    def without(self, *names: str) -> "Role":
        """The role less some names that mean something else to a task."""
        return replace(self, names=tuple(name for name in self.names if name not in names))

    def chosen(self, table: Table, settings: object) -> Column | None:
        """The column that the settings choose, which must be there. A task may lack the setting."""
        if self.setting and (wanted := getattr(settings, self.setting, None)):
            return table.require(wanted, flag(self.setting))
        return None

    def first(self, table: Table) -> Column | None:
        """The column with the most preferred name, if any."""
        return next(iter(table.find(self)), None)

    def only(self, table: Table) -> Column | None:
        """The column with one of the names, if any. Two are never chosen between."""
        return self.only_of(table.find(self), table)

    def only_of(self, candidates: Sequence[Column], table: Table) -> Column | None:
        """The one candidate for the role, if there is any."""
        if len(candidates) > 1:
            names = first_few([column.name for column in candidates])
            raise InputError(f"{table.name}: {names} could each hold the {self.noun}. Keep one.")
        return candidates[0] if candidates else None

    def checked(self, column: Column, table: Table) -> Column:
        """The column, once its cells are of the role's type, and blank only if they may be."""
        cells = column.text()
        if self.blank == "refused" and "" in cells:
            raise InputError(
                f"{table.place(cells.index(''))}: the {self.noun} is blank. Fill it in."
            )
        if self.holds == "numbers":
            for row in np.flatnonzero(~np.isfinite(column.numbers())).tolist():
                if cells[row]:
                    raise InputError(
                        f"{table.place(row)}: the {self.noun} is not a finite number. Correct it."
                    )
        return column


@dataclass(frozen=True, eq=False)
class Schema:
    """The roles that the columns of one kind of table may have."""

    roles: Sequence[Role]
    values: frozenset[str] = frozenset()
    """Words that are data and so no header, such as the names of classes."""

    @cached_property
    def words(self) -> Vocabulary:
        """What `read_tables` needs to tell a header from data."""
        return Vocabulary(
            names=frozenset(name for role in self.roles for name in role),
            values=self.values,
            empty_has_meaning=frozenset(
                name for role in self.roles if role.blank == "nothing" for name in role
            ),
        )

    def read_table(self, files: FileSet, settings: Settings, messages: Messages) -> Table:
        """The one table in some files, of any format."""
        first, *others = (
            table
            for source in files.data(messages)
            for table in read_tables(source, self.words, messages, settings.sheet)
        )
        if others:
            names = first_few([table.name for table in (first, *others)])
            raise InputError(f"{files.name}: there are several tables: {names}. Keep one.")
        return first

    def resembling(self, role: Role, table: Table) -> list[Column]:
        """The columns whose names belong to no role but suggest this one, as StudyUID an id."""
        unknown = [column for column in table.columns if column.key not in self.words.names]
        return list(filter(role.resembles, unknown)) if role.resembles else []

    def require(self, role: Role, table: Table, settings: object, messages: Messages) -> Column:
        """A role's checked column: the chosen one, one with its name, or one that resembles it."""
        column = role.chosen(table, settings) or role.only(table)
        if column is None:
            column = role.only_of(self.resembling(role, table), table)
            if column is None:
                raise InputError(
                    f"{table.name}: no column holds the {role.noun}. Call that column {role.noun}."
                )
            messages.note_on(table.name, f"{role.noun}s from column {quoted(column.name)}.")
        return role.checked(column, table)


# The roles that tasks share


def _keys(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def named_as_id(column: Column) -> bool:
    """Whether a name ends as those of ids do, like LesionID or prediction_id."""
    ending = re.search(r"(^|_)(id|uid|key|row|nr|number)$", column.key)
    return bool(ending or re.search(r"[a-z](U?ID|Id)$", column.name))


def score_words(column: Column) -> list[str]:
    """The words in a column's name that suggest a score."""
    words = () if named_as_id(column) else re.split(r"[_\d]+", column.key)
    return [word for word in words if word in SCORE]


ID = Role(
    "id",
    _keys(
        "filename file_name image_path img_path filepath file_path path image_id img_id imageid "
        "image_name img_name sample_id case_id id file image img sample case name uid uuid key "
        "filenames paths ids images names files rowindex"
    ),
    setting="id_column",
    resembles=named_as_id,
)
LABEL = Role(
    "label",
    _keys(
        "label class target y_true true_label truth ground_truth gt label_int class_name "
        "label_name y diagnosis true_class labels targets classes"
    ),
    setting="label_column",
)
SCORE = Role(
    "score",
    _keys(
        "score scores prob probs proba probability probabilities logit logits likelihood "
        "likelihoods pred preds prediction predictions predicted confidence output outputs p yhat "
        "hat oof"
    ),
    holds="numbers",
    setting="score_column",
    resembles=score_words,
)
_PLAIN_PATIENT_NAMES = _keys("patient_id patient patientid subject_id subject pid")
_PERSONS = _keys("patient pat pt subject subj participant person")
_IDENTIFIERS = _keys("id uid nr no num number code key identifier name")
PATIENT = Role("patient", _PLAIN_PATIENT_NAMES, setting="patient_column", blank="unknown").also(
    *map("".join, product(_PERSONS, ["_", ""], _IDENTIFIERS)), "id_patient", "mrn"
)
NO_PATIENTS = "none"
"""As `patient_column`, it says that every case is of another patient."""
CENTRE = Role("centre", _keys("centre center centre_id center_id site hospital"), blank="unknown")
FOLD = Role("fold", _keys("fold fold_id fold_idx cv_fold kfold"), blank="unknown")
STACK = Role("stack", _keys("stack stack_name"))
FRAME = Role("frame", _keys("index frame frame_index"), holds="numbers")

CASE_SCHEMA = Schema([ID, LABEL, SCORE, PATIENT, CENTRE, FOLD, STACK, FRAME], values=CLASS_WORDS)
"""A table with a label or a score for each case, as in detection."""

_DESCRIPTIVE = frozenset([*PATIENT, *CENTRE, *FOLD, *STACK, *FRAME])
_SYNONYMS = (CENTRE, PATIENT, FOLD.also("file"))


def is_headed(table: Table) -> bool:
    """Whether any column has a name."""
    return any(column.key for column in table.columns)


def unassigned(table: Table, taken: Iterable[Column | None]) -> list[Column]:
    """The columns that have no role yet, by choice or by name."""
    used = set(taken)
    return [
        column
        for column in table.columns
        if column not in used and column.key not in _DESCRIPTIVE and column.key not in ID
    ]


def with_packed_targets_renamed(columns: Sequence[Column], settings: CaseSettings) -> list[Column]:
    """The columns, with each target's under its full name. Earlier releases packed 'ER+' as 'er'.

    Only a ground truth that rarescore wrote has a `tag_key`. In any other table, 'er' is not 'ER+'.
    """
    targets_stored_as = defaultdict(list)
    for target in settings.target_names if settings.tag_key else ():
        if not columns_named(columns, target):
            targets_stored_as[re.sub(r"[\W_]+", "_", target.casefold()).strip("_")].append(target)
    return [
        Column(targets[0], column.text)
        if len(targets := targets_stored_as[column.name]) == 1
        else column
        for column in columns
    ]


# The columns of `--by`


def as_column_names(by: object) -> tuple[str, ...]:
    """The argument `by` of a Python function, where it names columns."""
    names = [by] if isinstance(by, str) else [] if by is None else by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise UsageError("Beside a table of labels, by takes the names of columns.")
    return tuple(names)


def find_group_column(columns: Sequence[Column], wanted: str) -> Column | None:
    """The first column of that name, or else of another name for it: `site` for `centre`."""
    synonyms = next((keys for keys in _SYNONYMS if name_key(wanted) in keys), ())
    found = columns_named(columns, wanted) if wanted else []
    return next(iter(found or Table("", columns, ()).find(synonyms)), None)


def group_columns(columns: Sequence[Column], by: Sequence[str]) -> list[Column]:
    """The columns that `by` names, each once. Names that none of `columns` has are passed over."""
    found = (find_group_column(columns, wanted) for wanted in by)
    return list(dict.fromkeys(filter(None, found)))


def require_group_columns(columns: Sequence[Column], by: Sequence[str], fault: str) -> list[Column]:
    """As `group_columns`, in one spelling. `fault` says where a missing one was looked for."""
    names = list(dict.fromkeys(column.name for column in columns if column.key))
    for wanted in by:
        if find_group_column(columns, wanted) is None:
            raise UsageError(
                f"--by {wanted}: {fault}. They have "
                f"{first_few(names, 12) or 'no named columns'}.{suggestion(wanted, names)}"
            )
    return [column.in_one_spelling() for column in group_columns(columns, by)]


# The cases of a table of labels


class CohortSettings(Protocol):
    """The settings that put cases in cohorts."""

    @property
    def cohort_column(self) -> str | None:
        """The column of the cohorts."""

    @property
    def score_cohort(self) -> str | None:
        """The cohort that the Score is of."""


def read_cases(
    table: Table, schema: Schema, settings: CohortSettings, messages: Messages
) -> CaseTable:
    """The cases of a table with a row for each, in the table's order.

    The ids must be unique. The patients and the cohorts are found among the other columns.
    """
    ids = schema.require(ID, table, settings, messages).ids()
    check_unique(ids, table.name, "id", table.place, messages)
    cases = CaseTable(len(table.rows), ids=ids, columns=table.columns)
    cases = with_found_patients(cases, table.name, settings, messages)
    return with_chosen_cohorts(cases, table.name, table.place, settings)


def with_found_patients(
    cases: CaseTable, name: str, settings: object, messages: Messages
) -> CaseTable:
    """The cases with their patients, if a column names those. Messages call the labels `name`."""
    return cases.with_patients(find_patients(cases, name, settings, messages))


def says_no_patients(settings: object) -> bool:
    """Whether the settings say that no column names the patients."""
    return name_key(getattr(settings, "patient_column", None) or "") == NO_PATIENTS


def find_patients(
    cases: CaseTable, name: str, settings: object, messages: Messages
) -> Column | None:
    """The patient column in one spelling, by the chosen name or a known one."""
    if says_no_patients(settings):
        return None
    table = Table(name, cases.columns, ())
    is_packed = getattr(settings, "tag_key", None) and getattr(settings, "labels_file", None)
    column = PATIENT.chosen(table, settings) or (
        _patients_as_packed(table) if is_packed else PATIENT.first(table)
    )
    if column is None or (cases.repeats and _varies_within_a_case(column, cases)):
        return None
    values, codes = column.codes()
    if unknown := int(np.bincount(codes) @ list(map(names_nobody, values))):
        messages.note_on(
            name,
            f"column {quoted(column.name)} names no patient for {counted(unknown, 'case')}. Each "
            "counts as a patient of its own.",
        )
    return _in_one_spelling(column, name, messages)


def _varies_within_a_case(column: Column, cases: CaseTable) -> bool:
    """A case has one patient, so such a column names its readers, even as participant_id."""
    named = {
        (case, value_key(cell))
        for case, cell in zip(cases.names, column.text(), strict=True)
        if not names_nobody(cell)
    }
    return len(named) > len(dict(named))


def _patients_as_packed(table: Table) -> Column | None:
    """The patients of a packed ground truth that states no `patient_column`.

    Those of 0.2.0 and before keep their figures: a blank cell left all patients unknown, and a
    word such as NA was one patient.
    """
    column = next(iter(table.find(_PLAIN_PATIENT_NAMES)), None)
    if column is None or not any(map(names_nobody, values := column.codes().values)):
        return column
    cells = [f"{cell} (one patient)" if names_nobody(cell) else cell for cell in column.text()]
    return None if "" in values else Column(column.name, cells)


def _in_one_spelling(column: Column, name: str, messages: Messages) -> Column:
    """A column with each value in one spelling, and a note of it."""
    respelt = column.in_one_spelling()
    if respelt is not column:
        typed, chosen = next(
            pair for pair in zip(column.text(), respelt.text(), strict=True) if len(set(pair)) > 1
        )
        messages.note_on(
            name,
            f"in column {quoted(column.name)}, letter case and Unicode form do not "
            f"matter, so {quoted(typed)} is {quoted(chosen)}.",
        )
    return respelt


def with_chosen_cohorts(
    cases: CaseTable, name: str, place: Place, settings: CohortSettings
) -> CaseTable:
    """The cases with their cohorts, if the settings have a `cohort_column`."""
    if not settings.cohort_column:
        return cases
    cohorts = filled_column(cases, settings.cohort_column, "cohort_column", name, place)
    return cases.with_cohorts(cohorts, settings.score_cohort)


def filled_column(cases: CaseTable, wanted: str, key: str, name: str, place: Place) -> Column:
    """The column that the setting `key` names, in one spelling. Only excluded cases lack it."""
    with blame(LabelsError):
        column = Table(name, cases.columns, ()).require(wanted, key)
    if (blank := rows_among(column, [""]) & cases.included).any():
        raise LabelsError(
            f"{place(int(np.argmax(blank)))}: {quoted(wanted)} is blank, but {key} needs it. "
            "Fill it in.",
            public=f"The hidden labels have a gap in the column of {key}.",
        )
    return column.in_one_spelling()
