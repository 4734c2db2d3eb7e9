"""The audit of a detection ground truth: blind scores, and what the test set can resolve."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from rarescore.arrays import Floats, Ints
from rarescore.cases import patterns
from rarescore.display import counted
from rarescore.organiser.findings import Audit, Baseline, Finding
from rarescore.progress import track
from rarescore.resamples import FEWEST_UNITS
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.groups import find_column
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser.leaks import public_order
from rarescore.tasks.detection.paired import paired_draws
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.task import TASK

_TRIALS = 11
_MODEL_AUROC = 0.92
_SEED_SPREAD = 0.2
_CENTRE_AUROC = 0.55
_DETECTABLE = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)
"""Standard errors in a gap that a test at 5% finds four times in five."""


def audit_detection(truth: Truth, settings: DetectionSettings) -> Audit:
    """Score blind submissions, and look for what is wrong."""
    centres = _centres(truth)
    blind = dict(_blind_results(truth, centres, settings))
    constant = blind["constant"]
    resolution, text, unsteady = _resolve(truth, settings, constant.positives_drawn)
    findings = [
        *_about_ties(constant),
        *([] if centres is None else _about_centres(truth, centres, blind["centre"])),
        *_about_size(constant, unsteady),
    ]
    where = "in the stack" if truth.cases.stacks else "among the ids"
    descriptions = {
        "constant": "The same score for all",
        "random": f"Random scores (the middle of {_TRIALS} tries)",
        "position": f"Position {where} (the better direction)",
        "stack": "The stack, knowing each one's share of positives",
        "centre": "The centre, knowing each one's share of positives",
    }
    baselines = [
        Baseline(name, descriptions[name], {"Score": result.score, "AUROC": result.auroc.full})
        for name, result in blind.items()
    ]
    labels = f"{TASK.describe(truth)}; {settings.ppv_rule} rule; chance is {constant.chance:.4f}"
    return Audit(labels, baselines, findings, resolution, text)


def _blind_results(
    truth: Truth, centres: Ints | None, settings: DetectionSettings
) -> Iterator[tuple[str, DetectionResult]]:
    def scored(scores: Floats) -> DetectionResult:
        return score_checked(truth, scores, settings)

    count, random = truth.cases.count, np.random.RandomState(0)
    yield "constant", scored(np.zeros(count))
    trials = [scored(random.rand(count)) for _ in track(range(_TRIALS), "Random scores")]
    yield "random", sorted(trials, key=lambda result: result.score)[_TRIALS // 2]

    # Ties are broken at random, so that these rows do not also earn what the constant does.
    jitter = random.rand(count) / 2
    rows, stack, position = public_order(truth)
    place = position[np.argsort(rows)] + jitter
    yield "position", max(scored(place), scored(-place), key=lambda result: result.auroc.full)
    if stack.any():
        yield "stack", scored(_rank_of_share(truth, stack) + jitter)
    if centres is not None:
        yield "centre", scored(_rank_of_share(truth, centres) + jitter)


def _centres(truth: Truth) -> Ints | None:
    column = find_column(truth.columns, "centre")
    if column is None:
        return None
    names, centres = column.codes()
    return centres if len(names) > 1 else None


def _rank_of_share(truth: Truth, group: Ints) -> Ints:
    shares = np.bincount(group, weights=truth.positive) / np.bincount(group)
    return np.unique(shares, return_inverse=True)[1][group]


def _about_ties(constant: DetectionResult) -> Iterator[Finding]:
    if cautions.lifted_by_ties(constant.score, constant.operating_point.ppv):
        yield Finding(
            "ties",
            "warning",
            f"A constant output scores {constant.score:.4f}, "
            f"{constant.score / constant.chance:.0f} "
            "times chance: the interpolated rule pays for tied scores that no threshold can split.",
            'Set ppv_rule = "threshold" in challenge.toml.',
        )


def _about_centres(truth: Truth, centres: Ints, result: DetectionResult) -> Iterator[Finding]:
    if patterns.imbalance(truth.positive, centres) < 0.01 and result.auroc.full >= _CENTRE_AUROC:
        yield Finding(
            "centre",
            "warning",
            f"The centre alone gives AUROC {result.auroc.full:.3f}, so a model can earn that by "
            "recognising the equipment.",
            "Even out the share of positives among the centres, or also report the results with "
            "`--by centre`.",
        )


def _about_size(constant: DetectionResult, unsteady: list[str]) -> Iterator[Finding]:
    if faults := [*cautions.about_draws(constant.positives_drawn, constant.settings), *unsteady]:
        yield Finding(
            "small-sample",
            "warning",
            " ".join(faults),
            "Add cases, lower ratio or use the threshold rule. Fix the seed before launch, and "
            "let `rarescore compare` say which ranks differ.",
        )


def _simulated_pair(truth: Truth) -> list[Floats]:
    """Two equally good models. Half of their noise is shared, and half goes with the patient."""
    random, count = np.random.RandomState(0), truth.cases.count
    noise = random.normal(size=(3, count))
    if truth.patient_numbers is not None:
        noise = (noise + random.normal(size=(3, count))[:, truth.patient_numbers]) / np.sqrt(2)
    signal = NormalDist().inv_cdf(_MODEL_AUROC) * np.sqrt(2) * truth.positive
    return [signal + (noise[0] + own) / np.sqrt(2) for own in noise[1:]]


def _resolve(
    truth: Truth, settings: DetectionSettings, drawn: int
) -> tuple[dict[str, object], str, list[str]]:
    """The figures on what the set can resolve, their text, and what is wrong with them."""
    pair = _simulated_pair(truth)
    reseeded = (settings.model_copy(update={"seed": seed}) for seed in range(_TRIALS))
    scores = [score_checked(truth, pair[0], s).score for s in track(reseeded, "Seeds", _TRIALS)]
    low, high = min(scores), max(scores)
    text = (
        f"A draw holds {counted(drawn, 'positive')}. A simulated model of AUROC {_MODEL_AUROC} "
        f"scores {low:.4f} to {high:.4f} under {_TRIALS} seeds."
    )
    faults = []
    if high > (1 + _SEED_SPREAD) * low:
        faults.append(f"The seed alone moves a simulated model's score by {high / low - 1:.0%}.")
    draws = paired_draws(truth, pair, settings.model_copy(update={"iterations": 400}))
    auroc_gap = ppv_factor = None
    if draws.units < FEWEST_UNITS:
        faults.append(f"With {counted(draws.units, draws.scarce)} no two models can be told apart.")
    else:
        auroc_gap = _DETECTABLE * float(np.diff(draws.metrics["AUROC"], axis=0).std())
        ppv_factor = float(np.exp(_DETECTABLE * np.diff(draws.steadied, axis=0).std()))
        text += (
            f" To be told apart four times in five, two such models must differ by {auroc_gap:.3f} "
            f"in AUROC, or by a factor of {ppv_factor:.2f} in the odds of the PPV."
        )
    figures = {
        "positives_drawn": drawn,
        "simulated_auroc": _MODEL_AUROC,
        "score_range_over_seeds": [low, high],
        "auroc_gap": auroc_gap,
        "ppv_odds_factor": ppv_factor,
    }
    return figures, text, faults
