"""How small a gap between two submissions a detection test set can resolve."""

from statistics import NormalDist

import numpy as np

from rarescore.display import counted
from rarescore.organiser.findings import Resolution
from rarescore.progress import track
from rarescore.resamples import FEWEST_UNITS
from rarescore.tasks.detection import cautions
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.organiser.blind import MODEL_AUROC, equal_models
from rarescore.tasks.detection.paired import paired_draws
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings

_SEEDS = 11
_PAIRS = 8
"""On a small set, the gap of one simulated pair depends much on its luck."""
_SEED_SPREAD = 0.2
_DETECTABLE = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(0.8)
"""Standard errors in a gap that a test at 5% finds four times in five."""


def resolve(truth: Truth, settings: DetectionSettings) -> tuple[Resolution, list[str]]:
    """What simulated models show of the set, and what is wrong with that."""
    models = [model for seed in range(_PAIRS) for model in equal_models(truth, settings, seed)]
    sentences, faults = [], []
    figures: dict[str, object] = {"simulated_auroc": MODEL_AUROC}
    if settings.estimate == "draws":
        reseeded = (settings.model_copy(update={"seed": seed}) for seed in range(_SEEDS))
        results = [score_checked(truth, models[0], s) for s in track(reseeded, "Seeds", _SEEDS)]
        drawn, scores = results[0].positives_drawn, [result.score for result in results]
        low, high = min(scores), max(scores)
        figures |= {"positives_drawn": drawn, "score_range_over_seeds": [low, high]}
        sentences.append(
            f"A draw holds {counted(drawn, 'positive')}. A simulated model of AUROC {MODEL_AUROC} "
            f"scores {low:.4f} to {high:.4f} under {_SEEDS} seeds."
        )
        faults += cautions.about_draws(drawn, settings)
        if high > (1 + _SEED_SPREAD) * low > 0:
            spread = high / low - 1
            faults.append(f"The seed alone moves a simulated model's score by {spread:.0%}.")
    draws = paired_draws(truth, models, settings.model_copy(update={"iterations": 100}))
    gaps, factors = {}, {}
    if (scarce := draws.ranked).units < FEWEST_UNITS:
        few = f"With {counted(scarce.units, scarce.unit_name)} no two models can be told apart."
        faults.append(few)
        sentences.append(few)
    else:
        for name, tested in draws.tests.items():
            spreads = np.nanvar(tested.scaled[::2] - tested.scaled[1::2], axis=1, ddof=1)
            gap = _DETECTABLE * float(np.sqrt(spreads.mean()))
            if tested.odds_floor is None:
                gaps[name] = gap
            else:
                factors[name] = float(np.exp(gap))
        needs = [f"{gap:.3f} in {name}" for name, gap in gaps.items()]
        needs += [f"a factor of {f:.2f} in the odds of {name}" for name, f in factors.items()]
        sentences.append(
            f"To be told apart four times in five, two simulated models of AUROC {MODEL_AUROC} "
            f"must differ by {', or '.join(needs)}."
        )
    first_factor = next(iter(factors.values()), None)
    figures |= {"auroc_gap": gaps.get("AUROC"), "ppv_odds_factor": first_factor, "gaps": gaps}
    return Resolution(figures, " ".join(sentences)), faults
