"""A workbook's failed formula is never taken for a cell that was left empty on purpose."""

import pytest
import xlsxwriter

import rarescore
from support.commands import run

LESION_HEADER = ["id", "x1", "y1", "x2", "y2", "area"]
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


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?"])
@pytest.mark.parametrize("with_id", [True, False])
def test_a_lesion_is_not_lost_to_a_failed_formula(here, error, with_id):
    broken = ["b" if with_id else error, *[error] * 4]
    truth = workbook([LESION_HEADER, ["a", 1, 1, 5, 5], broken])
    with pytest.raises(rarescore.LabelsError) as refusal:
        rarescore.score_lesions(truth, MARKS)
    column = "x1" if with_id else "id"
    assert f"row 3, column '{column}': the formula gives '{error}'" in str(refusal.value)
    assert "row 3" not in refusal.value.public


def test_errors_in_a_title_or_an_unused_column_and_no_value_change_nothing(here):
    rows = [["#REF!"], LESION_HEADER, ["a", 1, 1, 5, 5, "#DIV/0!"], ["b", *["#N/A"] * 4]]
    result = rarescore.score_lesions(workbook(rows), MARKS)
    assert (result.counts.lesions, result.score) == (1, 1)
    assert (
        "book.xlsx: took 1 failed formula as empty, the first in row 3 ('#DIV/0!')." in result.notes
    )


def test_a_case_is_not_lost_to_a_row_of_failed_formulas(here):
    rows = [["id", "label", "score"], *([f"c{n}", n % 2, n / 20] for n in range(20))]
    assert run("score", workbook(rows)).code == 0
    rows[5] = ["#REF!"] * 3
    run("score", workbook(rows)).refused(1, "row 6", "'#REF!'")


def test_an_event_is_not_lost_to_a_failed_formula(here):
    header, event = ["video_id", "start", "end", "label"], ["a", 0, 9, "polyp"]
    predictions = {name: [cell] for name, cell in zip(header, event, strict=True)}
    truth = workbook([header, event, ["a", *["#REF!"] * 3]])
    with pytest.raises(rarescore.LabelsError, match="row 3, column 'start'"):
        rarescore.score_events(truth, predictions)
