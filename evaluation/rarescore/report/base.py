"""What a task adds to the report. Its `report` module names a subclass as `REPORTER`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, cast

from rarescore.errors import UsageError
from rarescore.ranking.result import Ranking
from rarescore.remarks import Remarks
from rarescore.report.parts import Section
from rarescore.tasks.base import P, R, S, T
from rarescore.tasks.challenge import AnyChallenge, Challenge


class Reporter(Generic[S, T, P, R]):
    """As it stands, this gives the sections that every task has. Override what is to be added."""

    def __init__(self, challenge: Challenge[S, T, P, R], ranking: Ranking) -> None:
        self.settings, self.truth, self.ranking = challenge.settings, challenge.truth, ranking
        self.teams = ranking.names
        self.submissions: list[P] = [entry.submission for entry in ranking.entries]
        self.results = [cast(R, entry.result) for entry in ranking.entries]

    def sections(self) -> list[Section]:
        """The task's own sections."""
        return []

    def methods(self) -> str:
        """How the metrics and their intervals were computed, in sentences for a paper."""
        return ""

    def timeline(self, path: Path, videos: Sequence[str] | None, remarks: Remarks) -> bytes:
        """The content of `score --timeline`, in the format that the path's extension names."""
        raise UsageError("--timeline draws events. For this task, use --report DIR.")


AnyReporter = Reporter[Any, Any, Any, Any]


def reporter_of(challenge: AnyChallenge, ranking: Ranking) -> AnyReporter:
    """The reporter of the challenge's task."""
    return cast(AnyReporter, challenge.task.part("report").REPORTER(challenge, ranking))
