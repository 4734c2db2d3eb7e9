"""Finding near-duplicate images, such as neighbouring frames of a video, by their fine structure.

Two images are alike by the best correlation of their grey thumbnails over small shifts. The broad
light and shade is taken out first, since any two views down a lumen share that.
"""

from itertools import product

import numpy as np
from PIL import Image

from rarescore.arrays import Ints, Pixels, Singles
from rarescore.baseline.features import THUMBNAIL_SIDE as SIDE
from rarescore.progress import track

_MARGIN, _SHIFT, _BLUR = 5, 4, 2
"""In the thumbnail's pixels."""
_DARK, _ENOUGH_PIXELS, _AT_ONCE = 12, 200, 1024


def thumbnail(pixels: Pixels) -> Pixels:
    """The grey values of the picture within its black border, in one row."""
    step = max(1, min(pixels.shape[:2]) // _ENOUGH_PIXELS)
    grey = Image.fromarray(pixels).resize(
        (pixels.shape[1] // step, pixels.shape[0] // step), Image.Resampling.NEAREST
    )
    grey = grey.convert("L")
    lit = np.asarray(grey) > _DARK
    rows, columns = (np.flatnonzero(np.count_nonzero(lit, a) > lit.shape[a] / 4) for a in (1, 0))
    if len(rows) and len(columns):
        grey = grey.crop((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
    return np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BOX)).ravel()


def similar_pairs(thumbnails: Pixels, least: float) -> tuple[Ints, Singles]:
    """Pairs of rows that are at least this alike, and how alike. Equal thumbnails have 1."""
    from scipy.ndimage import gaussian_filter

    grey = thumbnails.reshape(-1, SIDE, SIDE).astype(np.float32)
    detail = (grey - gaussian_filter(grey, (0, _BLUR, _BLUR))).round(2)
    detail = np.sign(detail) * np.sqrt(np.abs(detail))  # so that no one bright edge decides

    def windows(images: Singles, down: int, across: int) -> Singles:
        rows, columns = (slice(_MARGIN + step, SIDE - _MARGIN + step) for step in (down, across))
        values = images[:, rows, columns].reshape(len(images), -1)
        values = values - values.mean(axis=1, keepdims=True)
        return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-3))

    _, first, copy = np.unique(thumbnails, axis=0, return_index=True, return_inverse=True)
    pairs = [np.stack([np.arange(len(grey)), first[copy.ravel()]], axis=1)]
    similarities, middles = [np.ones(len(grey), np.float32)], windows(detail, 0, 0)
    for start in track(range(0, len(grey) * (least < 1), _AT_ONCE), "Finding near-duplicates"):
        block = detail[start : start + _AT_ONCE]
        best = np.zeros((len(block), len(grey)), np.float32)
        for shift in product(range(-_SHIFT, _SHIFT + 1), repeat=2):
            np.maximum(best, windows(block, *shift) @ middles.T, out=best)
        pairs.append(np.argwhere(best >= least) + np.array([start, 0]))
        similarities.append(best[best >= least])
    return np.concatenate(pairs), np.concatenate(similarities)
