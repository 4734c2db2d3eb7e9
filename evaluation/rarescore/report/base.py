"""What a task adds to the report. Its `report` module names a subclass as `REPORTER`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, cast

from rarescore.challenge.challenge import AnyChallenge, Challenge
from rarescore.challenge.task import P, S, T
from rarescore.display import listed
from rarescore.messages import Messages, UsageError
from rarescore.ranking.result import Ranking
from rarescore.report.drawing import FULL_WIDTH
from rarescore.report.parts import Item, Section
from rarescore.scoring.estimate import WORDING, Estimate
from rarescore.scoring.result import R, rounded


@dataclass(frozen=True)
class Options:
    """What the user asked of the report."""

    millimetres: float = FULL_WIDTH
    """The width of the figures' files."""
    images: Path | None = None
    messages: Messages = field(default_factory=Messages)


class Reporter(Generic[S, T, P, R]):
    """As it stands, this gives the sections that every task has. Override what is to be added."""

    chance_name = "chance"
    """What earns an estimate's `chance`."""
    shows_images = False

    def __init__(
        self, challenge: Challenge[S, T, P, Any], ranking: Ranking, options: Options
    ) -> None:
        if options.images and not self.shows_images:
            raise UsageError("This task's report shows no images. Leave out --images.")
        self.challenge, self.settings, self.truth = challenge, challenge.settings, challenge.truth
        self.ranking, self.teams, self.options = ranking, ranking.names, options
        self.submissions: list[P] = [entry.submission for entry in ranking.entries]
        self.matched = [entry.matched for entry in ranking.entries]
        self.results = [cast(R, entry.result) for entry in ranking.entries]

    def opening(self) -> list[Item]:
        """What follows the Score at the top of a single submission's page."""
        return []

    def about_the_score(self) -> list[Item]:
        """What follows the leaderboard, or a single submission's table of metrics."""
        return []

    def cautions(self) -> list[str]:
        """What the reader should know besides the results' own warnings."""
        return []

    def about_score_cohort(self, of_that_cohort: Sequence[str], of_all: str) -> list[str]:
        """A caution on which parts of the page count the Score's cohort alone, if it has one."""
        cohort = getattr(self.settings, "score_cohort", None)
        if cohort is None:
            return []
        parts = listed(["the ranks", "the paired tests", *of_that_cohort])
        return [f"The Score, {parts} count the cohort {cohort} alone. {of_all} count every cohort."]

    def sections(self) -> list[Section]:
        """The task's own sections."""
        return []

    def methods(self) -> str:
        """How the metrics and their intervals were computed, in sentences for a paper."""
        return ""

    def timeline(self, path: Path, videos: Sequence[str] | None) -> bytes:
        """The content of `score --timeline`, in the format that the path's extension names."""
        raise UsageError("--timeline draws events. For this task, use --report DIR.")

    @property
    def shows_full_set(self) -> bool:
        """Whether the value on the full set is a further figure, beside the leaderboard's."""
        return self.results[0].method != "full-set"

    @property
    def estimator(self) -> str:
        """What the leaderboard's figures are, in words."""
        return WORDING[self.results[0].method].phrase

    def estimates(self, metric: str) -> list[Estimate]:
        """Each submission's estimate, rounded as it is published."""
        exact = [result.estimates[metric] for result in self.results]
        return [replace(each, **rounded(vars(each), self.settings.decimals)) for each in exact]


AnyReporter = Reporter[Any, Any, Any, Any]


def reporter_of(challenge: AnyChallenge, ranking: Ranking, options: Options) -> AnyReporter:
    """The reporter of the challenge's task."""
    return cast(AnyReporter, challenge.task.module("report").REPORTER(challenge, ranking, options))
