from dataclasses import dataclass

import numpy as np

from rarescore.challenge.task import Task
from rarescore.messages import InputError
from rarescore.ranking.significance import PairedMetrics, PairedSamples
from rarescore.scoring.estimate import Estimate
from rarescore.scoring.plan import sign
from rarescore.scoring.result import Result, rounded
from rarescore.settings import Settings


class SizingSettings(Settings):
    task: str = "sizing"


@dataclass
class SizingResult(Result):
    settings: SizingSettings
    estimates: dict
    draws: dict
    signature: str
    warnings: tuple = ()

    def to_metrics(self):
        figures = rounded({"Score": self.score, "MAE": self.score}, self.settings.decimals)
        return {**figures, "signature": self.signature, "warnings": []}

    to_dict = to_metrics


class SizingTask(Task):
    settings_type = SizingSettings

    @classmethod
    def claims(cls, files):
        return any("millimetres" in (source.json or ()) for source in files.data())

    @classmethod
    def open(cls, files, settings, messages):
        return cls(settings, files.data()[0].json["millimetres"])

    @classmethod
    def check(cls, files, listed, settings, messages):
        challenge = cls(settings, dict.fromkeys(listed.ids))
        challenge.read_submission(files, messages)
        return challenge.truth.describe()

    def describe(self):
        return f"{len(self.truth)} lesions"

    def upload_bytes(self):
        return 1 << 20

    def read_submission(self, files, messages):
        sizes = files.data()[0].json["millimetres"]
        if sizes.keys() != self.truth.keys():
            raise InputError(f"{files.name}: give each lesion one size.")
        return np.array([sizes[name] for name in self.truth])

    def score(self, submission, messages):
        errors, settings = np.abs(submission - list(self.truth.values())), self.settings
        stream, value = np.random.RandomState(settings.seed), float(errors.mean())
        drawn = stream.choice(errors, (settings.iterations, len(errors))).mean(axis=1)
        spread = np.percentile(drawn, [50, 2.5, 97.5]).tolist()
        estimate = Estimate(value, *spread, value, "Mean absolute error", higher_is_better=False)
        return SizingResult(settings, {"MAE": estimate}, {"MAE": drawn}, sign({"task": "sizing"}))

    def paired_draws(self, submissions, results):
        values = np.array([[each.score, *each.draws["MAE"]] for each in results])
        tested = PairedSamples(values, "MAE", len(self.truth), "lesion", higher_is_better=False)
        return PairedMetrics({"MAE": tested}, "lesion", "The same samples were tested.")


TASK = SizingTask
