"""The detection task as `rarescore.tasks` sees it: files in, results out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarescore.cases.model import Submission
from rarescore.display import counted, printable
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.cases import CaseList
from rarescore.remarks import Remarks
from rarescore.resamples import PairedDraws
from rarescore.tasks.base import Task
from rarescore.tasks.detection.inputs import reading
from rarescore.tasks.detection.inputs.agreement import agreed_truth
from rarescore.tasks.detection.inputs.labels import build_truth
from rarescore.tasks.detection.inputs.stacks import is_stack_labels
from rarescore.tasks.detection.metrics.kinds import Question
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.detection.scoring import score_checked
from rarescore.tasks.detection.settings import DetectionSettings


class DetectionTask(Task[DetectionSettings, Truth, Submission, DetectionResult]):
    """One score per image or other case."""

    settings_type = DetectionSettings

    def claims(self, files: FileSet) -> bool:
        """Whether the files hold stack labels. Tables that no other task claims come here too."""
        return any(is_stack_labels(source.json) for source in files.data())

    def usual_phase(self, truth: Truth, settings: DetectionSettings) -> str:
        """Stacks, or sockets of a challenge's own, mean algorithm jobs; any other table, a file."""
        fields = DetectionSettings.model_fields
        own = any(
            getattr(settings, k) != fields[k].default for k in ("input_socket", "output_socket")
        )
        return "algorithm" if truth.cases.stacks or own else "file"

    def describe(self, truth: Truth) -> str:
        """The labels in a few words, for the organiser."""
        question, marks = next(iter(truth.marks.items()), (Question(), truth.positive))
        left_out, negatives, positives = np.bincount(marks + 1, minlength=3).tolist()
        text = f"{counted(positives, 'positive')} and {counted(negatives, 'negative')}"
        text += f" for {printable(question.target)}" if question.target else ""
        text += f" ({left_out:,} more left out)" if left_out else ""
        stacks = truth.cases.stacks
        return f"{text} in {counted(len(stacks), 'stack')}" if stacks else text

    def upload_bytes(self, truth: Truth, settings: DetectionSettings) -> int:
        """Room for a long path and many spare columns in each row."""
        return (2 << 20) + (4096 + 32 * len(settings.outputs)) * truth.cases.count

    def read_truth(self, files: FileSet, settings: DetectionSettings, remarks: Remarks) -> Truth:
        """Stack labels or tables."""
        return build_truth(reading.read_sheet(files, settings, remarks), settings)

    def read_submission(
        self, files: FileSet, truth: Truth, settings: DetectionSettings, remarks: Remarks
    ) -> Submission:
        """Jobs or tables, in the order of the labels."""
        return reading.read_submission(files, truth.cases, truth, settings, remarks)

    def read_both(
        self, files: FileSet, settings: DetectionSettings, remarks: Remarks
    ) -> tuple[Truth, Submission]:
        """Tables that hold labels and scores side by side."""
        sheet, submission = reading.read_both(files, settings, remarks)
        return build_truth(sheet, settings), submission

    def agreed_truth(self, truths: Mapping[str, Truth]) -> Truth:
        """The labels of the tables, which must give each case one class and one patient."""
        return agreed_truth(truths)

    def check(
        self,
        files: FileSet,
        listed: CaseList | FileSet | None,
        settings: DetectionSettings,
        remarks: Remarks,
    ) -> str:
        """Read a submission without labels, and say what it holds."""
        return reading.check(files, listed, settings, remarks)

    def score(
        self, truth: Truth, submission: Submission, settings: DetectionSettings, remarks: Remarks
    ) -> DetectionResult:
        """The result that the leaderboard gets."""
        return score_checked(truth, submission.outputs, settings, remarks.warnings)

    def explain(
        self,
        result: DetectionResult,
        truth: Truth,
        submission: Submission,
        by: str | None,
        remarks: Remarks,
    ) -> DetectionResult:
        """Add what is safe only locally: a participant's own columns could probe hidden labels."""
        from rarescore.tasks.detection import groups

        columns = [*truth.columns, *submission.columns]
        pooling = groups.about_folds(truth, submission.scores, columns, result.settings)
        result = replace(result, warnings=(*result.warnings, *pooling))
        if by is None:
            return result
        return groups.with_groups(result, truth, submission.outputs, columns, by)

    def paired_draws(
        self,
        truth: Truth,
        submissions: Sequence[Submission],
        results: Sequence[DetectionResult],
        settings: DetectionSettings,
    ) -> PairedDraws:
        """Draws of both classes."""
        from rarescore.tasks.detection import paired

        return paired.paired_draws(truth, [each.outputs for each in submissions], settings, results)


TASK = DetectionTask()
