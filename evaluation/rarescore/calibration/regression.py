"""Logistic recalibration to a target prevalence, and measures of it. Pure array functions.

Conventions: the classes are weighted to `ratio` negatives per positive; a score at or above a
threshold counts as positive; nothing is clipped, so a positive at exactly 0 or a negative at
exactly 1 makes the log loss infinite.
"""

from typing import NamedTuple

import numpy as np

from rarescore.arrays import Bools, Floats, Ints

_LEAST_SPREAD = 0.01
PARTS = 5
_EDGES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7])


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


def stratified_parts(
    positive: Bools, groups: Ints, parts: int, seed: int, *, in_integers: bool = True
) -> Ints:
    """Each case's part. A group stays whole, and each class is spread as evenly as that allows.

    Both classes must occur: with only one, every group would go to the first part.

    The largest groups are dealt first, each to the part with the least share of its classes. So
    two groups of a class are enough for it to reach two parts, which scikit-learn's
    `StratifiedGroupKFold` does not promise; nor are that one's draws the same in every version.

    The shares are whole numbers over a common denominator, so every processor breaks ties alike.
    Fine-tuned runs of format 1 were dealt with rounded shares, and resume with `in_integers=False`.
    """
    group = np.unique(groups, return_inverse=True)[1]
    counts = np.stack([np.bincount(group, side) for side in (positive, ~positive)], axis=1)
    counts = counts.astype(np.int64)
    totals = counts.sum(axis=0)
    # A group's share of a class is count / total. Times positives x negatives, that is the count
    # times the other class's total.
    shares = (counts * totals[::-1]).astype(object) if in_integers else counts / totals
    shuffled = np.random.RandomState(seed).permutation(len(shares))
    shares_in_part = np.zeros((parts, 2), shares.dtype)
    part = np.zeros(len(shares), dtype=np.int64)
    for each in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        part[each] = np.lexsort((shares_in_part.sum(axis=1), shares_in_part @ shares[each]))[0]
        shares_in_part[part[each]] += shares[each]
    return part[group]


def cross_fit(positive: Bools, logits: Floats, groups: Ints, ratio: float) -> Floats | None:
    """Each part's logits under the fit on the other parts. `None` if such a fit lacks a class."""
    if positive.all() or not positive.any():
        return None
    part, calibrated = stratified_parts(positive, groups, PARTS, 0), np.empty_like(logits)
    for scored in (part == number for number in np.unique(part)):
        if len(np.unique(positive[~scored])) < 2:
            return None
        fitted = fit_small_set(positive[~scored], logits[~scored], ratio)
        calibrated[scored] = fitted.slope * logits[scored] + fitted.intercept
    return calibrated


class Reliability(NamedTuple):
    """One value for each bin that holds a case. Bins narrow towards 0, where the cases are."""

    predicted: Floats
    observed: Floats
    share: Floats


def target_weights(positive: Bools, ratio: float) -> Floats:
    """Weights that sum to 1, of which the negatives hold `ratio` times what the positives do."""
    share = 1 / (1 + ratio)
    weights: Floats = np.where(positive, share / positive.sum(), (1 - share) / (~positive).sum())
    return weights


def brier(positive: Bools, probabilities: Floats, ratio: float) -> float:
    """The mean squared error."""
    return float(target_weights(positive, ratio) @ (probabilities - positive) ** 2)


def log_loss(positive: Bools, probabilities: Floats, ratio: float) -> float:
    """The mean negative log likelihood, in nats."""
    with np.errstate(divide="ignore"):
        losses = -np.where(positive, np.log(probabilities), np.log1p(-probabilities))
    return float(target_weights(positive, ratio) @ losses)


def net_benefit(positive: Bools, probabilities: Floats, ratio: float, thresholds: Floats) -> Floats:
    """Detections per case, less the false alarms weighed by each threshold's odds."""
    recall, false_positive_rate = (
        1 - np.searchsorted(np.sort(probabilities[side]), thresholds) / side.sum()
        for side in (positive, ~positive)
    )
    odds = thresholds / (1 - thresholds)
    benefit: Floats = (recall - ratio * false_positive_rate * odds) / (1 + ratio)
    return benefit


def reliability(positive: Bools, probabilities: Floats, ratio: float) -> Reliability:
    """The mean probability beside the share of positives, bin by bin."""
    weights, bins = target_weights(positive, ratio), np.digitize(probabilities, _EDGES)
    share, said, seen = (np.bincount(bins, weights * each) for each in (1, probabilities, positive))
    held = share > 0
    return Reliability(
        said[held] / share[held], seen[held] / share[held], share[held].astype(float)
    )
