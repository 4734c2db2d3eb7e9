"""The lesion task's part of the report: what was found, what was missed and what was false."""

from functools import cached_property
from itertools import zip_longest

from rarescore.display import capitalised, counted, listed, threshold_text
from rarescore.report.base import Reporter
from rarescore.report.parts import Item, ReportTable, Section, TableRow
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.methods import rules
from rarescore.tasks.lesions.model import LesionCounts, LesionTruth
from rarescore.tasks.lesions.report.froc import Froc
from rarescore.tasks.lesions.report.mistakes import (
    Outcome,
    false_table,
    has_several_classes,
    missed_lesions,
    missed_table,
)
from rarescore.tasks.lesions.report.pictures import Pictures, Scene
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings, own_ious

_COUNTS = "true positives", "missed", "false positives"


class LesionReporter(Reporter[LesionSettings, LesionTruth, Matches, LesionResult]):
    """FROC curves, classes, missed lesions and false positives."""

    shows_images = True

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Each submission's."""
        return [Outcome(own, self.settings) for own in self.matched]

    @property
    def _where(self) -> str:
        """At which score and IoU the lesions count as found."""
        threshold = self.outcomes[0].threshold
        score = "any score" if threshold is None else f"a threshold of {threshold_text(threshold)}"
        return f"at {listed([score, *self._iou])}"

    @property
    def _iou(self) -> list[str]:
        """The IoU of the counts and curves in words, where some metric has others."""
        is_one_of_many = bool(own_ious(self.settings.plan.metrics))
        return [f"an IoU of {self.matched[0].least_iou:g}"] if is_one_of_many else []

    def opening(self) -> list[Item]:
        """How many lesions were found and missed."""
        counts = str(self.outcomes[0].counts(self.truth.whole.rows))
        return [f"{capitalised(self._where)}, {counts[0].lower()}{counts[1:]}"]

    def cautions(self) -> list[str]:
        """Which cases the task's own sections count, where the Score counts others."""
        per_class = ["the values per class"] if has_several_classes(self.truth) else []
        return self.about_score_cohort(
            ["the FROC curves", *per_class], "Counts, groups, missed lesions and false positives"
        )

    def sections(self) -> list[Section]:
        """The task's own sections."""
        froc = Froc(self.challenge, self.matched, self.teams)
        curves = froc.items("".join(f" Marks are matched at {iou}." for iou in self._iou))
        return [
            Section("Lesions found", [*curves, self._counts()]),
            *self._class_sections(froc),
            *self.cohort_sections(),
            *self.group_sections(),
            *self._mistakes(),
        ]

    def methods(self) -> str:
        """The lesions, the rules and the bootstrap."""
        truth = self.truth
        known = {"shape": truth.shape, "axes": truth.axes, "pool_classes": not truth.schemes}
        settings = self.settings.model_copy(update=known)
        unit = self.challenge.task.units(truth, truth.whole, settings).name
        drawn = f"the {unit}s, in which those with and without a lesion were drawn apart"
        classes = [str(name) for name in self.matched[0].classes_in(truth.whole.rows)]
        of_classes = f", in the classes {listed(classes, 20)}" if classes[1:] else ""
        scored = f"Submissions were scored on {truth.describe()}{of_classes}."
        return " ".join([scored, *rules(settings), self.about_intervals(drawn)])

    def _counts(self) -> ReportTable:
        rows: list[TableRow] = [
            [team, *_count_cells(own.counts(self.truth.whole.rows))]
            for team, own in zip(self.teams, self.outcomes, strict=True)
        ]
        caption = f"The outcome of the marks, {self._where}."
        return ReportTable("counts", caption, ["submission", *_COUNTS], rows)

    def _class_sections(self, froc: Froc) -> list[Section]:
        if not has_several_classes(self.truth):
            return []
        estimates = [result.of_score.targets for result in self.results]
        rows: list[TableRow] = [
            [team, name, *cells]
            for team, own in zip(self.teams, self.outcomes, strict=True)
            for number, name in enumerate(self.truth.schemes[0].names)
            if any(cells := _count_cells(own.counts(self.truth.whole.rows, number)))
        ]
        caption = (
            f"The outcome of the marks of each class, {self._where}. A class with no lesion has no "
            "part in the metrics."
        )
        header = ["submission", "class", *_COUNTS]
        items = [
            *self.by_part("class", estimates, "classes", self.estimator),
            *froc.class_figures(),
            ReportTable("class-counts", caption, header, rows, shown=24, grouped=1),
        ]
        return [Section("Results per class", items)]

    def _mistakes(self) -> list[Section]:
        folder = self.options.images
        pictures = Pictures(folder, self.outcomes, self.teams, self.settings) if folder else None
        sections = [
            Section("Missed lesions", self._missed(pictures)),
            Section("False positives", self._false_positives(pictures)),
        ]
        if pictures:
            pictures.tell_of_gaps(self.options.messages)
        return sections

    def _missed(self, pictures: Pictures | None) -> list[Item]:
        if not (missed := missed_lesions(self.outcomes)):
            return ["Every lesion was found."]
        table = missed_table(self.truth, missed, self.teams, self._where)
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
        worst = [own.worst_false_positives.tolist() for own in self.outcomes]
        if not any(worst):
            return ["There is no false positive."]
        table = false_table(self.outcomes, self.teams)
        if pictures is None:
            return [table]
        scenes = [
            Scene(int(self.matched[team].marks.case[mark]), team, mark)
            for marks in zip_longest(*worst)
            for team, mark in enumerate(marks)
            if mark is not None
        ]
        total = sum(int(own.is_false.sum()) for own in self.outcomes)
        whose = "each submission's" if self.teams[1:] else "the"
        caption = f"{counted(total, 'false positive')}, in magenta, with {whose} worst first."
        return [pictures.figure("false-positives", caption, scenes), table]


def _count_cells(counts: LesionCounts) -> list[int]:
    return [counts.true_positives, counts.missed, counts.false_positives]


REPORTER = LesionReporter
