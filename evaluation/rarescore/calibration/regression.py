"""Logistic regression on one logit, weighted to a target prevalence. Pure array functions."""

from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats

_LEAST_SPREAD = 0.01


class LogitMap(NamedTuple):
    """A recalibration: the new logit is `slope * logit + intercept`."""

    slope: float
    intercept: float


def smoothed_targets(positive: Bools) -> Floats:
    """Platt's targets: n positives count as (n + 1) / (n + 2), and m negatives as 1 / (m + 2)."""
    targets: Floats = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    return targets


def regress(
    targets: Floats,
    logits: Floats,
    ratio: float,
    *,
    shifted: bool = True,
    least_spread: float | None = None,
) -> LogitMap:
    """The slope and intercept with the least log loss at `ratio` negatives per positive.

    A case counts as a positive by its target, from 0 to 1, and as a negative by the rest.
    Without `shifted`, the intercept stays 0.
    `least_spread` bounds the slope from below, as a standard deviation of the new logits.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    centre = logits.mean() if shifted else 0.0
    spread = np.sqrt(np.mean((logits - centre) ** 2)) or 1.0
    design = np.stack([(logits - centre) / spread, np.full(len(logits), float(shifted))])
    as_positive, as_negative = targets / targets.sum(), ratio * (1 - targets) / (1 - targets).sum()

    def loss(values: Floats) -> tuple[float, Floats]:
        new = values @ design
        total = as_positive @ np.logaddexp(0, -new) + as_negative @ np.logaddexp(0, new)
        return total, design @ (as_negative * expit(new) - as_positive * expit(-new))

    slope, intercept = minimize(
        loss,
        [0.0, -np.log(ratio) * shifted],
        jac=True,
        method="L-BFGS-B",
        bounds=[(least_spread, None), (None, None)],
        options={"ftol": 0, "gtol": 1e-10},
    ).x
    return LogitMap(
        slope=float(slope / spread), intercept=float(intercept - slope / spread * centre)
    )


def fit_small_set(positive: Bools, logits: Floats, ratio: float) -> LogitMap:
    """Platt scaling for one of several models, each of which has few cases to be fitted on.

    The targets are always smoothed, so that no lucky model drowns out the others. A model that is
    no better than chance keeps its order, and says little more than the prevalence.
    """
    return regress(smoothed_targets(positive), logits, ratio, least_spread=_LEAST_SPREAD)
