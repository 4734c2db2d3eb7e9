"""Finding near-duplicate images, such as neighbouring frames of a video, by their fine structure.

Two images are alike by the best correlation of their grey thumbnails over small shifts. The broad
light and shade is taken out first, since any two views down a lumen share that.
"""

from itertools import product

import numpy as np
from PIL import Image

from rarescore_baseline.borders import lit_box
from rarescore_baseline.features import THUMBNAIL_SIDE as SIDE
from rarescore_baseline.scorer import Bools, Floats, Ints, Pixels, Singles, track

_MARGIN, _SHIFT, _BLUR = 5, 4, 2
"""In the thumbnail's pixels."""
_ENOUGH_PIXELS, _AT_ONCE = 200, 256
_LENGTH = 4000
"""Windows are whole numbers of about this Euclidean length. Every partial sum of a dot product then
stays under 2**24, so single precision is exact in whatever order a processor adds."""
_UNEQUAL = 0.9999
"""The most that two different thumbnails can be alike."""
_COPY = 0.95
"""The similarity, with no shift, from which an image counts as a copy of another."""


def thumbnail(pixels: Pixels) -> Pixels:
    """The grey values of the picture within its black border, in one row."""
    step = max(1, min(pixels.shape[:2]) // _ENOUGH_PIXELS)
    grey = Image.fromarray(pixels).resize(
        (pixels.shape[1] // step, pixels.shape[0] // step), Image.Resampling.NEAREST
    )
    grey = grey.convert("L")
    return np.asarray(grey.crop(lit_box(grey)).resize((SIDE, SIDE), Image.Resampling.BOX)).ravel()


def similar_pairs(
    thumbnails: Pixels, least: float, *, in_integers: bool = True
) -> tuple[Ints, Floats]:
    """Pairs of rows that are at least this alike, and how alike. Equal thumbnails have 1.

    Only a maximum spanning forest is kept, which has fewer pairs than there are images. At any
    level of similarity it joins the same groups as all pairs would.

    `in_integers` gives the same result on every processor. It is off to resume a run of format 1.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    count = len(thumbnails)
    _, first, kind = np.unique(thumbnails, axis=0, return_index=True, return_inverse=True)
    original = first[kind.ravel()]
    if least >= 1:
        return np.stack([np.arange(count), original], axis=1), np.ones(count)
    detail = _detail(thumbnails)
    middles = _windows(detail, 0, 0, in_integers)
    forest = coo_array((count, count))  # its weights are 2 less the similarity, so never 0
    for start in track(range(0, count, _AT_ONCE), "Finding near-duplicates"):
        block = slice(start, start + _AT_ONCE)
        best = _best_over_shifts(detail[block], middles, in_integers)
        best[np.arange(len(best)), original[block]] = 1
        rows, columns = np.nonzero(best >= least)
        weights = np.concatenate([forest.data, 2 - best[rows, columns]])
        ends = np.concatenate([forest.coords, (rows + start, columns)], axis=1).astype(np.int32)
        forest = minimum_spanning_tree(coo_array((weights, tuple(ends)), forest.shape)).tocoo()
    return np.stack(forest.coords, axis=1).astype(np.int64), 2 - forest.data


def has_copy(thumbnails: Pixels, known: Pixels) -> Bools:
    """For each image, whether it is one of the known ones, perhaps resized or saved again."""
    ours, theirs = (_windows(_detail(each), 0, 0, in_integers=True) for each in (thumbnails, known))
    blocks = (ours[start : start + _AT_ONCE] for start in range(0, len(ours), _AT_ONCE))
    best = np.concatenate([(block @ theirs.T).max(axis=1, initial=0) for block in blocks])
    return np.asarray(best >= _COPY * _LENGTH**2)


def _detail(thumbnails: Pixels) -> Singles:
    """Each thumbnail less its blurred self, as images by rows by columns."""
    from scipy.ndimage import gaussian_filter

    grey = thumbnails.reshape(-1, SIDE, SIDE).astype(np.float32)
    detail = (grey - gaussian_filter(grey, (0, _BLUR, _BLUR))).round(2)
    return np.asarray(np.sign(detail) * np.sqrt(np.abs(detail)))  # so no one bright edge decides


def _windows(detail: Singles, down: int, across: int, in_integers: bool) -> Singles:
    """A shifted, centred window of each image as one row, of length `_LENGTH` or else 1."""
    rows, columns = (slice(_MARGIN + step, SIDE - _MARGIN + step) for step in (down, across))
    values = detail[:, rows, columns].reshape(len(detail), (SIDE - 2 * _MARGIN) ** 2)
    values = values - values.mean(axis=1, keepdims=True)
    unit = values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-3)
    return np.asarray(np.rint(unit * _LENGTH) if in_integers else unit)


def _best_over_shifts(detail: Singles, middles: Singles, in_integers: bool) -> Floats:
    """The similarity of each of these images to each of the images behind `middles`."""
    best = np.zeros((len(detail), len(middles)), np.float32)
    for down, across in product(range(-_SHIFT, _SHIFT + 1), repeat=2):
        np.maximum(best, _windows(detail, down, across, in_integers) @ middles.T, out=best)
    return np.minimum(best.astype(np.float64) / (_LENGTH**2 if in_integers else 1), _UNEQUAL)
