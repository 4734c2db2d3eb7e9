"""Simulated features and probabilities along true events, and a plain decoder to check against."""

import numpy as np
from scipy import ndimage, signal, special

from rarescore.tasks.events.settings import LABELS
from rarescore_baseline.video import runs

BESIDE = {5: (1, 2), 6: (2, 3), 7: (3, 4)}


def marks_of(video):
    """A video's first frame, and its labels by frames."""
    first = min(event["start"] for event in video["events"])
    marks = np.zeros((len(LABELS), max(e["end"] for e in video["events"]) + 1 - first), bool)
    for event in video["events"]:
        rows = [LABELS.index(label) for label in event["label"]]
        marks[rows, event["start"] - first : event["end"] + 1 - first] = True
    return first, marks


def noise(rng, shape):
    """Unit variance: 30% white, 40% that fades over 5 frames, and 30% over 100."""
    total = 0.3**0.5 * rng.standard_normal(shape, np.float32)
    for share, frames in ((0.4, 5), (0.3, 100)):
        keep = np.exp(-1 / frames)
        start = keep * rng.standard_normal((shape[0], 1))
        steps = (1 - keep**2) ** 0.5 * rng.standard_normal(shape, np.float32)
        total += share**0.5 * signal.lfilter([1], [1, -keep], steps, zi=start)[0]
    return total


def features(marks, rng, width=24):
    """The features of a clip model and of a frame model, which share half of their noise.

    A region stands 4 standard deviations out of the noise, and any other label 3. The clip model
    sees 85% of that, averaged over 7 frames. Each model turns its values by a fixed rotation.
    """
    strength = np.where(np.arange(len(marks)) < 5, 4, 3)[:, None] * marks.astype(np.float32)
    seen = {"clip": 0.85 * ndimage.uniform_filter1d(strength, 7), "frame": strength}
    shared, found = noise(rng, (width, marks.shape[1])), {}
    for number, (name, clean) in enumerate(seen.items()):
        values = (shared + noise(rng, shared.shape)) / 2**0.5
        values[: len(clean)] += clean
        rotation = np.linalg.qr(np.random.RandomState(number).normal(size=(width, width)))[0]
        found[name] = (values.T @ rotation).astype(np.float32)
    return found


def write_features(folder, document, seed=0):
    """folder/clip and folder/frame, as a user's own .npy files."""
    rng = np.random.default_rng(seed)
    for video in document["videos"]:
        first, marks = marks_of(video)
        for name, values in features(marks, rng).items():
            (folder / name / "frames").mkdir(parents=True, exist_ok=True)
            np.save(folder / name / f"{video['video_id']}.npy", values)
            np.save(
                folder / name / f"frames/{video['video_id']}.npy", first + np.arange(len(values))
            )


def probabilities(marks, rng, strength=4):
    """What a fair model would say of these labels."""
    logits = 2 * (strength * marks + noise(rng, marks.shape)) - 1.2 * strength
    return special.expit(logits).astype(np.float32)


def running_max(regions):
    return np.maximum.accumulate(regions.argmax(axis=0))


def best_path(regions):
    """The product's own search, which a test holds against brute force."""
    return np.repeat(np.arange(len(regions)), np.diff(runs.best_path(regions)))


def plain_decode(rows, decoder):
    """Each step on every frame, with scipy.ndimage. Gives labels by frames."""
    active = np.zeros(rows.shape, bool)
    cleanings = [decoder.anatomy] * 8 + [decoder.findings] * 9
    smooth = np.array(
        [
            ndimage.median_filter(row, c.window, mode="nearest")
            for row, c in zip(rows, cleanings, strict=True)
        ]
    )
    region = (best_path if decoder.order == "viterbi" else running_max)(smooth[:5])
    active[region, np.arange(len(region))] = True
    for label in range(5, 17):
        on = smooth[label] >= np.float32(decoder.thresholds.get(LABELS[label], 0.5))
        if label in BESIDE:
            on &= ndimage.maximum_filter1d(np.isin(region, BESIDE[label]), 2 * decoder.reach + 1)
        on = ndimage.binary_opening(on, np.ones(cleanings[label].opening))
        size = cleanings[label].closing
        active[label] = ndimage.binary_closing(np.pad(on, size), np.ones(size))[size:-size]
    return active
