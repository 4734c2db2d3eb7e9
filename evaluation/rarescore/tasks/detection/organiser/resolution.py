"""How small a gap between two submissions a detection test set can resolve."""

import numpy as np

from rarescore.challenge.challenge import Challenge
from rarescore.display import counted
from rarescore.inputs.outputs import CaseScores
from rarescore.metrics.kinds import auroc
from rarescore.organiser.findings import Resolution
from rarescore.organiser.gaps import PAIRS, resolvable
from rarescore.progress import track
from rarescore.ranking.pairing import paired_metrics
from rarescore.scoring.resampling import Resampling
from rarescore.tasks.detection.organiser.blind import (
    MODEL_AUROC,
    Outputs,
    equal_models,
    score_checked,
)
from rarescore.tasks.detection.rare25 import MedianOfDraws
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.task import TASK
from rarescore.tasks.detection.truth import DetectionTruth

_SEEDS = 11
_SEED_SPREAD = 0.2


def resolve(truth: DetectionTruth, settings: DetectionSettings) -> tuple[Resolution, list[str]]:
    """What simulated models show of the set, and what is wrong with that."""
    models = [model for seed in range(PAIRS) for model in equal_models(truth, settings, seed)]
    sentences, faults = [], list[str]()
    # On few patients, a model's AUROC may be far from the one that it was simulated for.
    aurocs = np.array([_auroc(truth, model, settings) for model in models])
    nearest, usual = int(np.argmin(abs(aurocs - MODEL_AUROC))), round(float(aurocs.mean()), 2)
    figures: dict[str, object] = {"simulated_auroc": usual}
    resampling = score_resampling(truth, settings)
    if isinstance(resampling, MedianOfDraws):
        reseeded = (settings.model_copy(update={"seed": seed}) for seed in range(_SEEDS))
        model = models[nearest]
        results = [score_checked(truth, model, s) for s in track(reseeded, "Seeds", _SEEDS)]
        drawn, scores = results[0].positives_drawn, [result.score for result in results]
        low, high = min(scores), max(scores)
        figures |= {"positives_drawn": drawn, "score_range_over_seeds": [low, high]}
        sentences.append(
            f"A draw holds {counted(drawn, 'positive')}. A simulated model of AUROC "
            f"{aurocs[nearest]:.2f} scores {low:.4f} to {high:.4f} under {_SEEDS} seeds."
        )
        faults += resampling.about_size(drawn)
        if high > (1 + _SEED_SPREAD) * low > 0:
            spread = high / low - 1
            faults.append(f"The seed alone moves a simulated model's score by {spread:.0%}.")
    quick = Challenge(TASK, settings, truth).with_settings(iterations=100)
    draws = paired_metrics(quick, [quick.match(CaseScores(model)) for model in models])
    gaps, factors, text = resolvable(draws, f"simulated models of AUROC {usual:.2f}")
    faults += [] if gaps or factors else [text]
    first_factor = next(iter(factors.values()), None)
    figures |= {"auroc_gap": gaps.get("AUROC"), "ppv_odds_factor": first_factor, "gaps": gaps}
    return Resolution(figures, " ".join([*sentences, text])), faults


def score_resampling(truth: DetectionTruth, settings: DetectionSettings) -> Resampling:
    """The resampling of the cases that give the Score."""
    return TASK.resampling(truth, truth.cohort_or_whole(settings.score_cohort), settings)


def _auroc(truth: DetectionTruth, model: Outputs, settings: DetectionSettings) -> float:
    """On the cases that the Score counts, and as a mean over any targets."""
    matched = TASK.match(truth, CaseScores(model), settings)
    cases = matched.part(truth.cohort_or_whole(settings.score_cohort)).cases_of(
        settings.plan.metrics[0]
    )
    return float(np.mean([auroc().on_cases(each) for each in cases.values()]))
