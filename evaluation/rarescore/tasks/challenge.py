"""A task with its settings and labels: all that is needed to read and score a submission."""

import os
from dataclasses import dataclass, replace
from typing import Any, Generic

from rarescore.errors import SubmissionError, blame
from rarescore.files.sources import open_files
from rarescore.remarks import Remarks
from rarescore.tasks.base import P, R, S, T, Task

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Challenge(Generic[S, T, P, R]):
    """A task with its settings and labels."""

    task: Task[S, T, P, R]
    settings: S
    truth: T

    @property
    def phase(self) -> str:
        """How submissions arrive on the platform."""
        return self.settings.submission or self.task.usual_phase(self.truth, self.settings)

    def read(self, path: PathLike, remarks: Remarks, *, on_platform: bool = False) -> P:
        """A submission. Locally any form will do; the platform takes its phase's alone."""
        phase = self.phase if on_platform else None
        settings = self.settings.model_copy(update={"submission": phase})
        with blame(SubmissionError):
            upload = self.task.upload_bytes(self.truth, settings) if on_platform else None
            files = open_files(path, upload)
            if on_platform:
                files = replace(files, name="The submission")
            return self.task.read_submission(files, self.truth, settings, remarks)

    def score(self, submission: P, remarks: Remarks) -> R:
        """The result that the leaderboard gets."""
        return self.task.score(self.truth, submission, self.settings, remarks)

    def score_locally(self, submission: P, remarks: Remarks, by: str | None = None) -> R:
        """That result, with what would be unsafe in public."""
        result = self.score(submission, remarks)
        return self.task.explain(result, self.truth, submission, by, remarks)


AnyChallenge = Challenge[Any, Any, Any, Any]
