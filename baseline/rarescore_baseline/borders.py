"""The black border around an endoscope's picture."""

import numpy as np
from PIL import Image

from rarescore_baseline.scorer import Pixels

_DARK = 12


def lit_box(grey: Image.Image) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the rows and columns of which over a quarter is lit.

    Text in the border lights less than that. An image that is dark throughout is kept whole.
    """
    lit = np.asarray(grey) > _DARK
    rows = np.flatnonzero(np.count_nonzero(lit, axis=1) > grey.width / 4)
    columns = np.flatnonzero(np.count_nonzero(lit, axis=0) > grey.height / 4)
    if not (len(rows) and len(columns)):
        return 0, 0, grey.width, grey.height
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def without_border(pixels: Pixels) -> Pixels:
    """The picture within its border. `pixels` are rows by columns by RGB."""
    left, top, right, bottom = lit_box(Image.fromarray(pixels).convert("L"))
    return pixels[top:bottom, left:right]
