"""The detection task as shared code sees it: files in, results out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from rarescore.cases.model import EACH_CASE_ONCE, Study, Submission
from rarescore.challenge.task import PathLike, Task
from rarescore.files.sources import FileSet
from rarescore.remarks import Remarks
from rarescore.scoring.paired import PairedDraws
from rarescore.scoring.results import Result
from rarescore.tasks.detection.inputs import reading
from rarescore.tasks.detection.inputs.agreement import agreed_truth
from rarescore.tasks.detection.inputs.labels import build_truth
from rarescore.tasks.detection.inputs.stacks import is_stack_labels
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings


@dataclass(frozen=True)
class DetectionTask(Task[DetectionSettings, Truth, Submission, DetectionResult]):
    """One score per image or other case."""

    settings_type = DetectionSettings
    study: Study = EACH_CASE_ONCE
    """Which rows a submission may hold. Only `read_study` changes it."""

    @classmethod
    def claims(cls, files: FileSet) -> bool:
        """Whether the files hold stack labels. Tables that no other task claims come here too."""
        return any(is_stack_labels(source.json) for source in files.data())

    @classmethod
    def open(cls, files: FileSet, settings: DetectionSettings, remarks: Remarks) -> Self:
        """Tables, or stack labels. Those that state no estimate are RARE25's, and get its draws."""
        truth = build_truth(reading.read_sheet(files, settings, remarks), settings)
        if truth.is_stacked and not (settings.definitions or "estimate" in settings.given):
            settings = settings.model_copy(update={"estimate": "draws"})
        return cls(settings, truth)

    @classmethod
    def open_study(
        cls, files: FileSet, settings: DetectionSettings, study: Study, remarks: Remarks
    ) -> tuple[Self, Submission]:
        """Tables that hold labels and scores side by side, with the rows that the study allows."""
        sheet, submission = reading.read_both(files, settings, remarks, study)
        return cls(settings, build_truth(sheet, settings)), submission

    @classmethod
    def agreed(cls, challenges: Mapping[str, Self]) -> Self:
        """The tables must give each case one class and one patient."""
        truth = agreed_truth({name: each.truth for name, each in challenges.items()})
        return next(each for each in challenges.values() if each.truth is truth)

    check = staticmethod(reading.check)

    @property
    def phase(self) -> str:
        """Stacks, or sockets of a challenge's own, mean algorithm jobs; any other table, a file."""
        settings, fields = self.settings, DetectionSettings.model_fields
        own = (getattr(settings, k) != fields[k].default for k in ("input_socket", "output_socket"))
        return settings.submission or (
            "algorithm" if self.truth.cases.stacks or any(own) else "file"
        )

    def describe(self) -> str:
        """The labels in a few words, for the organiser."""
        return self.truth.describe()

    def upload_bytes(self) -> int:
        """Room for a long path and many spare columns in each row."""
        return (2 << 20) + (4096 + 32 * len(self.settings.outputs)) * self.truth.cases.count

    def read_submission(self, files: FileSet, remarks: Remarks) -> Submission:
        """Jobs or tables, in the order of the labels."""
        return reading.read_submission(
            files, self.truth.cases, self.truth, self.settings, remarks, self.study
        )

    def read_study(
        self, path: PathLike | FileSet, study: Study, remarks: Remarks
    ) -> tuple[Self, Submission]:
        """A submission, and the challenge with a row of labels for each of its rows."""
        submission = replace(self, study=study).read(path, remarks)
        if submission.label_rows is None:
            return self, submission
        from rarescore.tasks.detection.inputs.studies import labels_at

        truth = labels_at(self.truth, submission.label_rows, self.settings)
        return replace(self, truth=truth), submission

    def score(self, submission: Submission, remarks: Remarks) -> DetectionResult:
        """The result that the leaderboard gets."""
        return score_checked(self.truth, submission.outputs, self.settings, remarks.warnings)

    def score_locally(
        self, submission: Submission, remarks: Remarks, by: Sequence[str] | None = None
    ) -> Result:
        """Add what is safe only locally: a participant's own columns could probe hidden labels."""
        from rarescore.tasks.detection.groups import score_with_groups

        return score_with_groups(self.truth, submission, self.settings, remarks.warnings, by or ())

    def paired_draws(
        self, submissions: Sequence[Submission], results: Sequence[DetectionResult]
    ) -> PairedDraws:
        """Draws of both classes."""
        from rarescore.tasks.detection.paired import paired_draws

        return paired_draws(self.truth, [s.outputs for s in submissions], self.settings, results)


TASK = DetectionTask
