"""From a challenge and its submissions to a ranking."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rarescore.display import first_few
from rarescore.errors import LabelsError, SubmissionError
from rarescore.progress import track
from rarescore.ranking.pairs import compare_pairs
from rarescore.ranking.result import Entry, Ranking
from rarescore.ranking.stability import ranks, stability
from rarescore.remarks import Remarks
from rarescore.tasks.challenge import AnyChallenge

Reader = Callable[[Remarks], Any]


def rank_submissions(
    challenge: AnyChallenge, readers: Mapping[str, Reader], remarks: Remarks, by: str | None = None
) -> Ranking:
    """Read, score and rank. One that cannot be read is listed, and the rest go on."""
    entries, rejected = [], []
    noted: dict[str, list[str]] = {}
    for name, read in track(readers.items(), "Scoring", len(readers)):
        own = Remarks()
        try:
            submission = read(own)
        except (SubmissionError, LabelsError) as error:  # the second: its jobs do not fit
            rejected.append((name, str(error)))
        else:
            entries.append(Entry(name, challenge.score_locally(submission, own, by), submission))
        for note in own.notes:
            # A note that opens with its file's path is said once for all who share it.
            path, _, rest = note.partition(": ")
            noted.setdefault(rest if rest and name in path else note, []).append(name)
    for text, names in noted.items():
        remarks.note(f"{first_few(names, 3)}: {text}")
    return rank_entries(challenge, entries, rejected)


def rank_entries(
    challenge: AnyChallenge, entries: Sequence[Entry], rejected: Sequence[tuple[str, str]] = ()
) -> Ranking:
    """Rank on the figures as published, so that `decimals` ties what the platform would tie."""
    if not entries:
        return Ranking((), (), (), None, None, tuple(rejected))
    task, truth, settings = challenge.task, challenge.truth, challenge.settings
    places = ranks(np.array([entry.result.to_metrics()["Score"] for entry in entries]))
    order = sorted(range(len(entries)), key=lambda n: (places[n], entries[n].name))
    entries = tuple(entries[n] for n in order)
    draws = [entry.result.draws for entry in entries]
    stabilities = tuple(
        stability(
            metric,
            np.array([entry.result.to_metrics()[metric] for entry in entries]),
            np.array([drawn[metric] for drawn in draws]),
        )
        for metric in draws[0]
    )
    if len(entries) == 1:
        return Ranking(entries, stabilities, (), None, None, tuple(rejected))
    submissions, results = [e.submission for e in entries], [e.result for e in entries]
    paired = task.paired_draws(truth, submissions, results, settings)
    pairs = compare_pairs([entry.name for entry in entries], paired)
    return Ranking(entries, stabilities, pairs, paired.title, paired.unit, tuple(rejected))
