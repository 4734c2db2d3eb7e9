"""A fitted recalibration: its stored form, and applying it."""

from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.special import logit

from rarescore.arrays import Floats
from rarescore.calibration.measures import are_probabilities
from rarescore.files.stored import Stored
from rarescore.messages import Messages, SubmissionError

Method = Literal["platt", "temperature", "prior-shift"]
Scale = Literal["probability", "logit"]


class EndLogits(NamedTuple):
    """The logits that stand for a probability of exactly 0 or 1, which has none of its own."""

    zero: float
    one: float


def end_logits(probabilities: Floats) -> EndLogits:
    """One unit below the lowest logit of the other probabilities, and one above the highest."""
    inner = logit(probabilities[(probabilities > 0) & (probabilities < 1)])
    if not len(inner):
        return EndLogits(zero=-1.0, one=1.0)
    return EndLogits(zero=float(inner.min()) - 1, one=float(inner.max()) + 1)


def as_logits(probabilities: Floats, ends: EndLogits) -> Floats:
    """The logit of each probability, log(p / (1 - p)), with `ends` for exactly 0 and 1."""
    return np.where(
        probabilities == 0, ends.zero, np.where(probabilities == 1, ends.one, logit(probabilities))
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

    def apply(self, scores: Floats, name: str, messages: Messages) -> Floats:
        """The calibrated logit of each score. `name` is that of the scores' file, for messages."""
        if self.input_scale == "logit":
            if are_probabilities(scores) and len(scores) >= 20:
                messages.note_on(
                    name,
                    "the fit was made on logits, but these all lie within 0 to 1. Check "
                    "that they are on the same scale.",
                )
            return self.slope * scores + self.intercept
        if not are_probabilities(scores):
            raise SubmissionError(
                f"{name}: the fit was made on probabilities, but these scores run from "
                f"{scores.min():g} to {scores.max():g}. Give them on the same scale, or fit again."
            )
        ends = self._ends_beyond(scores)
        for value, end in ((0, ends.zero), (1, ends.one)):
            if count := np.count_nonzero(scores == value):
                messages.note_on(
                    name,
                    f"{count:,} of the scores are exactly {value}, which has no logit. "
                    f"They count as {end:.3g}, beyond every other score, and stay tied.",
                )
        return self.slope * as_logits(scores, ends) + self.intercept

    def _ends_beyond(self, probabilities: Floats) -> EndLogits:
        """The fit's logits for 0 and 1, each moved further out if a new probability reaches it."""
        needed = end_logits(probabilities)
        has_inner = ((probabilities > 0) & (probabilities < 1)).any()
        zero, one = self.zero_logit, self.one_logit
        if zero is None or (has_inner and zero >= needed.zero + 1):
            zero = needed.zero
        if one is None or (has_inner and one <= needed.one - 1):
            one = needed.one
        return EndLogits(zero=zero, one=one)
