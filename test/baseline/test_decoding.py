"""Fusion and decoding against values worked out by hand, brute force and scipy.ndimage."""

import math
from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import ndimage
from sklearn import metrics

from rarescore.tasks.events.settings import LABELS
from rarescore_baseline.video import fusion, runs
from rarescore_baseline.video.decoding import Decoding, Track
from rarescore_baseline.video.recipe import Cleaning, Decoder, DecodingRecipe, Member
from support import tracks


def decoded(rows, decoder, frames=None):
    """Labels by frames, from frame 0 on."""
    frames = np.arange(rows.shape[1]) if frames is None else frames
    events = Decoding([Track("v", frames, rows.astype(np.float32))], LABELS).events(decoder)
    active = np.zeros((len(LABELS), frames[-1] + 1), bool)
    for start, end, marks in zip(events.start, events.end, events.active, strict=True):
        assert not active[marks, start : end + 1].any()
        active[marks, start : end + 1] = True
    return active


def random_case(seed):
    """Blocky probabilities with ties, zeros and ones, and a decoder with any settings."""
    rng = np.random.RandomState(seed)
    count = rng.choice([1, 2, 7, 40, 400])
    rows = rng.rand(17, count).repeat(rng.randint(1, 12), axis=1)[:, :count]
    rows[:5] += np.arange(5)[:, None] == np.sort(rng.randint(0, 5, count))
    rows = (
        np.clip(rows + rng.normal(0, 0.2, rows.shape), 0, 2) / np.repeat([2, 1], [5, 12])[:, None]
    )
    anatomy, findings = (
        Cleaning(
            window=2 * rng.randint(16) + 1, opening=rng.randint(1, 8), closing=rng.randint(1, 8)
        )
        for _ in range(2)
    )
    decoder = Decoder(
        order=["viterbi", "running-max"][seed % 2],
        cut=["tuple", "per-label"][seed // 2 % 2],
        anatomy=anatomy,
        findings=findings,
        reach=rng.choice([0, 3, 50]),
        thresholds={label: rng.randint(1, 10) / 10 for label in LABELS},
    )
    return rows.clip(0, 1).round(1).astype(np.float32), decoder


def test_the_decoder_equals_the_plain_steps():
    for seed in range(150):
        rows, decoder = random_case(seed)
        np.testing.assert_array_equal(decoded(rows, decoder), tracks.plain_decode(rows, decoder))


def test_the_running_median_equals_scipys_across_blocks():
    row = np.random.RandomState(0).rand(70_000).round(2).astype(np.float32)
    for window in range(1, 21, 2):
        expected = ndimage.median_filter(row, window, mode="nearest")
        np.testing.assert_array_equal(runs.smoothed(row, window), expected)


def test_events_always_obey_the_anatomy_also_where_rows_skip_frames():
    landmarks = 0
    for seed in range(150):
        rows, decoder = random_case(seed)
        frames = np.cumsum(np.random.RandomState(seed).randint(1, 2 + seed % 7, rows.shape[1]))
        active = decoded(rows, decoder, frames)
        assert not active[:, : frames[0]].any()
        active = active[:, frames[0] :]
        assert (active[:5].sum(axis=0) == 1).all()
        region = active[:5].argmax(axis=0)
        assert (np.diff(region) >= 0).all()
        for label, beside in tracks.BESIDE.items():
            near = np.flatnonzero(np.isin(region, beside))
            for frame in np.flatnonzero(active[label]):
                assert np.abs(near - frame).min() <= decoder.reach
                landmarks += 1
    assert landmarks > 1000


def test_the_monotone_path_equals_brute_force():
    rng = np.random.RandomState(0)
    for _ in range(200):
        regions = rng.rand(rng.randint(1, 6), rng.randint(1, 8)).astype(np.float32)
        count, frames = regions.shape
        best = max(
            combinations_with_replacement(range(count), frames),
            key=lambda path, p=regions: math.prod(float(p[r, t]) for t, r in enumerate(path)),
        )
        assert tracks.best_path(regions).tolist() == list(best)


@pytest.mark.parametrize(("window", "false_frames"), [(1, 1), (15, 9)])
def test_early_false_colon_frames_lock_the_running_maximum_alone(window, false_frames):
    region = np.repeat(np.arange(5), 100)
    rows = np.full((17, 500), 0.02)
    rows[region, np.arange(500)] = 0.9
    rows[[0, 4], 30 : 30 + false_frames] = [[0.0], [1.0]]
    found = {
        order: decoded(rows, Decoder(order=order, anatomy=Cleaning(window=window)))[:5].argmax(
            axis=0
        )
        for order in ("viterbi", "running-max")
    }
    assert found["viterbi"].tolist() == region.tolist()
    assert (found["running-max"][30:] == 4).all()


def test_videos_decode_together_as_they_do_alone():
    cases = [random_case(seed) for seed in range(12)]
    videos = [Track(str(n), np.arange(rows.shape[1]), rows) for n, (rows, _) in enumerate(cases)]
    together = Decoding(videos, LABELS)
    for _, decoder in cases:
        alone = [Decoding([video], LABELS).events(decoder).to_document() for video in videos]
        assert together.events(decoder).to_document()["videos"] == [d["videos"][0] for d in alone]


def test_weights_by_hand():
    weights = fusion.head_weights(np.array([[0.6, 0.0, 0.0], [0.2, 0.03, 0.005]]))
    np.testing.assert_allclose(weights, [[0.75, 0.25, 0.5], [0.25, 0.75, 0.5]])
    np.testing.assert_allclose(fusion.backbone_weights(np.array([0.2, 0.6])), [0.25, 0.75])


def test_fusion_by_hand():
    members = [
        Member(name="a", weight=0.25, heads={"x": [0.75, 0.5], "y": [0.25, 0.5]}),
        Member(name="b", weight=0.75, heads={"z": [1, 1]}),
    ]
    recipe = DecodingRecipe(format_version=1, labels=["p", "q"], members=members, temperature=2)
    evidence = np.float32([[[0.6], [0.0]], [[0.2], [0.2]]]), np.float32([[[0.9], [0.1]]])
    # p: 0.25 x 0.5 + 0.75 x 0.9 = 0.8, odds 4, whose root is 2. q: 0.1, odds 1/9, so 1/3.
    np.testing.assert_allclose(recipe.fuse(evidence), [[2 / 3], [1 / 4]], rtol=1e-6)


def test_frame_measures_equal_scikit_learns():
    for seed in range(30):
        rng = np.random.RandomState(seed)
        marks = rng.rand(1, 300) < rng.uniform(0.05, 0.9)
        scores = np.float32((0.3 * marks + rng.uniform(0.05, 0.65, 300)).round(2))
        (y,), (p,) = marks, scores
        assert fusion.frame_ap(marks, scores) == pytest.approx(
            [metrics.average_precision_score(y, p)]
        )
        precision, recall, _ = metrics.precision_recall_curve(y, p)
        best = np.max(2 * precision * recall / (precision + recall))
        assert metrics.f1_score(y, p >= fusion.best_f1_threshold(y, p)) == pytest.approx(best)
        expected = [metrics.log_loss(y, 1 / (1 + (1 / p - 1) ** (1 / t))) for t in (0.5, 1, 2)]
        assert fusion.log_losses(marks, scores, (0.5, 1, 2)) == pytest.approx(expected, abs=1e-3)
