"""The audit of a lesion ground truth: what is earned without looking, and what it can resolve."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from natsort import index_natsorted

from rarescore.challenge.challenge import Challenge
from rarescore.display import counted
from rarescore.metrics.lesions import FROC
from rarescore.organiser.disclosure import Disclosure
from rarescore.organiser.findings import Audit, Baseline, Finding, Resolution
from rarescore.organiser.flaws import about_free_scores
from rarescore.organiser.gaps import PAIRS, resolvable
from rarescore.organiser.leaks import about_names, about_order
from rarescore.ranking.pairing import paired_metrics
from rarescore.scoring.resampling import FEWEST_UNITS
from rarescore.tasks.lesions.matching import Matches, match_submission
from rarescore.tasks.lesions.model import LesionPredictions, LesionTruth
from rarescore.tasks.lesions.organiser import blind, simulation
from rarescore.tasks.lesions.organiser.simulation import score_matches
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings
from rarescore.tasks.lesions.task import TASK

_NOTABLE = 0.05
_CLASSES = ("lesion", "healthy")


def audit_lesions(truth: LesionTruth, settings: LesionSettings) -> Audit:
    """Score no marks and a grid of marks, and look for what is wrong."""
    results = _blind_results(truth, settings)
    baselines = [Baseline(name, words, _values(own)) for name, (words, own) in results.items()]
    figures, text = resolve(truth, settings)
    findings = list(_findings(truth, settings, {b.name: b.metrics for b in baselines}))
    if not figures["gaps"]:
        findings.append(Finding("small-sample", "warning", text, f"Use {FEWEST_UNITS} or more."))
    sizes = [len(cohort.rows) for cohort in truth.cohorts.values()]
    has_lesion = truth.has_lesion[truth.counted]
    disclosure = Disclosure.of(results["grid"].result, settings.plan.metrics, [has_lesion], sizes)
    return Audit(truth.describe(), baselines, findings, figures, text, disclosure)


def free_scores(truth: LesionTruth, settings: LesionSettings) -> Iterator[Finding]:
    """The ranked metrics on which a grid, or no mark, does as well as the simulated detectors."""
    quick = settings.model_copy(update={"iterations": 1})
    models = [score_matches(matches, quick) for matches in _detectors(truth, settings)]
    remedy = f"{_harder_hits(settings)} Rank on a metric that counts the false positives."
    return about_free_scores(dict(_blind_results(truth, settings).values()), models, "grid", remedy)


class _Blind(NamedTuple):
    description: str
    result: LesionResult


def _blind_results(truth: LesionTruth, settings: LesionSettings) -> dict[str, _Blind]:
    def scored(submission: LesionPredictions) -> LesionResult:
        matches = match_submission(truth, submission, settings)
        return score_matches(matches, settings.model_copy(update={"iterations": 1}))

    tied = blind.grid(truth, settings.most_marks)
    scores = np.random.RandomState(settings.seed).uniform(size=len(tied.marks.case))
    if settings.case_output.values == "decisions":
        scores = scores.round()
    at_random = replace(tied, marks=tied.marks._replace(score=scores))
    grid = f"A grid of {counted(round(len(scores) / truth.cases.count), 'mark')} a case"
    return {
        "empty": _Blind("A submission with no mark", scored(blind.nothing(truth))),
        "grid": _Blind(f"{grid} with random scores", scored(at_random)),
        "tied": _Blind(f"{grid} with tied scores", scored(tied)),
    }


def _detectors(truth: LesionTruth, settings: LesionSettings) -> list[Matches]:
    decides = settings.case_output.values == "decisions"
    return [simulation.simulated(truth, seed, decides=decides) for seed in range(2 * PAIRS)]


def _harder_hits(settings: LesionSettings) -> str:
    return "Make a hit harder" + (
        ', or set duplicates = "false".' if settings.duplicates == "drop" else "."
    )


def find_leaks(truth: LesionTruth) -> Iterator[Finding]:
    """What the public ids tell of which cases have a lesion."""
    remedy = "Give `rarescore pack` the --images, so that it shuffles and renames them."
    names = [case.public_name for case in truth.records]
    has_lesion = truth.has_lesion[index_natsorted(names)]
    if finding := about_order(has_lesion, np.arange(len(names)), "Sorted by id", remedy):
        yield finding
    yield from about_names(names, _CLASSES, truth.cases.patients, remedy)


def resolve(truth: LesionTruth, settings: LesionSettings) -> Resolution:
    """The gap that `compare` can find between simulated detectors that are equally good."""
    quick = settings.model_copy(update={"iterations": 100})
    detectors = _detectors(truth, settings)
    results = [score_matches(matches, quick) for matches in detectors]
    who = (
        f"simulated detectors that find {simulation.SENSITIVITY:.0%} of the lesions at one false "
        "positive per case"
    )
    gaps, _, text = resolvable(
        paired_metrics(Challenge(TASK, quick, truth), detectors, results), who
    )
    return Resolution({"gaps": gaps}, text)


def _values(result: LesionResult) -> dict[str, float]:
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
