"""The lesion task's part of the report."""

from collections.abc import Sequence
from itertools import zip_longest

from rarescore.display import counted
from rarescore.files.images import list_images
from rarescore.messages import InputError, UsageError
from rarescore.report.base import Reporter
from rarescore.report.breakdowns import breakdown_sections
from rarescore.report.gallery import gallery, thumbnail
from rarescore.report.labels import shortened
from rarescore.report.parts import Figure, Item, Picture, Row, Section, Table
from rarescore.scoring.bootstrap import UNSEEN_METHOD
from rarescore.scoring.result import by_name
from rarescore.tasks.lesions.inputs.images import find_case_images
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.model import LesionPredictions, LesionTruth
from rarescore.tasks.lesions.report import places
from rarescore.tasks.lesions.report.froc import froc_items
from rarescore.tasks.lesions.report.pictures import LEGEND, Scene, draw_scene
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings

_MOST_PICTURES = 12
_TITLE_WIDTH_PT = 75
_MATCHING = {
    "score": "Each mark, in falling order of score, took the free lesion that it hit best.",
    "any": "Each lesion took the highest score among its hits.",
    "nearest": "Each lesion in turn took its closest hit that was still free.",
    "overlap": "Marks were assigned to lesions one-to-one, for the greatest sum of 1 + IoU.",
}


class LesionReporter(Reporter[LesionSettings, LesionTruth, LesionPredictions, LesionResult]):
    """FROC curves, missed lesions and false positives."""

    shows_images = True

    @property
    def matches(self) -> list[Matches]:
        """Each submission's, in the order of the leaderboard."""
        return self.matched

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
        curves = froc_items(self.matches, self.teams, self.settings)
        return [
            Section("Lesions found", [*curves, self._counts()]),
            *self._breakdowns(),
            Section("Missed lesions", self._missed()),
            Section("False positives", self._false_positives()),
        ]

    def methods(self) -> str:
        """The protocol, from the settings."""
        truth, settings = self.truth, self.settings
        if truth.shape != "points":
            hit = f"their IoU was at least {settings.least_iou(truth.shape):g}"
        elif settings.radius:
            hit = f"it lay at most {settings.radius:g} from the lesion's centre"
        else:
            hit = "it lay strictly within half the lesion's diameter of its centre"
        fate = "for nothing" if settings.duplicates == "drop" else "as false positives"
        unit = self.challenge.task.units(truth, truth.whole, settings).name
        sentences = [f"Submissions were scored on {truth.describe()}."]
        if truth.shape == "maps":
            sentences.append(
                "Marks and lesions were the 26-connected components of the maps and masks."
            )
        if settings.most_marks is not None:
            sentences.append(
                f"A case with more than {settings.most_marks} marks kept those that scored above "
                "the next one."
            )
        sentences += [
            f"A mark hit a lesion if {hit}.",
            _MATCHING[settings.matching],
            f"Marks that hit a lesion without being its match counted {fate}.",
        ]
        if any(lesion.excluded for case in truth.records for lesion in case.lesions):
            sentences.append("A remaining mark on an excluded finding counted for nothing.")
        sentences += [f"{metric.name}: {metric.title}." for metric in settings.plan.metrics]
        sentences.append(
            "Intervals are the 2.5th and 97.5th percentiles of "
            f"{counted(settings.iterations, 'bootstrap sample')} of the {unit}s, in which those "
            f"with and without a lesion were drawn apart (seed {settings.seed}). {UNSEEN_METHOD}"
        )
        return " ".join(sentences)

    def _counts(self) -> Table:
        rows: list[Row] = [
            [team, own.counts.true_positives, own.counts.missed, own.counts.false_positives]
            for team, own in zip(self.teams, self.results, strict=True)
        ]
        header = ["submission", "true positives", "missed", "false positives"]
        return Table("counts", "The outcome of all marks, whatever their scores.", header, rows)

    def _breakdowns(self) -> list[Section]:
        """A section for the cohorts, and one for the groups of `--by`."""
        cohorts = [own.cohorts for own in self.results]
        groups = [by_name(own.groups) for own in self.results]
        return [
            *breakdown_sections(self, "cohort", cohorts, "cohorts"),
            *breakdown_sections(self, self.results[0].grouped_by or "group", groups, "groups"),
        ]

    def _missed(self) -> list[Item]:
        if not (missed := places.missed_lesions(self.matches)):
            return ["Every lesion was found."]
        scenes: dict[int, Scene] = {}
        for lesion, teams in missed:
            case = int(self.truth.lesions.case[lesion])
            scenes.setdefault(case, Scene(case, teams[0]))
        figure = self._figure("missed-lesions", "Cases with a missed lesion.", [*scenes.values()])
        return [*figure, places.missed_table(self.truth, missed, self.teams)]

    def _false_positives(self) -> list[Item]:
        worst = [places.worst_false_positives(own).tolist() for own in self.matches]
        if not any(worst):
            return ["There is no false positive."]
        scenes: dict[tuple[int, int], Scene] = {}
        for marks in zip_longest(*worst):
            for team, mark in ((t, mark) for t, mark in enumerate(marks) if mark is not None):
                case = int(self.matches[team].marks.case[mark])
                scenes.setdefault((case, team), Scene(case, team, mark))
        caption = "The worst false positives, each in magenta."
        figure = self._figure("false-positives", caption, [*scenes.values()])
        return [*figure, places.false_table(self.matches, self.teams)]

    def _figure(self, name: str, caption: str, scenes: Sequence[Scene]) -> list[Figure]:
        """The first scenes on their images, if `--images` gave any."""
        if self.options.images is None:
            return []
        if self.truth.axes != 2:
            raise UsageError("Only 2D lesions are drawn on their images. Leave out --images.")
        scenes, pictures = scenes[:_MOST_PICTURES], []
        cases = {scene.case: self.truth.records[scene.case] for scene in scenes}
        try:
            folder = self.options.images
            found = find_case_images([*cases.values()], folder, list_images(folder), self.settings)
            paths = dict(zip(cases, found, strict=True))
            for scene in scenes:
                matches = self.matches[scene.team]
                pixels = draw_scene(scene, matches, paths[scene.case], self.settings)
                title = shortened([self.teams[scene.team]], _TITLE_WIDTH_PT)[0]
                pictures.append(Picture(title, cases[scene.case].id, thumbnail(pixels)))
        except InputError as error:
            raise UsageError(
                f"--images: {error} Give the folder with the labelled images."
            ) from None
        regions = " A region is shown by the box around it." if self.truth.shape == "maps" else ""
        return [gallery(name, f"{caption} {LEGEND}{regions}", pictures)]


REPORTER = LesionReporter
