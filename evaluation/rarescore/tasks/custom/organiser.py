"""The custom task's part of the organiser's commands: all that needs no knowledge of a metric."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas

from rarescore.arrays import Ints
from rarescore.challenge.challenge import AnyChallenge
from rarescore.display import counted, natural, quoted
from rarescore.files.columns import as_text
from rarescore.files.output import csv_text, write_file
from rarescore.files.sources import open_files
from rarescore.grand_challenge.case_list import CaseList
from rarescore.inputs.schema import NO_PATIENTS
from rarescore.messages import InputError, Messages, UsageError
from rarescore.organiser.base import Amended, Organiser, PhaseLayout
from rarescore.organiser.bundle import Bundle, Leaderboard, for_bundle, metric_columns
from rarescore.organiser.changes import Names, Relabelled
from rarescore.organiser.findings import Audit, Finding, about_decimals
from rarescore.organiser.leaks import about_names
from rarescore.organiser.sockets import OutputSocket, Sockets, input_path_of
from rarescore.organiser.starters import Starter
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.tasks.custom.settings import CustomSettings
from rarescore.tasks.custom.tables import CaseRows, CustomTruth, StoredTable, read_truth

_LEFT_OUT = (
    "The metrics are a plug-in's, so this audit left out what a blind submission earns, the gap "
    "that the test set can resolve, and what the order of the cases or the figures give away."
)


class CustomOrganiser(Organiser[CustomSettings, CustomTruth]):
    """Cases that keep their ids, since the plug-in's readers may depend on them."""

    public_keys = Organiser.public_keys | {
        "blank_columns",
        "empty_cases",
        "id_column",
        "input_socket",
        "output_socket",
    }

    def __init__(self, challenge: AnyChallenge, source: Path) -> None:
        super().__init__(challenge, source)
        self.sheet_suffix = ".parquet" if self.truth.is_typed else ".csv"

    @classmethod
    def job_sockets(cls, settings: CustomSettings, cases: CaseList | None) -> Sockets:
        """Each output is a JSON file, which only `read_job` can check."""
        slug, slugs = settings.input_socket, settings.output_socket
        if not (slug and slugs):
            raise UsageError("Set input_socket and output_socket to the phase's own.")
        slugs = [slugs] if isinstance(slugs, str) else slugs
        outputs = [OutputSocket(each, f"{each}.json", check=lambda _: None) for each in slugs]
        return Sockets(slug, input_path_of(slug, settings), outputs)

    def pack(self, layout: PhaseLayout, folder: Path, messages: Messages) -> Bundle:
        """The ids are public only in a file phase."""
        unused = "images", "frames", "format", "size", "single_images"
        layout.refuse("the custom task, whose images you name and hand out yourself", *unused)
        settings, ids = self._packed(), None
        settings = settings.model_copy(update={"submission": layout.phase or self.challenge.phase})
        if settings.submission == "file":
            messages.note("The cases keep their ids, which cases.json makes public.")
            ids = sorted(self.truth.cases.names, key=natural)
        return Bundle(settings, self._stored(self.truth.rows.frame, []), ids)

    def _packed(self) -> CustomSettings:
        """The column of the patients keeps its name, since the functions may read it."""
        patients = self.truth.cases.patient_column
        return for_bundle(
            self.settings,
            excluded_column=None,
            patient_column=patients.name if patients else NO_PATIENTS,
        )

    def _stored(self, frame: pandas.DataFrame, excluded: list[str]) -> object:
        cases = self.truth.cases
        earlier = [cases.names[row] for row in np.flatnonzero(~cases.included).tolist()]
        return StoredTable.of(frame, sorted({*earlier, *excluded})).model_dump()

    def leaderboard(self) -> Leaderboard:
        """No cohort has a column, since it is not known which will have a value."""
        return metric_columns(self.settings, {})

    def starter_file(self, ids: Sequence[str]) -> Starter:
        """Only the functions know the columns, so there is no sample."""
        wanted = "A submission is a table with an `id`, and the columns that `plugin.py` scores."
        rest = "" if self.settings.empty_cases else " Every case needs a prediction."
        return Starter(wanted=[wanted + rest])

    def leaks(self) -> Iterable[Finding]:
        """Only a file phase has public names."""
        cases, remedy = self.truth.cases, "Rename the cases and their images."
        is_public = self.challenge.phase == "file"
        return about_names(cases.names, (), cases.patients, remedy) if is_public else ()

    def audit(self) -> Audit:
        """What follows from the cases and the settings."""
        remedy = "Score a constant and an empty submission yourself, and compare two real ones."
        findings = [Finding("unchecked", "warning", _LEFT_OUT, remedy)]
        findings += about_decimals(self.settings.public_decimals)
        units = self.challenge.task.units(self.truth, self.challenge.score_subset, self.settings)
        if (count := sum(units.strata)) < FEWEST_UNITS:
            fault = f"With {counted(count, units.name)} no two submissions can be told apart."
            findings.append(Finding("size", "warning", fault, f"Add {units.name}s."))
        return Audit(self.describe(), [], findings, {}, "")

    def stand_in(self) -> CaseRows:
        """The labels as a submission, which suits the functions that want no other column."""
        return self.truth.rows

    def write_sheet(self, rows: Ints, path: Path) -> None:
        """CSV, unless the labels came with types that it would lose."""
        frame = self.truth.rows.take(rows)
        if self.truth.is_typed:
            write_file(path, frame.to_parquet())
        else:
            write_file(path, csv_text([list(frame.columns), *_cells(frame)]))

    def amend(self, exclude: Path | None, relabel: Path | None, messages: Messages) -> Amended:
        """`relabel` has all the rows of the cases that change. Other columns may be left out."""
        cases, frame = self.truth.cases, self.truth.rows.frame
        rows = self.rows_to_exclude(exclude, messages)
        excluded = [cases.names[row] for row in rows if cases.included[row]]
        corrected = self._corrections(relabel, {*excluded}, messages) if relabel else {}
        changes = (
            Relabelled(
                id=n, column="rows", old=_in_words(frame[frame["id"] == n]), new=_in_words(r)
            )
            for n, r in corrected.items()
        )
        relabelled = [each for each in changes if each.old != each.new]
        frame = pandas.concat([frame[~frame["id"].isin(corrected)], *corrected.values()])
        return Amended(self._packed(), self._stored(frame, excluded), excluded, relabelled, {})

    def _corrections(
        self, path: Path, excluded: set[str], messages: Messages
    ) -> dict[str, pandas.DataFrame]:
        """Under each case's id, its new rows. A column that they lack keeps the case's value."""
        plain = self._packed().model_copy(
            update={"patient_column": NO_PATIENTS, "cohort_column": None}
        )
        new, old = read_truth(open_files(path), plain, messages), self.truth
        kept = [name for name in old.rows.frame if name not in new.rows.frame]
        of_cases = {column.name for column in old.cases.columns}
        odd = [name for name in new.rows.frame if not _fits(new.rows.frame, old.rows.frame, name)]
        if odd := odd + [name for name in kept if name not in of_cases]:
            raise InputError(
                f"{path}: the column {quoted(odd[0])} is missing, or is not one of the labels, or "
                "has another type there. Give whole rows, as Parquet if text would lose a type."
            )
        names = Names(old.cases.ids)
        found: dict[str, pandas.DataFrame] = {}
        for number, name in enumerate(new.cases.names):
            row = next(iter(names.rows(name, str(path))), None)
            own = "" if row is None else old.cases.names[row]
            if row is None or not old.cases.included[row] or own in {*excluded, *found}:
                fault = "is not in the labels, is excluded, or comes under two names"
                raise InputError(f"{path}: the case {quoted(name)} {fault}. Correct it.")
            before = old.rows.take(np.array([row]))
            values = {key: before[key].bfill().iloc[0] for key in kept}
            found[own] = new.rows.take(np.array([number])).assign(id=own, **values)[before.columns]
        return found


def _fits(new: pandas.DataFrame, labels: pandas.DataFrame, name: str) -> bool:
    """Whether a new column has the labels' kind of value. Whole numbers go with any numbers."""
    kinds = {each[name].dtype.kind for each in (new, labels) if name in labels}
    return name in labels and (len(kinds) == 1 or kinds <= set("iuf") or new[name].isna().all())


def _cells(rows: pandas.DataFrame) -> list[list[object]]:
    return list(rows.astype(object).where(rows.notna(), None).to_numpy().tolist())


def _in_words(rows: pandas.DataFrame) -> str:
    return "; ".join(", ".join(map(as_text, row)) for row in _cells(rows.drop(columns="id")))


ORGANISER = CustomOrganiser
