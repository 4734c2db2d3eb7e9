"""The audit of a lesion ground truth: what is earned without looking, and what it can resolve."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from natsort import index_natsorted

from rarescore.arrays import Floats
from rarescore.challenge.challenge import Challenge
from rarescore.display import counted
from rarescore.messages import Messages
from rarescore.metrics.hits import Hits
from rarescore.metrics.lesions import FROC
from rarescore.organiser.findings import (
    PAIRS,
    Audit,
    Baseline,
    Disclosure,
    Finding,
    Resolution,
    about_free_scores,
    resolvable,
)
from rarescore.organiser.leaks import about_names, about_order
from rarescore.ranking.pairing import paired_metrics
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.scoring.result import Result
from rarescore.tasks.lesions.inputs.voxels import DetectionMap, joined_maps, of_one_map
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.model import (
    LesionPredictions,
    LesionTruth,
    Marks,
    Size,
    joined_marks,
)
from rarescore.tasks.lesions.regions import Regions, find_regions
from rarescore.tasks.lesions.settings import LesionSettings

LesionChallenge = Challenge[LesionSettings, LesionTruth, LesionPredictions, Matches]
_NOTABLE = 0.05
_CLASSES = ("lesion", "healthy")
SENSITIVITY = 0.8
"""The share of the lesions that a simulated detector finds, at one false positive per case."""
_MOST_IN_A_CASE = 1000
_MOST_IN_ALL = 200_000


def audit_lesions(challenge: LesionChallenge, cohort_sizes: Mapping[str, int]) -> Audit:
    """Score no marks and a grid of marks, and look for what is wrong."""
    truth, settings = challenge.truth, challenge.settings
    results = _blind_results(challenge)
    baselines = [Baseline(name, words, _values(own)) for name, (words, own) in results.items()]
    figures, text = resolve(challenge)
    findings = list(_findings(truth, settings, {b.name: b.metrics for b in baselines}))
    if not figures["gaps"]:
        findings.append(Finding("small-sample", "warning", text, f"Use {FEWEST_UNITS} or more."))
    sizes = list(cohort_sizes.values())
    has_lesion = truth.has_lesion[truth.counted]
    disclosure = Disclosure.of(results["grid"].result, settings.plan.metrics, [has_lesion], sizes)
    return Audit(truth.describe(), baselines, findings, figures, text, disclosure)


def free_scores(challenge: LesionChallenge) -> Iterator[Finding]:
    """The ranked metrics on which a grid, or no mark, does as well as the simulated detectors."""
    quick = challenge.with_settings(iterations=1)
    models = [quick.score(matches, Messages(), public=True) for matches in _detectors(challenge)]
    harder = _harder_hits(challenge.settings)
    remedy = f"{harder} Rank on a metric that counts the false positives."
    return about_free_scores(dict(_blind_results(challenge).values()), models, "grid", remedy)


class _BlindResult(NamedTuple):
    description: str
    result: Result


def _blind_results(challenge: LesionChallenge) -> dict[str, _BlindResult]:
    truth, settings = challenge.truth, challenge.settings
    scored = challenge.with_settings(iterations=1).leaderboard_result
    tied = _even_grid(truth, settings)
    scores = np.random.RandomState(settings.seed).uniform(size=len(tied.marks.case))
    if settings.case_output.values == "decisions":
        scores = scores.round()
    at_random = replace(tied, marks=tied.marks._replace(score=scores))
    grid = f"A grid of {counted(round(len(scores) / truth.cases.count), 'mark')} a case"
    return {
        "empty": _BlindResult("A submission with no mark", scored(_no_marks(truth))),
        "grid": _BlindResult(f"{grid} with random scores", scored(at_random)),
        "tied": _BlindResult(f"{grid} with tied scores", scored(tied)),
    }


def _detectors(challenge: LesionChallenge) -> list[Matches]:
    decides = challenge.settings.case_output.values == "decisions"
    return [simulated(challenge.truth, seed, decides=decides) for seed in range(2 * PAIRS)]


def _harder_hits(settings: LesionSettings) -> str:
    return "Make a hit harder" + (
        ', or set duplicates = "false".' if settings.duplicates == "drop" else "."
    )


def resolve(challenge: LesionChallenge) -> Resolution:
    """The gap that `compare` can find between simulated detectors that are equally good."""
    quick = challenge.with_settings(iterations=100)
    detectors = _detectors(challenge)
    results = [quick.score(matches, Messages(), public=True) for matches in detectors]
    who = (
        f"simulated detectors that find {SENSITIVITY:.0%} of the lesions at one false "
        "positive per case"
    )
    gaps, _, text = resolvable(paired_metrics(quick, detectors, results), who)
    return Resolution({"gaps": gaps}, text)


def _values(result: Result) -> dict[str, float]:
    return {"Score": result.score, **{name: e.value for name, e in result.estimates.items()}}


def _findings(
    truth: LesionTruth, settings: LesionSettings, baselines: Mapping[str, Mapping[str, float]]
) -> Iterator[Finding]:
    # What a grid earns on a metric for cases, such as AUROC, is luck that no rule for hits removes.
    by_place = settings.plan.score.weights.keys() - {
        metric.name for metric in settings.case_metrics
    }
    earned = max(
        sum(settings.plan.score.weights[name] * baselines[grid][name] for name in by_place)
        for grid in ("grid", "tied")
    )
    if earned >= _NOTABLE:
        yield Finding(
            "grid",
            "warning",
            f"A grid of marks earns {earned:.4f} of the Score by the lesions that it hits.",
            _harder_hits(settings),
        )
    for metric in settings.plan.metrics:
        if metric.kind is FROC and metric.arguments["rule"] == "interpolated":
            yield Finding(
                "ties",
                "warning",
                f"{metric.name} joins the curve's points by straight lines, so tied scores are "
                "paid for operating points that no threshold gives.",
                'Use rule = "threshold", unless the figures must compare with earlier ones.',
            )
    if truth.lesions_per_case[truth.counted].all():
        yield Finding(
            "no-negatives",
            "warning",
            "Every case has a lesion, so the false positives say nothing of healthy cases.",
            "List the cases without a lesion too, each in a row with no coordinates.",
        )
    yield Finding(
        "counts",
        "warning",
        "metrics.json holds the exact number of true positives, so a submission with a few marks "
        "shows whether they hit.",
        "Limit the submissions per team, and turn off display_all_metrics in a test phase.",
    )


def simulated(truth: LesionTruth, seed: int, *, decides: bool = False) -> Matches:
    """A detector's marks as they are matched. It has no places, since only the outcome counts.

    One that `decides` gives each mark 0 or 1, and no score between.
    """
    random = np.random.RandomState(seed)
    lesions = np.flatnonzero(~truth.lesions.excluded)
    found = lesions[random.uniform(size=len(lesions)) < SENSITIVITY]
    false = np.repeat(np.arange(truth.cases.count), random.poisson(1, truth.cases.count))
    logits = np.r_[random.normal(1, 1, len(found)), random.normal(-1, 1, len(false))]
    case = np.r_[truth.lesions.case[found], false]
    scores = 1 / (1 + np.exp(-logits))
    classes = None
    if truth.schemes:  # a false mark takes the class of a random lesion
        classes = truth.lesions.classes[np.r_[found, random.choice(lesions, len(false))]]
    marks = Marks(case, np.empty((len(case), 0)), scores.round() if decides else scores, classes)
    hits = Hits(found, np.arange(len(found)), np.ones(len(found)))
    return Matches(truth, marks, hits, matching="any", duplicates="drop", most_marks=None)


def _no_marks(truth: LesionTruth) -> LesionPredictions:
    """No mark at all."""
    if truth.shape == "maps":
        return joined_maps([], truth.records)
    return LesionPredictions(joined_marks([], truth.shape, truth.axes))


def _even_grid(truth: LesionTruth, settings: LesionSettings) -> LesionPredictions:
    """The same even grid in every case, once for each class, with every score 1.

    It covers the part of an image where lesions lie, and its boxes have a lesion's median size. A
    participant can learn both from the training set.
    """
    classes = np.unique(truth.lesions.classes[~truth.lesions.excluded], axis=0)
    copies = len(classes) if truth.schemes else 1
    most = min(_MOST_IN_A_CASE, _MOST_IN_ALL // truth.cases.count) // copies
    if settings.most_marks:  # COCO's limit is for each class
        most = min(most, settings.most_marks // (1 if settings.matching == "coco" else copies))
    places = truth.lesions.place[~truth.lesions.excluded]
    lower, upper = (places, places) if truth.shape == "points" else np.hsplit(places, 2)
    sides = np.median(upper - lower, axis=0)
    # Regions that touched would be one mark, but points and boxes may lie as close as they like.
    least_step = sides + 1 if truth.shape == "maps" else 0
    centres = _even_points((lower + upper) / 2, max(most, 1), least_step)
    if truth.shape == "maps":
        return _grid_of_maps(truth, centres, sides)
    in_one_case = centres
    if truth.shape == "boxes":
        in_one_case = np.hstack([centres - sides / 2, centres + sides / 2])
    case, copy, point = np.indices((truth.cases.count, copies, len(in_one_case))).reshape(3, -1)
    own_classes = classes[copy] if truth.schemes else None
    return LesionPredictions(Marks(case, in_one_case[point], np.ones(len(case)), own_classes))


def _even_points(centres: Floats, most: int, least_step: Floats | int) -> Floats:
    """At most `most` points that divide the range of the centres into equal cells.

    The axis with the longest cells gets one more, for as long as an axis has room for it.
    """
    start, extent = centres.min(axis=0), np.ptp(centres, axis=0)
    counts = np.ones(len(extent), dtype=np.int64)
    while True:
        points_with_one_more = counts.prod() / counts * (counts + 1)
        has_room = (extent / (counts + 1) > least_step) & (points_with_one_more <= most)
        if not has_room.any():
            break
        counts[np.argmax(np.where(has_room, extent / counts, 0))] += 1
    cells = np.array(list(product(*map(range, counts))))
    points: Floats = start + (cells + 0.5) * extent / counts
    return points


def _grid_of_maps(truth: LesionTruth, centres: Floats, sides: Floats) -> LesionPredictions:
    first = np.maximum(np.floor(centres - sides / 2), 0).astype(np.int64)
    width, height, depth = sides.astype(np.int64)

    @cache
    def regions_in(size: Size) -> Regions:
        filled = np.zeros(size[::-1], dtype=np.bool_)
        for x, y, z in first:
            filled[z : z + depth, y : y + height, x : x + width] = True
        return find_regions(filled)

    parts = []
    for number, case in enumerate(truth.records):
        regions = regions_in(size := case.size or (1, 1, 1))
        parts.append(of_one_map(DetectionMap(size, regions, np.ones(regions.total)), number, case))
    return joined_maps(parts, truth.records)


def find_leaks(truth: LesionTruth) -> Iterator[Finding]:
    """What the public ids tell of which cases have a lesion."""
    remedy = "Give `rarescore pack` the --images, so that it shuffles and renames them."
    names = [case.public_name for case in truth.records]
    has_lesion = truth.has_lesion[index_natsorted(names)]
    if finding := about_order(has_lesion, np.arange(len(names)), "Sorted by id", remedy):
        yield finding
    numbers = [case.image_number for case in truth.records if not case.public_id]
    if numbers and None not in numbers:
        has_lesion, title = truth.has_lesion[index_natsorted(numbers)], "Sorted by COCO's image id"
        if finding := about_order(has_lesion, np.arange(len(names)), title, remedy):
            yield finding
    classes = [name for scheme in truth.schemes for name in scheme.names]
    yield from about_names(names, [*_CLASSES, *classes], truth.cases.patients, remedy)
    if len(numbers) == len(names) and all(isinstance(number, str) for number in numbers):
        texts = list(map(str, numbers))
        yield from about_names(texts, [*_CLASSES, *classes], truth.cases.patients, remedy)
