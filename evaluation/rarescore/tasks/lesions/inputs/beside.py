"""The table that lies beside a folder's files of labels, and describes their cases."""

from rarescore.display import first_few
from rarescore.files.columns import Table
from rarescore.files.sources import FileSet
from rarescore.inputs import schema
from rarescore.inputs.ids import match_ids
from rarescore.messages import InputError, Messages
from rarescore.tasks.lesions.inputs import images, sheets, tables
from rarescore.tasks.lesions.inputs.marks import is_of_case_scores
from rarescore.tasks.lesions.model import CaseRecord
from rarescore.tasks.lesions.settings import LesionSettings


def with_table_beside(
    files: FileSet, cases: list[CaseRecord], settings: LesionSettings, messages: Messages
) -> list[CaseRecord]:
    """The cases with their patients and centres, if a table among the files gives those."""
    table = _table_beside(files, settings, messages)
    return cases if table is None else _described_by(table, cases, settings, messages)


def _describes_cases(table: Table, settings: LesionSettings) -> bool:
    """Any table does, but for a submission's case scores with no patient or centre beside them."""
    has_groups = bool(table.find((*schema.PATIENT, *schema.CENTRE)))
    return has_groups or not is_of_case_scores(table, settings)


def _table_beside(files: FileSet, settings: LesionSettings, messages: Messages) -> Table | None:
    """The table that describes the cases."""
    found = images.tables_beside(files, settings.sheet, messages)
    found = [table for table in found if _describes_cases(table, settings)]
    if len(found) > 1:
        raise InputError(
            f"{files.name}: {first_few([table.name for table in found])} could each describe the "
            "cases. Keep one table beside the labels."
        )
    if found and found[0].find(tables.EXCLUDED):
        raise InputError(
            f"{found[0].name}: a table beside the labels cannot exclude anything. Remove the "
            "column excluded, and leave cases out with `rarescore amend --exclude`."
        )
    return found[0] if found else None


def _described_by(
    table: Table, cases: list[CaseRecord], settings: LesionSettings, messages: Messages
) -> list[CaseRecord]:
    """The cases with their cells of the table, which must list each of them and no other."""
    ids = tables.id_column(table, settings, messages)
    cells = sheets.case_columns(table, ids, settings)
    listed = list(cells)
    places = match_ids(listed, [case.id for case in cases], table.name, "id", messages)
    if places is None:
        return cases
    case_of = {listed[place]: case for place, case in zip(places, cases, strict=True)}
    has_lesion = [bool(case_of[name].lesions) for name in ids.text()]
    sheets.refuse_contradicting_labels(table, has_lesion, messages)
    return [
        case.model_copy(update={"columns": case.columns | cells[name]})
        for name, case in case_of.items()
    ]
