"""A new task reads its table through a `Schema`, and gets its cases from `read_cases`."""

from pathlib import Path

import pytest

from rarescore.files.sources import open_files
from rarescore.inputs.schema import CENTRE, ID, PATIENT, Role, Schema, read_cases
from rarescore.messages import Messages, RarescoreError
from rarescore.tasks.lesions.settings import LesionSettings

SIZE = Role("size", ("size", "size_mm"), holds="numbers")
SCHEMA = Schema([ID, SIZE, PATIENT, CENTRE])
LABELS = "id,size,patient,centre\nb,4.5,p1,North\na,7,P1,north\nc,2,p2,South\n"


def read(text, **keys):
    Path("labels.csv").write_text(text)
    settings, messages = LesionSettings(**keys), Messages()
    table = SCHEMA.read_table(open_files("labels.csv"), settings, messages)
    cases = read_cases(table, SCHEMA, settings, messages)
    return cases, SCHEMA.require(SIZE, table, settings, messages).numbers().tolist()


def test_a_row_for_each_case_gives_ids_patients_and_cohorts():
    cases, sizes = read(LABELS, cohort_column="centre")
    assert (list(cases.ids), sizes) == (["b", "a", "c"], [4.5, 7, 2])
    assert cases.patient_numbers.tolist() == [0, 0, 1]
    assert cases.cohorts.text() == ["North", "North", "South"]


def test_one_blank_patient_keeps_the_others():
    cases, _ = read(LABELS.replace("p2", ""))
    assert cases.patients.codes().codes.tolist() == [0, 0, 1]


@pytest.mark.parametrize(("name", "keys"), [("StudyUID", {}), ("scan", {"id_column": "scan"})])
def test_the_ids_may_have_a_like_name_or_a_chosen_one(name, keys):
    cases, _ = read(LABELS.replace("id,", f"{name},"), **keys)
    assert list(cases.ids) == ["b", "a", "c"]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("c,2", "a,2", "1 repeated id"),
        ("c,2", ",2", "row 4: the id is blank"),
        ("c,2", "c,", "row 4: the size is blank"),
        ("c,2", "c,big", "row 4: the size is not a finite number"),
        ("size", "width", "no column holds the size"),
        ("patient", "size_mm", "could each hold the size"),
        ("South", "", "row 4: 'centre' is blank"),
    ],
)
def test_a_faulty_table_is_refused(old, new, fault):
    with pytest.raises(RarescoreError, match=fault):
        read(LABELS.replace(old, new), cohort_column="centre")
