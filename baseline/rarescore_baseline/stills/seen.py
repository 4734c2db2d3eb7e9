"""Telling when a run is asked to score images that it was trained on.

A run keeps the thumbnails of its images, so a renamed or resized copy is recognised. Where either
side has no thumbnails, the file names are compared.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rarescore_baseline.features import THUMBNAIL_SIDE
from rarescore_baseline.scorer import Bools, LabelsError, Messages, Pixels, counted, new_file, stem
from rarescore_baseline.stills.out_of_fold import LOGITS, OutOfFold
from rarescore_baseline.thumbnails import has_copy

THUMBNAILS = "thumbnails.npy"
KnownImages = Mapping[Path, Pixels | None]
"""For each run's folder, the thumbnails of its images, if it kept any."""


def remember(folder: Path, thumbnails: Pixels) -> None:
    """Keep the thumbnails of the images that a run was given. An export leaves them behind."""
    with new_file(folder / THUMBNAILS, force=True) as draft:
        np.save(draft, thumbnails)


def known_images(runs: Sequence[Path]) -> KnownImages:
    """What `remember` kept. Read it before scoring, so that a damaged file wastes no work."""
    return {folder: _read_thumbnails(folder / THUMBNAILS) for folder in runs}


def warn_of_seen(
    known: KnownImages, names: Sequence[str], thumbnails: Pixels | None, messages: Messages
) -> None:
    """Warn if any of these runs was trained on some of the images. A stack's have no names."""
    for folder, remembered in known.items():
        if thumbnails is not None and remembered is not None:
            seen = has_copy(thumbnails, remembered)
            finding = "was trained or validated on"
        else:
            seen = _named_in(folder, names)
            finding = "was, to judge by the file names, trained or validated on"
        if seen.any():
            messages.warn(
                f"{os.path.normpath(folder)} {finding} {seen.sum():,} of these "
                f"{counted(len(seen), 'image')}, so their scores are far better than those of new "
                f"images will be. To judge the run, use `rarescore score` on its folder."
            )
            return


def _read_thumbnails(path: Path) -> Pixels | None:
    if not path.exists():
        return None
    try:
        return np.asarray(np.load(path), np.uint8).reshape(-1, THUMBNAIL_SIDE**2)
    except (OSError, ValueError, EOFError):
        raise LabelsError(f"{path}: this is damaged. Copy it again, or delete it.") from None


def _named_in(folder: Path, names: Sequence[str]) -> Bools:
    known = set()
    if (folder / LOGITS).exists():
        known = set(map(stem, OutOfFold.of_run(folder).ids))
    return np.array([stem(name) in known for name in names], dtype=np.bool_)
