from dataclasses import dataclass

import numpy as np

from rarescore.errors import InputError
from rarescore.resamples import PairedDraws, Tested
from rarescore.results import Estimate, Result, rounded, sign
from rarescore.settings import Settings
from rarescore.tasks.base import Task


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

    def claims(self, files):
        return any("millimetres" in (source.json or ()) for source in files.data())

    def describe(self, truth):
        return f"{len(truth)} lesions"

    def upload_bytes(self, truth, settings):
        return 1 << 20

    def read_truth(self, files, settings, remarks):
        return files.data()[0].json["millimetres"]

    def read_submission(self, files, truth, settings, remarks):
        sizes = self.read_truth(files, settings, remarks)
        if sizes.keys() != set(truth):
            raise InputError(f"{files.name}: give each lesion one size.")
        return np.array([sizes[name] for name in truth])

    def check(self, files, listed, settings, remarks):
        return self.describe(self.read_submission(files, listed.ids, settings, remarks))

    def score(self, truth, submission, settings, remarks):
        errors = np.abs(submission - list(truth.values()))
        stream, value = np.random.RandomState(settings.seed), float(errors.mean())
        drawn = stream.choice(errors, (settings.iterations, len(errors))).mean(axis=1)
        spread = np.percentile(drawn, [50, 2.5, 97.5]).tolist()
        estimate = Estimate(value, *spread, value, "Mean absolute error", higher_is_better=False)
        return SizingResult(settings, {"MAE": estimate}, {"MAE": drawn}, sign({"task": "sizing"}))

    def paired_draws(self, truth, submissions, results, settings):
        values = np.array([[each.score, *each.draws["MAE"]] for each in results])
        tested = Tested(values, "MAE", len(truth), "lesion", higher_is_better=False)
        return PairedDraws({"MAE": tested}, "lesion", "The same samples were tested.")


TASK = SizingTask()
