"""The lesion task's part of the report, with each submission's FROC curve and its band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from rarescore.arrays import Floats
from rarescore.challenge.challenge import AnyChallenge
from rarescore.challenge.task import full_set_bootstrap
from rarescore.files.images import list_images
from rarescore.messages import InputError, UsageError
from rarescore.metrics.kernel import values_with_unseen
from rarescore.metrics.lesions import FROC, USUAL_RATES, FrocRule, sensitivities
from rarescore.report.base import Reporter
from rarescore.report.charts import curves, layer, number, records, team_colour
from rarescore.report.drawing import shortened
from rarescore.report.gallery import gallery, thumbnail
from rarescore.report.parts import CasePicture, Figure, Item, ReportTable, Section, Spec, TableRow
from rarescore.scoring.bootstrap import bounds
from rarescore.scoring.resampling import CONFIDENCE
from rarescore.tasks.lesions.inputs.images import find_case_images
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.methods import rules
from rarescore.tasks.lesions.model import LesionTruth
from rarescore.tasks.lesions.report.mistakes import (
    LEGEND,
    Scene,
    draw_scene,
    false_table,
    missed_lesions,
    missed_table,
    worst_false_positives,
)
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings

_MOST_PICTURES = 12
_TITLE_WIDTH_PT = 75
_FROC_STEPS = 96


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
        froc = _froc_items(self.challenge, self.matched, self.teams)
        return [
            Section("Lesions found", [*froc, self._counts()]),
            *self.cohort_sections(),
            *self.group_sections(),
            Section("Missed lesions", self._missed()),
            Section("False positives", self._false_positives()),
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

    def _missed(self) -> list[Item]:
        if not (missed := missed_lesions(self.matched)):
            return ["Every lesion was found."]
        scenes: dict[int, Scene] = {}
        for lesion, teams in missed:
            case = int(self.truth.lesions.case[lesion])
            scenes.setdefault(case, Scene(case, teams[0]))
        figure = self._figure("missed-lesions", "Cases with a missed lesion.", [*scenes.values()])
        return [*figure, missed_table(self.truth, missed, self.teams)]

    def _false_positives(self) -> list[Item]:
        worst = [worst_false_positives(own).tolist() for own in self.matched]
        if not any(worst):
            return ["There is no false positive."]
        scenes: dict[tuple[int, int], Scene] = {}
        for marks in zip_longest(*worst):
            for team, mark in ((t, mark) for t, mark in enumerate(marks) if mark is not None):
                case = int(self.matched[team].marks.case[mark])
                scenes.setdefault((case, team), Scene(case, team, mark))
        caption = "The worst false positives, each in magenta."
        figure = self._figure("false-positives", caption, [*scenes.values()])
        return [*figure, false_table(self.matched, self.teams)]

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
                matches = self.matched[scene.team]
                pixels = draw_scene(scene, matches, paths[scene.case], self.settings)
                title = shortened([self.teams[scene.team]], _TITLE_WIDTH_PT)[0]
                pictures.append(CasePicture(title, cases[scene.case].id, thumbnail(pixels)))
        except InputError as error:
            raise UsageError(
                f"--images: {error} Give the folder with the labelled images."
            ) from None
        regions = " A region is shown by the box around it." if self.truth.shape == "maps" else ""
        return [gallery(name, f"{caption} {LEGEND}{regions}", pictures)]


@dataclass(frozen=True)
class FrocBand:
    """One submission's sensitivity at each rate, with its interval."""

    value: Floats
    lower: Floats
    upper: Floats


def _froc_items(
    challenge: AnyChallenge, matches: Sequence[Matches], teams: Sequence[str]
) -> list[Item]:
    """The figure and its table. They follow the first FROC metric of the settings, if any."""
    usual: Mapping[str, Any] = {"false_positives": USUAL_RATES, "rule": "threshold"}
    metrics = challenge.settings.plan.metrics
    arguments = next((m.arguments for m in metrics if m.kind is FROC), usual)
    marked, rule = sorted(set(arguments["false_positives"])), arguments["rule"]
    shown = [rate for rate in marked if rate > 0]
    low, high = min([USUAL_RATES[0], *shown]), max([USUAL_RATES[-1], *shown])
    rates = np.unique([*np.geomspace(low, high, _FROC_STEPS), *marked])
    bands = [_froc_band(challenge, own, rates, rule) for own in matches]
    at_marked = np.searchsorted(rates, marked)
    rows: list[TableRow] = [
        [team, f"{rates[n]:g}", float(band.value[n]), float(band.lower[n]), float(band.upper[n])]
        for team, band in zip(teams, bands, strict=True)
        for n in at_marked
    ]
    header = ["submission", "false positives per case", "sensitivity", "lower", "upper"]
    caption = (
        f"FROC curves by the {rule} rule. A band is the {CONFIDENCE}% interval at each number of "
        "false positives, and a dot is a row of the table."
    )
    table_caption = f"The share of the lesions that are found, with its {CONFIDENCE}% interval."
    return [
        Figure("froc", caption, partial(_froc_chart, teams, bands, rates, shown)),
        ReportTable("froc", table_caption, header, rows, grouped=1),
    ]


def _froc_band(
    challenge: AnyChallenge, matches: Matches, rates: Floats, rule: FrocRule
) -> FrocBand:
    """On the leaderboard's own bootstrap samples."""
    subset, settings = challenge.score_subset, challenge.settings
    case_numbers = subset.rows
    detections = matches.detections(case_numbers)
    at_rates = sensitivities(detections, rates.tolist(), rule)
    bootstrap = full_set_bootstrap(
        challenge.task.units(challenge.truth, subset, settings), settings
    )
    samples = np.concatenate(list(map(at_rates, bootstrap.case_weights(detections)))).T
    (units,) = bootstrap.units.per_class(detections).values()
    with_unseen = values_with_unseen(samples, bootstrap.unseen_weights()[:, 0], units, 0, 1)
    (on_full_set,) = at_rates(np.ones((1, len(case_numbers))))
    return FrocBand(on_full_set, *bounds(on_full_set, *with_unseen))


def _froc_chart(
    teams: Sequence[str],
    bands: Sequence[FrocBand],
    rates: Floats,
    marked: list[float],
    width: float,
) -> Spec:
    drawn, dotted = rates > 0, np.isin(rates, marked)
    rows: list[Spec] = []
    for team, band in enumerate(bands):
        bounds = {"y": band.lower[drawn], "upper": band.upper[drawn]}
        rows += records(team=team, kind="band", x=rates[drawn], **bounds)
        rows += records(team=team, kind="line", x=rates[drawn], y=band.value[drawn])
        rows += records(team=team, kind="point", x=rates[dotted], y=band.value[dotted])
    low, high = float(rates[drawn][0]), float(rates[-1])
    x = number("x", "False positives per case", "~g", type="log", domain=[low, high], nice=False)
    powers = np.arange(np.ceil(np.log2(low)), np.floor(np.log2(high)) + 1)
    x["axis"]["values"] = (2**powers).tolist()
    y = number("y", "Sensitivity", domain=[0, 1])
    chart = curves(teams, rows, x, y, [], width)
    layers = chart.get("spec", chart)["layer"]
    place = {axis: layers[-1]["encoding"][axis] for axis in "xy"}
    shade = {"opacity": 0.15, "clip": True}
    bands_layer = layer(
        "area", "band", shade, **place, y2={"field": "upper"}, fill=team_colour(teams)
    )
    layers.insert(-1, bands_layer)  # before the lines, it would take their legend away
    return chart


REPORTER = LesionReporter
