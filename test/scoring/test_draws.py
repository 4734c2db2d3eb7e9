"""A seed gives the same samples and figures in every release, on any processor and numpy."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

import rarescore
from rarescore.metrics.kernel import ConfusionCounts, WeightedCounter
from rarescore.scoring.draws import stratified_weights

SEEDS = st.integers(0, 2**32 - 1)
UNITS = st.integers(0, 70) | st.sampled_from([255, 256, 257, 4097, 2**14, 2**14 + 1, 70_000])
STRATUM = UNITS.flatmap(lambda units: st.tuples(st.just(units), st.just(units) | UNITS))


@settings(deadline=None, derandomize=True)
@given(st.lists(STRATUM, min_size=1, max_size=4), SEEDS, st.integers(1, 6))
@example([(2, 70_000), (1, 300), (0, 0), (3, 3)], 0, 2)  # counts that pass a byte
@example([(2**13, 2**13), (5, 0)], 1, 5)  # a sample ends on the last word of a step
@example([(12, 12), (1, 1), (0, 0), (257, 200)], 2, 2)  # small samples, drawn a block at once
def test_weights_count_the_draws_of_randint(parts, seed, rows):
    blocks = stratified_weights(*zip(*parts, strict=True), iterations=5, seed=seed, rows=rows)
    stream, samples = np.random.RandomState(seed), np.vstack(list(blocks))
    assert len(samples) == 5
    for sample in samples:
        counts = [np.bincount(stream.randint(0, n, size), minlength=n) for n, size in parts if n]
        assert np.array_equal(sample, np.concatenate([[], *counts]))


@pytest.mark.parametrize(
    ("with_patients", "expected"),
    [
        (False, [0.80547025498078, 0.87199163316709, 0.27111068179423]),
        (True, [0.8077241167669, 0.86898604182488, 0.27368392022756]),
    ],
)
def test_a_seed_gives_the_figures_that_it_always_gave(with_patients, expected):
    random = np.random.RandomState(0)
    labels = random.permutation(np.repeat([0, 1], [2937, 158]))
    scores = (random.randint(0, 70, len(labels)) + 30 * labels) / 100
    patients = random.randint(0, 900, len(labels)) if with_patients else None
    metrics = {"AUROC": {"kind": "auroc"}, "F1": {"kind": "f1", "threshold": 0.6}}
    result = rarescore.score(
        labels, scores, groups=patients, seed=3, iterations=200, metrics=metrics
    )
    auroc, f1 = result.overall.values()
    assert [auroc.lower, auroc.upper, f1.median] == pytest.approx(expected, abs=1e-13)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(SEEDS, st.sampled_from([-np.inf, 0, 2, 2.5, 4, 5, np.inf]))
def test_confusion_tables_equal_scikit_learn(seed, threshold):
    random = np.random.RandomState(seed)
    positive, scores = random.permutation(30) < 8, random.randint(0, 5, 30).astype(float)
    unit, weights = random.randint(0, 12, 30), random.randint(0, 200, (2, 12)).astype(np.uint8)

    def expected(case_weights):
        table = confusion_matrix(positive, scores >= threshold, sample_weight=case_weights)
        return table[::-1, ::-1].T.ravel().tolist()

    counter = WeightedCounter(positive, scores, unit)
    tables = counter.tabulate(counter.running_sums(weights), threshold)
    assert np.transpose(tables).tolist() == [expected(row[unit].astype(int)) for row in weights]
    full_set = ConfusionCounts.of(scores[positive][None], scores[~positive], threshold)
    assert np.ravel(full_set).tolist() == expected(None)
