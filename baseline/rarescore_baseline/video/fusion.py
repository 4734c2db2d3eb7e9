"""Validation-guided fusion of frame probabilities. Pure array functions.

Probabilities have one row per label and one column per frame, in single precision.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rarescore_baseline.scorer import Bools, Floats, Ints, Singles

AP_FLOOR = 0.01
TEMPERATURES = (0.5, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.5, 2.0)
_EDGE = 1e-7
_STEPS_PER_LOGIT = 256


def _curve(positive: Bools, scores: Singles) -> tuple[Singles, Ints, Ints]:
    """Each positive's score, rising, with the true and false positives at or above it."""
    cuts, others = np.sort(scores[positive]), np.sort(scores[~positive])
    true, false = (len(side) - np.searchsorted(side, cuts) for side in (cuts, others))
    return cuts, true, false


def frame_ap(positive: Bools, probabilities: Singles) -> Floats:
    """The average precision of each label over the frames; 0 for a label that never occurs."""
    with ThreadPoolExecutor(4) as pool:  # sorting releases the interpreter's lock
        curves = pool.map(_curve, positive, probabilities)
        return np.array([(tp / (tp + fp)).sum() / max(len(tp), 1) for _, tp, fp in curves])


def best_f1_threshold(positive: Bools, scores: Singles) -> float:
    """The middle of the thresholds that give one label its highest F1; 0.5 if it never occurs."""
    cuts, true, false = _curve(positive, scores)
    if not len(cuts):
        return 0.5
    best = cuts[np.argmax(true / (true + false + len(cuts)))]
    below = np.where(scores < best, scores, 0).max()
    return float(max((best + below) / 2, np.nextafter(below, best)))


def head_weights(ap: Floats) -> Floats:
    """One row per head: its AP for each label, with a floor, as a share of that label's sum."""
    floored = np.maximum(ap, AP_FLOOR)
    weights: Floats = floored / floored.sum(axis=0)
    return weights


def backbone_weights(mean_ap: Floats) -> Floats:
    """Each backbone's frame-level mAP as a share of their sum."""
    return mean_ap / mean_ap.sum() if mean_ap.any() else np.full(len(mean_ap), 1 / len(mean_ap))


def blend(heads: Singles, weights: Floats) -> Singles:
    """The weighted mean of one backbone's heads, with a weight per head and label."""
    blended: Singles = np.einsum("hl,hlf->lf", weights.astype(np.float32), heads)
    return blended


def mix(backbones: Sequence[Singles], weights: Sequence[float]) -> Singles:
    """The weighted mean of the backbones."""
    mixed = np.zeros_like(backbones[0])
    for probabilities, weight in zip(backbones, weights, strict=True):
        mixed += np.float32(weight) * probabilities
    return mixed


def _logits(probabilities: Singles) -> Singles:
    inside = np.clip(probabilities, _EDGE, 1 - _EDGE)
    logits: Singles = np.log(inside / (1 - inside))
    return logits


def temper(probabilities: Singles, temperature: float) -> Singles:
    """`sigmoid(logit(p) / T)`. An exact 0 or 1 counts as 1e-7 away from it."""
    if temperature == 1:
        return probabilities
    tempered: Singles = 1 / (1 + np.exp(_logits(probabilities) / np.float32(-temperature)))
    return tempered


def log_losses(positive: Bools, probabilities: Singles, temperatures: Sequence[float]) -> Floats:
    """The mean log loss at each temperature, from a fine histogram of the logits."""
    reach = 17 * _STEPS_PER_LOGIT  # past the logit of _EDGE
    counts = np.zeros(2 * reach + 1)
    for targets, row in zip(positive, probabilities, strict=True):
        steps = _logits(row) * _STEPS_PER_LOGIT
        np.negative(steps, out=steps, where=targets)
        counts += np.bincount((steps + (reach + 0.5)).astype(np.intp), minlength=len(counts))
    wrongness = np.arange(-reach, reach + 1) / _STEPS_PER_LOGIT
    losses = np.logaddexp(0, wrongness / np.array(temperatures)[:, None])
    return np.asarray((losses * counts).sum(axis=1) / counts.sum())
