"""From a challenge and its submissions to a ranking."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rarescore.arrays import Ints
from rarescore.challenge.challenge import AnyChallenge
from rarescore.display import first_few, quoted, track
from rarescore.inputs.patients import require_patients_settled
from rarescore.messages import LabelsError, Messages, SubmissionError
from rarescore.plugin import PluginError
from rarescore.ranking.non_inferiority import (
    Margin,
    MarginVerdicts,
    NonInferiority,
    compare_with_reference,
)
from rarescore.ranking.pairing import paired_metrics
from rarescore.ranking.pairs import ReaderCaution, compare_pairs
from rarescore.ranking.result import Ranking, Rejection, ScoredSubmission
from rarescore.ranking.significance import PairedMetrics
from rarescore.ranking.stability import Stability, ranks, stability
from rarescore.ranking.verdicts import Verdicts
from rarescore.ranking.winner import settle_first
from rarescore.scoring.plan import SCORE_KEY
from rarescore.scoring.result import Result, rounded

Reader = Callable[[Messages], Any]
"""Gives one submission's checked predictions."""


def rank_submissions(
    challenge: AnyChallenge,
    readers: Mapping[str, Reader],
    messages: Messages,
    by: Sequence[str] = (),
    margin: Margin | None = None,
) -> Ranking:
    """Read, score and rank. A submission that cannot be read is listed, and the rest go on."""
    require_patients_settled(challenge.truth, challenge.settings)
    entries, rejected = [], []
    names_by_note: dict[str, list[str]] = defaultdict(list)
    for name, read in track(readers.items(), "Scoring", len(readers)):
        own, matched = Messages(), None
        try:
            matched = challenge.match(read(own))
            result = challenge.score(matched, own, by)
        except (SubmissionError, LabelsError) as error:  # the second: its jobs do not fit
            if matched is not None and not isinstance(error, PluginError):
                raise  # no submission could be scored on these labels
            if margin and name == margin.reference:
                message = f"The reference {quoted(name)} cannot be scored. {error}"
                raise type(error)(message) from None
            rejected.append(Rejection(name=name, reason=str(error)))
        else:
            entries.append(ScoredSubmission(name, result, matched))
            own.add(*result.messages)
        for note in (message for message in own.said if message.level == "note"):
            # Without the submission's own path, equal notes are said once.
            names_by_note[note.text].append(name)
    for text, names in names_by_note.items():
        messages.note_on(first_few(names, 3), text)
    return replace(rank_entries(challenge, entries, rejected, margin), notes=messages.notes)


def rank_entries(
    challenge: AnyChallenge,
    entries: Sequence[ScoredSubmission],
    rejected: Sequence[Rejection] = (),
    margin: Margin | None = None,
) -> Ranking:
    """Rank scored submissions, and test their differences."""
    if not entries:
        return Ranking(rejected=tuple(rejected))
    ranking = _ranked(challenge, entries)
    verdicts = _before_tests(ranking)
    non_inferiority: tuple[NonInferiority, ...] = ()
    if len(entries) > 1:
        matched = [entry.matched for entry in ranking.entries]
        draws = paired_metrics(challenge, matched, [entry.result for entry in ranking.entries])
        non_inferiority = compare_with_reference(ranking.names, draws, margin) if margin else ()
        verdicts = _with_tests(verdicts, draws)
    of_margin = MarginVerdicts(margin, non_inferiority, verdicts.tested) if margin else None
    return replace(ranking, verdicts=verdicts, margin_verdicts=of_margin, rejected=tuple(rejected))


def _ranked(challenge: AnyChallenge, entries: Sequence[ScoredSubmission]) -> Ranking:
    """The entries in order of rank, exact Score and name, with their ranks in the samples."""
    settings, results = challenge.settings, [entry.result for entry in entries]
    by_metric = {name: _ranks(results, name, settings.decimals) for name in results[0].estimates}
    overall, means = next(iter(by_metric.values())), None
    if settings.by_mean_rank:
        means = np.mean([each for name, each in by_metric.items() if name != SCORE_KEY], axis=0)
        overall = ranks(-means)
    exact = _ranks(results, next(iter(by_metric)), decimals=None)
    order = sorted(range(len(entries)), key=lambda n: (overall[n, 0], exact[n, 0], entries[n].name))

    def stability_of(title: str, own: Ints, metrics: Iterable[str]) -> Stability:
        """Over the samples in which every submission has a value, or else the full set."""
        lacking = np.isnan([result.draws[name] for result in results for name in metrics])
        samples = (np.flatnonzero(~lacking.any(axis=0)) + 1).tolist() or [0]
        return stability(title, own[order][:, [0, *samples]])

    return Ranking(
        entries=tuple(entries[row] for row in order),
        stability=tuple(stability_of(name, each, [name]) for name, each in by_metric.items()),
        by_mean_rank=None if means is None else stability_of("mean rank", overall, by_metric),
        mean_ranks=() if means is None else tuple(means[order, 0].tolist()),
    )


def _ranks(results: Sequence[Result], metric: str, decimals: int | None) -> Ints:
    """A row of ranks per submission: by the published figure, and then in each sample.

    The figure is rounded as published, so that `decimals` ties what the platform would tie.
    """
    rows = [np.r_[rounded(r.estimates[metric].value, decimals), r.draws[metric]] for r in results]
    return ranks(np.array(rows) * (1 if results[0].estimates[metric].higher_is_better else -1))


def _before_tests(ranking: Ranking) -> Verdicts:
    """What the verdicts need to know of the leaderboard."""
    places = zip(ranking.entries, ranking.overall.standings, strict=True)
    leaders = [entry for entry, standing in places if standing.rank == 1]
    by_mean_rank = ranking.by_mean_rank is not None
    return Verdicts(
        names=tuple(ranking.names),
        leaders=tuple(entry.name for entry in leaders),
        first=leaders[0].name,
        tied_by_rounding=not by_mean_rank and len({each.result.score for each in leaders}) > 1,
        by_mean_rank=by_mean_rank,
    )


def _with_tests(verdicts: Verdicts, draws: PairedMetrics) -> Verdicts:
    """The verdicts with their table of pairs."""
    names, tested = verdicts.names, draws.ranked
    merits = dict(zip(names, tested.direction * tested.values[:, 0], strict=True))
    first = max(verdicts.leaders, key=merits.__getitem__)
    return replace(
        verdicts,
        first=first,
        pairs=settle_first(first, compare_pairs(names, draws)),
        tested=tested.title,
        unit=draws.unit,
        test_method=_test_method(draws),
        borderline_readers=tuple(
            ReaderCaution(names[row], shortfall, tested.reader_remedy)
            for row, shortfall in tested.borderline_rows.items()
        ),
    )


def _test_method(draws: PairedMetrics) -> str:
    tested = draws.ranked
    if tested.is_rate:
        source = (
            f"an adaptation of Tango's score test to the paired difference in {tested.title}, with "
            "the share of discordant cases taken from the bootstrap variance"
        )
    else:
        scale = "" if tested.odds_floor is None else "log odds of "
        source = (
            f"the bootstrap standard error of the difference in {scale}{tested.title}, by "
            "Student's t"
        )
    return (
        f"{draws.method} Two-sided p-values came from {source}. A difference's 95% interval holds "
        "the differences that this test would not reject."
    )
