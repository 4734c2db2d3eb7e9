"""RARE25's two ways to draw a cohort in which the disease is rare. The estimate is the median.

Each target is drawn on its own, from the same seed.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarescore.arrays import Ints, Weights
from rarescore.errors import LabelsError
from rarescore.metrics.kernel import Thresholds
from rarescore.metrics.samples import Samples, ScoredCases
from rarescore.scoring import draws
from rarescore.scoring.bootstrap import (
    BlockValues,
    Bootstrap,
    Measurement,
    Series,
    StratifiedBootstrap,
    as_series,
    map_blocks,
    refuse_too_many,
)
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.rare25.settings import Rare25Settings
from rarescore.tasks.detection.selection import TargetCases, units_of

_POSITIVES_FOR_THREADS = 10_000


@dataclass(frozen=True)
class _MedianOfDraws(Bootstrap):
    settings: Rare25Settings

    def estimate(self, series: Series) -> float:
        """The median over the samples."""
        return series.median

    def measure(self, measurements: Sequence[Measurement]) -> list[dict[str, Series]]:
        """For each measurement, each of its metrics under its name."""
        measured = []
        for measurement in measurements:
            assert isinstance(measurement.cases, TargetCases)
            measured.append(self._measure(measurement, measurement.cases))
        return measured

    def units_per_class(self, cases: ScoredCases) -> dict[str, int]:
        """How many patients have a case of each class, or else how many cases it has."""
        assert isinstance(cases, TargetCases)
        if cases.labels.truth.patients is None:
            return super().units_per_class(cases)
        own_rows = replace(cases, rows=cases.labels.truth.rows)
        return units_of(cases.labels.truth).per_class(own_rows)

    @abstractmethod
    def _measure(self, measurement: Measurement, cases: TargetCases) -> dict[str, Series]: ...


class ImageDraws(_MedianOfDraws):
    """The official draws: every negative once, and `ratio` times fewer positives, with replacement.

    The positives are numbered in the order of their ids, so the order of the rows does not matter.
    """

    def _measure(self, measurement: Measurement, cases: TargetCases) -> dict[str, Series]:
        settings, positives = self.settings, cases.labels.truth.positives_in_draw_order
        thresholds = Thresholds(cases.scores[positives], cases.scores.compress(~cases.positive))
        size = settings.positives_per_draw(thresholds.negatives)
        refuse_too_many(settings.iterations, size)

        def on_block(drawn: Ints) -> BlockValues:
            samples = Samples(
                weigh=lambda: _case_weights(positives[drawn], cases),
                count=lambda: thresholds.count_draws(drawn),
            )
            return measurement.on(samples)

        block_rows = draws.count_rows(size)
        if not all(metric.kind.takes_counts for metric in measurement.metrics):
            block_rows = draws.weight_rows(len(cases.scores))
        blocks = draws.uniform_draws(
            len(positives), size, settings.iterations, settings.seed, block_rows
        )
        full_set = Samples.full_set(cases, thresholds)
        on_blocks = map_blocks(on_block, blocks, threaded=size >= _POSITIVES_FOR_THREADS)
        return as_series(measurement.on(full_set), on_blocks)


def _case_weights(drawn_positives: Ints, cases: TargetCases) -> Weights:
    """1 for each negative, and for each positive how often a row of `drawn_positives` holds it."""
    weights = np.tile((~cases.positive).astype(np.uint32), (len(drawn_positives), 1))
    np.add.at(weights, (np.arange(len(weights))[:, None], drawn_positives), 1)
    return weights


class PatientDraws(_MedianOfDraws):
    """A set number of positive and of negative patients, with replacement and all their images."""

    def _measure(self, measurement: Measurement, cases: TargetCases) -> dict[str, Series]:
        settings, labels = self.settings, cases.labels.truth
        require_patients(labels)
        # The strata are this target's own, so its units are spread over the whole labels' rows.
        units, of_row = units_of(labels), np.zeros(cases.rows.max() + 1, dtype=np.int64)
        of_row[cases.rows] = units.of_row
        bootstrap = StratifiedBootstrap(
            replace(units, of_row=of_row),
            settings.iterations,
            settings.seed,
            drawn=(settings.positive_patients, settings.negative_patients),
        )
        return bootstrap.measure([measurement])[0]


def require_patients(truth: Truth) -> None:
    """Refuse labels that patients cannot be drawn from."""
    patient = truth.patient_numbers
    if patient is None:
        raise LabelsError(
            "Resampling by patient needs a patient for every image, and the labels do not give "
            "one. Add a patient_id, name its column with --patient-column, or use "
            "--resample image.",
            public="The settings resample by patient, but the labels lack patients.",
        )
    if np.bincount(patient, weights=truth.positive).all():
        raise LabelsError(
            "Every patient has a positive image, so there is no negative patient to draw. "
            "Use --resample image.",
            public="The labels do not suit resampling by patient.",
        )
