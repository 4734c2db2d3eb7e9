"""The gap that `compare` finds four times in five, from pairs of equally good submissions."""

import numpy as np
from scipy.special import stdtrit

from rarescore.display import counted
from rarescore.ranking.significance import PairedMetrics
from rarescore.scoring.resampling import FEWEST_UNITS

PAIRS = 8
"""On a small set, the gap of one simulated pair depends much on its luck."""


def resolvable(draws: PairedMetrics, who: str) -> tuple[dict[str, float], dict[str, float], str]:
    """Each metric's gap, or else its factor in the odds, and a sentence. Rows come in pairs."""
    gaps, factors = {}, {}
    if (scarce := draws.ranked).units < FEWEST_UNITS:
        few = counted(scarce.units, scarce.unit_name)
        return {}, {}, f"With {few} no two submissions can be told apart."
    for name, tested in draws.tests.items():
        spreads = np.nanvar(tested.scaled[::2] - tested.scaled[1::2], axis=1, ddof=1)
        freedom = max(1, tested.units - 1)
        error = np.sqrt(spreads.mean() * tested.units / freedom)
        gap = float(error * stdtrit(freedom, [0.975, 0.8]).sum())
        if tested.odds_floor is None:
            gaps[name] = gap
        else:
            factors[name] = float(np.exp(gap))
    needs = [f"{gap:.3f} in {name}" for name, gap in gaps.items()]
    needs += [f"a factor of {f:.2f} in the odds of {name}" for name, f in factors.items()]
    text = f"To be told apart four times in five, two {who} must differ by {', or '.join(needs)}."
    return gaps, factors, text
