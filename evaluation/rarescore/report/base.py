"""The reporter that serves any task, with its sections on cohorts and groups.

A task that adds to the report has a `report` module, which names a subclass as `REPORTER`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, cast

from rarescore.challenge.challenge import AnyChallenge, Challenge
from rarescore.challenge.task import M, S, T
from rarescore.display import listed
from rarescore.messages import Messages, UsageError
from rarescore.ranking.result import Ranking
from rarescore.report.charts import heatmap
from rarescore.report.drawing import FULL_WIDTH
from rarescore.report.parts import Cell, Figure, Item, ReportTable, Section, TableRow
from rarescore.scoring.bootstrap import UNSEEN_METHOD
from rarescore.scoring.estimate import WORDING, Estimate
from rarescore.scoring.methods import rules
from rarescore.scoring.result import R, Result, by_name, estimates_in_words, rounded

_MOST_DRAWN, _MOST_REASONS = 80, 10


@dataclass(frozen=True)
class Options:
    """What the user asked of the report."""

    millimetres: float = FULL_WIDTH
    """The width of the figures' files."""
    images: Path | None = None
    messages: Messages = field(default_factory=Messages)


class Reporter(Generic[S, T, M, R]):
    """As it stands, this gives the sections that every task has. Override what is to be added."""

    chance_name = "chance"
    """What earns an estimate's `chance`."""
    shows_images = False

    def __init__(
        self, challenge: Challenge[S, T, Any, M], ranking: Ranking, options: Options
    ) -> None:
        if options.images and not self.shows_images:
            raise UsageError("This task's report shows no images. Leave out --images.")
        self.challenge, self.settings, self.truth = challenge, challenge.settings, challenge.truth
        self.ranking, self.teams, self.options = ranking, ranking.names, options
        self.matched: list[M] = [entry.matched for entry in ranking.entries]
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
        cohort = self.settings.score_cohort
        if cohort is None:
            return []
        parts = listed(["the ranks", "the paired tests", *of_that_cohort])
        return [f"The Score, {parts} count the cohort {cohort} alone. {of_all} count every cohort."]

    def sections(self) -> list[Section]:
        """What follows the leaderboard and the paired tests."""
        return [*self.cohort_sections(), *self.group_sections()]

    def cohort_sections(self) -> list[Section]:
        """The section on each submission's figures per cohort, if there are cohorts."""
        return self._subset_sections("cohort", [own.cohorts for own in self.results], "cohorts")

    def group_sections(self) -> list[Section]:
        """The section on each submission's figures per group of `--by`, if there are groups."""
        groups = [by_name(own.groups) for own in self.results]
        return self._subset_sections(self.results[0].grouped_by or "group", groups, "groups")

    def methods(self) -> str:
        """How the metrics and their intervals were computed, in sentences for a paper."""
        return " ".join(rules(self.settings))

    def about_intervals(self, drawn: str) -> str:
        """How percentile intervals came from samples of what was `drawn`, such as 'the videos'."""
        return (
            "Intervals are the 2.5th and 97.5th percentiles of "
            f"{self.results[0].resampling.samples_in_words} (seed {self.settings.seed}) of "
            f"{drawn}. {UNSEEN_METHOD}"
        )

    def timeline(self, path: Path, videos: Sequence[str] | None) -> bytes | None:
        """The content of `score --timeline`, in the format that the path's extension names.

        It is `None` for a picture that this process has no room to draw.
        """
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

    def estimate_cells(self, estimate: Estimate | None) -> list[Cell]:
        """The value and its bounds, rounded as they are published."""
        figures = [estimate.value, estimate.lower, estimate.upper] if estimate else [None] * 3
        return list(rounded(figures, self.settings.decimals))

    def by_part(
        self,
        noun: str,
        parts: Sequence[Mapping[str, Mapping[str, Estimate]]],
        file_name: str,
        how: str,
    ) -> list[Item]:
        """Each submission's metrics in each cohort, group or target. `how` names the estimator."""
        metrics = list(dict.fromkeys(metric for own in parts[0].values() for metric in own))
        rows: list[TableRow] = [
            [team, name, metric, *self.estimate_cells(estimates.get(metric))]
            for team, own in zip(self.teams, parts, strict=True)
            for metric in metrics
            for name, estimates in own.items()
        ]
        if not rows:
            return []
        caption = f"{metrics[0]} per {noun}, as {how}."
        first = [row for row in rows if row[2] == metrics[0]]
        header = ["submission", noun, "metric", "value", "95% lower", "95% upper"]
        return [
            *heatmap_of(file_name, caption, metrics[0], first, 3),
            ReportTable(file_name, f"Each metric is {how}.", header, rows, 24, grouped=1),
        ]

    def _subset_sections(
        self, noun: str, subsets: Sequence[Mapping[str, Result]], file_name: str
    ) -> list[Section]:
        """`subsets` has each submission's cohorts or groups under their names."""
        estimates = [{name: result.estimates for name, result in own.items()} for own in subsets]
        items = reasons_of({name: result.reason for name, result in subsets[0].items()})
        items += self.by_part(noun, estimates, file_name, estimates_in_words(subsets[0]))
        return [Section(f"Results per {noun}", items)] if items else []


AnyReporter = Reporter[Any, Any, Any, Any]


def reporter_of(challenge: AnyChallenge, ranking: Ranking, options: Options) -> AnyReporter:
    """The reporter of the challenge's task, or the plain one if it has no `report` module."""
    module = challenge.task.module("report")
    kind: type[AnyReporter] = module.REPORTER if module else Reporter
    return kind(challenge, ranking, options)


def reasons_of(reason_of_part: Mapping[str, str | None]) -> list[Item]:
    """A sentence for each of the first parts that lack a value."""
    reasons: list[Item] = [f"{name}: {why}" for name, why in reason_of_part.items() if why]
    if more := len(reasons[_MOST_REASONS:]):
        reasons[_MOST_REASONS:] = [
            f"{more:,} more groups lack a value. --json with --by gives each reason."
        ]
    return reasons


def heatmap_of(
    name: str, caption: str, title: str, rows: Sequence[TableRow], place: int
) -> list[Figure]:
    """One column of rows that start with a submission and a part, where that is worth drawing."""
    teams, parts = (list(dict.fromkeys(str(row[n]) for row in rows)) for n in (0, 1))
    found = {(row[0], row[1]): float(value) for row in rows if (value := row[place]) is not None}
    if not found or len(parts) > _MOST_DRAWN or (len(teams) == 1 and len(parts) <= 6):
        return []
    values = [[found.get((team, part)) for part in parts] for team in teams]
    blank = " A blank cell has no value." if len(found) < len(rows) else ""
    return [Figure(name, caption + blank, partial(heatmap, parts, teams, values, title))]
