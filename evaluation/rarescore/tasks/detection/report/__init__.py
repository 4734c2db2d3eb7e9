"""The detection task's part of the report, with its sections on grades and on groups."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from rarescore.display import figure, listed
from rarescore.inputs.schema import find_group_column
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.metrics.metric import GradedCases
from rarescore.report.base import AnyReporter, Reporter, heatmap_of, reasons_of
from rarescore.report.parts import Cell, Figure, Item, ReportTable, Section, TableRow, slug
from rarescore.scoring.result import by_name, estimates_in_words
from rarescore.tasks.detection.matching import LabelsAndPredictions, ThresholdedCases
from rarescore.tasks.detection.report import operating
from rarescore.tasks.detection.report.answers import Answer, Answers, answers_to_targets
from rarescore.tasks.detection.report.cases import Thumbnails, own_errors, who_found_what
from rarescore.tasks.detection.report.methods import methods, three_ppvs, two_ppvs
from rarescore.tasks.detection.result import DetectionResult, rates_at
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

_IN_A_FIGURE, _IN_ALL_TARGETS = 12, 60
_MOST_COLUMNS = 11

T = TypeVar("T")


class DetectionReporter(
    Reporter[DetectionSettings, DetectionTruth, LabelsAndPredictions, DetectionResult]
):
    """Operating points, single cases, curves, groups and calibration."""

    shows_images = True

    @cached_property
    def _answers(self) -> list[tuple[Answer, ...]]:
        """Each target with all submissions."""
        return list(zip(*map(answers_to_targets, self.matched), strict=True))

    @cached_property
    def targets(self) -> list[Answers]:
        """The targets that are answered with yes or no, and not with a grade."""
        binary = (each for each in self._answers if not each[0].decided.target.grades)
        return [Answers(self.teams, each, self.settings) for each in binary]

    def opening(self) -> list[Item]:
        """The operating threshold with its counts, if the Score has a single one."""
        if not self.settings.has_one_threshold:
            return []
        return [operating.threshold_sentence(self.targets[0])]

    def cautions(self) -> list[str]:
        """Which cases the task's own sections count, where the Score counts others."""
        return self.about_score_cohort(
            ["the values per target"] if self.settings.target_names else [],
            "Thresholds, curves, single cases, groups and calibration",
        )

    def about_the_score(self) -> list[Item]:
        """Why the page has more than one PPV for a submission."""
        metric, settings = self.settings.plan.metrics[0], self.settings
        if not self.shows_full_set or metric.kind is not PPV_AT_RECALL:
            return []
        if self.results[0].method == "weighted":
            return [two_ppvs(metric, settings.ratio)]
        text = three_ppvs(metric, settings.ratio, compared=len(self.teams) > 1)
        if not settings.has_one_threshold or settings.score_cohort is not None:
            return [text]  # the operating point counts other cases than the Score
        at, own = self.targets[0].counts[0], self.estimates(metric.name)[0]
        weighted = float(operating.ppv_at(at.false_positive_rate, at.recall, settings.ratio))
        values = listed([figure(value) for value in (own.value, weighted, own.full)])
        return [f"{text} For {self.teams[0]}, the three are {values}."]

    def sections(self) -> list[Section]:
        """The task's own sections."""
        graded = (each for each in self._answers if each[0].decided.target.grades)
        sections = self.cohort_sections()
        sections += [_grades_section(self.teams, [own.decided for own in each]) for each in graded]
        if self.options.images and not self.targets:
            self.options.messages.note("--images: a report on grades shows no pictures.")
        named = [answers for answers in self.targets if answers.target.name]
        unnamed = [answers for answers in self.targets if not answers.target.name]
        ranked = unnamed.pop(0) if self.settings.has_one_threshold else None
        if ranked:
            curves = [operating.roc_figure(ranked), *operating.ppv_figures(ranked)]
            sections += [operating.operating_points(ranked), *self._cases([ranked], several=False)]
            sections.append(Section("Curves", curves))
        for answers in unnamed:
            roc = _about(answers, operating.roc_figure(answers))
            counts = _about(answers, operating.thresholds_table([answers], by_target=False))
            sections.append(Section(f"Curves and counts: {answers.name}", [roc, counts]))
        if named:
            sections.append(self._targets(named))
        if others := [*unnamed, *named]:
            sections += self._cases(others, several=True)
        sections += self.group_sections()
        if ranked and not ranked.are_decisions:
            sections.append(operating.calibration(ranked))
        return sections

    def group_sections(self) -> list[Section]:
        """Each group's rates at the operating point too. Without `--by`, groups are centres."""
        results, truth = self.results, self.truth
        if results[0].grouped_by is None:
            if (centres := find_group_column(truth.cases.columns, "centre")) is None:
                why = "Left out: the labels name no centre. Choose another column with --by."
                return [Section("Results per centre", [why])]
            if truth.cases.cohorts is not None and centres.name == truth.cases.cohorts.name:
                return []
            results = [
                self.challenge.with_groups(result, own, ["centre"])
                for result, own in zip(results, self.matched, strict=True)
            ]
        return [_groups_section(self, results)]

    def methods(self) -> str:
        """The protocol, from the settings."""
        return methods(self.results[0])

    def _cases(self, targets: list[Answers], *, several: bool) -> list[Section]:
        """The sections on single cases: of the Score's only target, or of `several` by name."""
        most = max(2, min(_IN_A_FIGURE, _IN_ALL_TARGETS // len(targets)))
        folder = self.options.images
        thumbnails = Thumbnails(folder, self.truth, most) if folder else None
        items: dict[str, list[Item]] = defaultdict(list)
        for answers in targets:
            if self.teams[1:]:
                sections = [who_found_what(answers, thumbnails, brief=several)]
            else:
                sections = own_errors(answers, thumbnails, brief=several)
            for section in sections:
                items[section.title] += (
                    _about(answers, i) if several else i for i in section.items
                )
        if thumbnails:
            thumbnails.tell_of_gaps(self.options.messages)
        ending = ", per target" if several else ""
        return [Section(title + ending, own) for title, own in items.items()]

    def _targets(self, named: list[Answers]) -> Section:
        parts = [result.of_score.targets for result in self.results]
        how = self.estimator
        if (cohort := self.settings.score_cohort) is not None:
            how += f", for the cohort {cohort} alone"
        items = self.by_part("target", parts, "targets", how)
        items.append(operating.roc_per_target(named))
        items.append(operating.thresholds_table(named, by_target=True))
        return Section("Results per target", items)


def _about(answers: Answers, item: Item) -> Item:
    """An item whose words and files name its target."""
    if not isinstance(item, Figure | ReportTable):
        return f"{answers.name}. {item}"
    name = f"{item.name}-{slug(answers.name)}"
    return replace(item, name=name, caption=f"{answers.name}. {item.caption}")


def _grades_section(teams: Sequence[str], submissions: Sequence[ThresholdedCases]) -> Section:
    """Each submission's confusion table of true against predicted grades."""
    grades = submissions[0].target.grades
    rows: list[list[Cell]] = []
    for team, submission in zip(teams, submissions, strict=True):
        cases = submission.cases
        assert isinstance(cases, GradedCases)
        counts = np.zeros((len(grades), len(grades)), dtype=int)
        np.add.at(counts, (cases.true_grades, cases.scores.astype(int)), 1)
        rows += [[team, grade, *own] for grade, own in zip(grades, counts.tolist(), strict=True)]
    header = ["submission", "true grade", *(f"predicted {grade}" for grade in grades)]
    caption = "The number of cases with each true grade and each predicted grade."
    table = ReportTable("grades", caption, header, rows, shown=2 * len(grades), grouped=1)
    return Section(f"Grades: {submissions[0].metric.name}", [table])


def _groups_section(reporter: AnyReporter, results: Sequence[DetectionResult]) -> Section:
    """Results per centre, or per value of `--by`."""
    column, (ranked, *others) = str(results[0].grouped_by), results[0].estimates
    header = ["submission", column, "positives", "negatives", "Score", "95% lower", "95% upper"]
    header += ["recall", "false positive rate", *others]
    rows: list[TableRow] = []
    for team, result in zip(reporter.teams, results, strict=True):
        for group in result.groups:
            own = group.estimates
            score, *rest = (reporter.estimate_cells(own.get(name)) for name in (ranked, *others))
            rates = rates_at(group.group_counts if group.settings.has_one_threshold else None)
            counts = group.positives, group.negatives
            rows.append([team, group.name, *counts, *score, *rates, *(each[0] for each in rest)])
    estimator = estimates_in_words(by_name(results[0].groups))
    how = f"as {estimator}"
    at = "at each submission's operating point on the full set"
    drawn = {4: how, 7: at, 8: at} | ({9: how} if others else {})
    items = reasons_of({group.name: group.reason for group in results[0].groups})
    for place, words in drawn.items():
        title = header[place][0].upper() + header[place][1:]
        caption = f"{title} per {column}, {words}."
        items += heatmap_of(f"groups-{slug(title)}", caption, title, rows, place)
    caption = f"Each metric counts that {column} alone, and is {estimator}."
    if not results[0].settings.has_one_threshold:  # counts and rates would be one target's
        header, rows = _without_counts(header), list(map(_without_counts, rows))
    else:
        caption += f" Recall and false positive rate are {at}."
    if header[_MOST_COLUMNS:]:
        caption += f" The CSV file also has {listed(header[_MOST_COLUMNS:])}."
    table = ReportTable("groups", caption, header, rows, shown=24, grouped=1, on_page=_MOST_COLUMNS)
    has_figures = any(isinstance(cell, int | float) for row in rows for cell in row)
    return Section(f"Results per {column}", [*items, table] if has_figures else items)


def _without_counts(row: Sequence[T]) -> list[T]:
    return [*row[:2], *row[4:7], *row[9:]]


REPORTER = DetectionReporter
