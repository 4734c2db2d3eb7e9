"""A fitted recalibration: its stored form, and applying it."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import logit

from rarescore.arrays import Floats
from rarescore.calibration.measures import are_probabilities
from rarescore.errors import SubmissionError
from rarescore.files.stored import Stored
from rarescore.remarks import Remarks

Method = Literal["platt", "temperature", "prior-shift"]
Scale = Literal["probability", "logit"]


def saturated_logits(probabilities: Floats) -> tuple[float, float]:
    """Logits for exact 0 and 1: one unit beyond the lowest and the highest of the others."""
    inner = logit(probabilities[(probabilities > 0) & (probabilities < 1)])
    return (float(inner.min()) - 1, float(inner.max()) + 1) if len(inner) else (-1.0, 1.0)


def as_logits(probabilities: Floats, zero: float, one: float) -> Floats:
    """Logits, with the given ones for exact 0 and 1."""
    return np.where(
        probabilities == 0, zero, np.where(probabilities == 1, one, logit(probabilities))
    )


class Calibration(Stored):
    """The calibrated logit is `slope * logit + intercept`. The guide lists the keys."""

    kind: Literal["calibration"]
    method: Method
    input_scale: Scale
    slope: float = Field(gt=0)
    intercept: float
    zero_logit: float | None
    one_logit: float | None
    ratio: float
    recall: float
    threshold: float
    threshold_logit: float
    threshold_score: float

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read a calibration file."""
        return cls.read(path, "rarescore calibrate")

    def apply(self, scores: Floats, name: str, remarks: Remarks) -> Floats:
        """The calibrated logits, in the same order as the scores."""
        if self.input_scale == "logit":
            if are_probabilities(scores) and len(scores) >= 20:
                remarks.note(
                    f"{name}: the fit was made on logits, but these all lie within 0 to 1. Check "
                    "that they are on the same scale."
                )
            return self.slope * scores + self.intercept
        if not are_probabilities(scores):
            raise SubmissionError(
                f"{name}: the fit was made on probabilities, but these scores run from "
                f"{scores.min():g} to {scores.max():g}. Give them on the same scale, or fit again."
            )
        low, high = saturated_logits(scores)
        inner = ((scores > 0) & (scores < 1)).any()
        zero, one = self.zero_logit, self.one_logit
        if zero is None or (inner and zero >= low + 1):
            zero = low
        if one is None or (inner and one <= high - 1):
            one = high
        for value, end in ((0, zero), (1, one)):
            if count := np.count_nonzero(scores == value):
                remarks.note(
                    f"{name}: {count:,} of the scores are exactly {value}, which has no logit. "
                    f"They count as {end:.3g}, beyond every other score, and stay tied."
                )
        return self.slope * as_logits(scores, zero, one) + self.intercept
