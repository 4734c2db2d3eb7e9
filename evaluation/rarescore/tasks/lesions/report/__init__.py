"""The lesion task's part of the report: what was found, what was missed and what was false."""

from itertools import zip_longest

from rarescore.display import counted
from rarescore.report.base import Reporter
from rarescore.report.parts import Item, ReportTable, Section, TableRow
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.methods import rules
from rarescore.tasks.lesions.model import LesionTruth
from rarescore.tasks.lesions.report.froc import froc_items
from rarescore.tasks.lesions.report.mistakes import (
    false_table,
    missed_lesions,
    missed_table,
    worst_false_positives,
)
from rarescore.tasks.lesions.report.pictures import Pictures, Scene
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings


class LesionReporter(Reporter[LesionSettings, LesionTruth, Matches, LesionResult]):
    """FROC curves, missed lesions and false positives."""

    shows_images = True

    def opening(self) -> list[Item]:
        """How many lesions were found and missed."""
        return [str(self.results[0].counts)]

    def cautions(self) -> list[str]:
        """Which cases the task's own sections count, where the Score counts others."""
        return self.about_score_cohort(
            ["the FROC curves"], "Counts, groups, missed lesions and false positives"
        )

    def sections(self) -> list[Section]:
        """The task's own sections."""
        froc = froc_items(self.challenge, self.matched, self.teams)
        return [
            Section("Lesions found", [*froc, self._counts()]),
            *self.cohort_sections(),
            *self.group_sections(),
            *self._mistakes(),
        ]

    def methods(self) -> str:
        """The lesions, the rules and the bootstrap."""
        truth, settings = self.truth, self.settings.model_copy(update={"shape": self.truth.shape})
        unit = self.challenge.task.units(truth, truth.whole, settings).name
        drawn = f"the {unit}s, in which those with and without a lesion were drawn apart"
        scored = f"Submissions were scored on {truth.describe()}."
        return " ".join([scored, *rules(settings), self.about_intervals(drawn)])

    def _counts(self) -> ReportTable:
        rows: list[TableRow] = [
            [team, own.counts.true_positives, own.counts.missed, own.counts.false_positives]
            for team, own in zip(self.teams, self.results, strict=True)
        ]
        header = ["submission", "true positives", "missed", "false positives"]
        return ReportTable(
            "counts", "The outcome of all marks, whatever their scores.", header, rows
        )

    def _mistakes(self) -> list[Section]:
        folder = self.options.images
        pictures = Pictures(folder, self.matched, self.teams, self.settings) if folder else None
        sections = [
            Section("Missed lesions", self._missed(pictures)),
            Section("False positives", self._false_positives(pictures)),
        ]
        if pictures:
            pictures.tell_of_gaps(self.options.messages)
        return sections

    def _missed(self, pictures: Pictures | None) -> list[Item]:
        if not (missed := missed_lesions(self.matched)):
            return ["Every lesion was found."]
        table = missed_table(self.truth, missed, self.teams)
        if pictures is None:
            return [table]
        scenes: dict[int, Scene] = {}
        for lesion, teams in missed:
            case = int(self.truth.lesions.case[lesion])
            scenes.setdefault(case, Scene(case, teams[0], lesion=lesion))
        caption = f"{counted(len(scenes), 'case')} with a missed lesion."
        if self.teams[1:]:
            caption += (
                " The lesions that most submissions missed come first, each with the marks of the "
                "best submission that missed it."
            )
        return [pictures.figure("missed-lesions", caption, [*scenes.values()]), table]

    def _false_positives(self, pictures: Pictures | None) -> list[Item]:
        worst = [worst_false_positives(own).tolist() for own in self.matched]
        if not any(worst):
            return ["There is no false positive."]
        table = false_table(self.matched, self.teams)
        if pictures is None:
            return [table]
        scenes = [
            Scene(int(self.matched[team].marks.case[mark]), team, mark)
            for marks in zip_longest(*worst)
            for team, mark in enumerate(marks)
            if mark is not None
        ]
        total = sum(int(own.is_false.sum()) for own in self.matched)
        whose = "each submission's" if self.teams[1:] else "the"
        caption = f"{counted(total, 'false positive')}, in magenta, with {whose} worst first."
        return [pictures.figure("false-positives", caption, scenes), table]


REPORTER = LesionReporter
