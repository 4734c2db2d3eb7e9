"""The detection task's part of the report."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from rarescore.display import figure, listed
from rarescore.inputs.outputs import CaseScores
from rarescore.inputs.schema import find_group_column
from rarescore.metrics.kinds import PPV_AT_RECALL
from rarescore.report.base import Reporter
from rarescore.report.breakdowns import breakdown_sections, by_part
from rarescore.report.parts import Figure, Item, Section, Table, slug
from rarescore.tasks.detection.matching import ThresholdedCases, thresholded
from rarescore.tasks.detection.report import operating
from rarescore.tasks.detection.report.answers import Answers
from rarescore.tasks.detection.report.cases import own_errors, who_found_what
from rarescore.tasks.detection.report.grades import grades_section
from rarescore.tasks.detection.report.groups import by_group
from rarescore.tasks.detection.report.methods import methods, three_ppvs, two_ppvs
from rarescore.tasks.detection.report.reliability import calibration
from rarescore.tasks.detection.report.thumbnails import Thumbnails
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth

_IN_A_FIGURE, _IN_ALL_TARGETS = 12, 60


class DetectionReporter(Reporter[DetectionSettings, DetectionTruth, CaseScores, DetectionResult]):
    """Operating points, single cases, curves, groups and calibration."""

    shows_images = True

    @cached_property
    def _thresholded(self) -> list[tuple[ThresholdedCases, ...]]:
        """Each target with all submissions: the Score's first, then scores before decisions."""
        first, *rest = self.settings.plan.metrics
        metrics = [first, *sorted(rest, key=lambda each: each.kind.values == "decisions")]
        by_team = [thresholded(own, metrics) for own in self.matched]
        return list(zip(*by_team, strict=True))

    @cached_property
    def targets(self) -> list[Answers]:
        """The targets that are answered with yes or no, and not with a grade."""
        binary = (each for each in self._thresholded if not each[0].target.grades)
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
        graded = (each for each in self._thresholded if each[0].target.grades)
        cohorts = [result.cohorts for result in self.results]
        sections = breakdown_sections(self, "cohort", cohorts, "cohorts")
        sections += [grades_section(self.teams, each) for each in graded]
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
            counts = _about(answers, operating.thresholds([answers], by_target=False))
            sections.append(Section(f"Curves and counts: {answers.name}", [roc, counts]))
        if named:
            sections.append(self._targets(named))
        if others := [*unnamed, *named]:
            sections += self._cases(others, several=True)
        sections += self._groups()
        if ranked and not ranked.are_decisions:
            sections.append(calibration(ranked))
        return sections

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
        items = by_part(self, "target", parts, "targets", how)
        items.append(operating.roc_per_target(named))
        items.append(operating.thresholds(named, by_target=True))
        return Section("Results per target", items)

    def _groups(self) -> list[Section]:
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
        return [by_group(self, results)]


def _about(answers: Answers, item: Item) -> Item:
    """An item whose words and files name its target."""
    if not isinstance(item, Figure | Table):
        return f"{answers.name}. {item}"
    name = f"{item.name}-{slug(answers.name)}"
    return replace(item, name=name, caption=f"{answers.name}. {item.caption}")


REPORTER = DetectionReporter
