"""A workbook's failed formula is never taken for a cell that was left empty on purpose."""

from pathlib import Path

import pytest
import xlsxwriter

import rarescore
from support.commands import run

LESION_HEADER = ["id", "x1", "y1", "x2", "y2"]
MARKS = {"id": ["a"], "x1": [1], "y1": [1], "x2": [5], "y2": [5], "score": [0.5]}


def workbook(rows):
    """A text that starts with # becomes a formula that gave this error."""
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if str(cell).startswith("#"):
                    sheet.write_formula(row, column, "=Z99", value=cell)
                else:
                    sheet.write(row, column, cell)
    return "book.xlsx"


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#VALUE!", "#N/A"])
@pytest.mark.parametrize("with_id", [True, False])
def test_a_lesion_is_not_lost_to_a_failed_formula(error, with_id):
    broken = ["b" if with_id else error, *[error] * 4]
    truth = workbook([LESION_HEADER, ["a", 1, 1, 5, 5], broken])
    with pytest.raises(rarescore.LabelsError) as refusal:
        rarescore.score_lesions(truth, MARKS)
    assert f"row 3, column 'x1': the formula gives '{error}'" in str(refusal.value)
    assert "row 3" not in refusal.value.public


def test_a_sheet_of_lesions_is_still_recognised():
    Path("marks.csv").write_text("id,x1,y1,x2,y2,score\na,1,1,5,5,0.5\n")
    truth = workbook([LESION_HEADER, ["a", 1, 1, 5, 5], ["a", "#REF!", 7, 9, 9]])
    run("score", "marks.csv", "--labels", truth).refused(3, "row 3", "'#REF!'")


@pytest.mark.parametrize(("name", "cell", "row"), [("area", "#N/A", 3), ("#N/A", 16, 2)])
def test_one_in_another_column_or_the_header_gets_a_note_and_a_title_none(name, cell, row):
    rows = [["#REF!"], [*LESION_HEADER, name], ["a", 1, 1, 5, 5, cell], ["b"]]
    result = rarescore.score_lesions(workbook(rows), MARKS)
    assert (result.counts.lesions, result.score) == (1, 1)
    note = f"book.xlsx: took 1 failed formula as empty, the first in row {row} ('#N/A')."
    assert note in result.notes


def test_a_row_of_failed_formulas_among_cases_gets_a_note():
    rows = [["id", "label", "score"], *([f"c{n}", n % 2, n / 20] for n in range(20))]
    rows[5] = ["#REF!"] * 3
    outcome = run("score", workbook(rows))
    assert "took 3 failed formulas as empty, the first in row 6" in outcome.out


@pytest.mark.parametrize("word", ["#N/A", "NA"])
def test_patients_that_a_csv_file_spells_as_missing_get_a_note(word):
    rows = [f"c{n},{n % 2},{n / 20},{word if n in (2, 4) else f'p{n}'}" for n in range(20)]
    Path("a.csv").write_text("\n".join(["id,label,score,patient_id", *rows]))
    assert "counts as a patient of its own" in run("score", "a.csv").out


def test_an_event_is_not_lost_to_a_failed_formula():
    header, event = ["video_id", "start", "end", "label"], ["a", 0, 9, "polyp"]
    predictions = {name: [cell] for name, cell in zip(header, event, strict=True)}
    truth = workbook([header, event, ["a", *["#REF!"] * 3]])
    with pytest.raises(rarescore.LabelsError, match="row 3, column 'start'"):
        rarescore.score_events(truth, predictions)
