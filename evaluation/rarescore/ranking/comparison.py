"""The work of `rarescore compare`: from paths and flags to a ranking, and who moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rarescore.challenge.challenge import AnyChallenge
from rarescore.challenge.opening import Flags, open_challenge, open_shared
from rarescore.challenge.runs import note_unused_groups, note_validation_sets
from rarescore.files.output import Document
from rarescore.messages import Messages
from rarescore.ranking.leaderboard import rank_submissions
from rarescore.ranking.movement import Movement, read_earlier, rows_of
from rarescore.ranking.names import name_submissions
from rarescore.ranking.non_inferiority import checked_margin
from rarescore.ranking.result import Ranking


@dataclass(frozen=True)
class Comparison:
    """A challenge, the ranking of its submissions, and any movement since an earlier ranking."""

    challenge: AnyChallenge
    ranking: Ranking
    movement: Movement | None

    def to_dict(self) -> Document:
        """The document of `compare --json`."""
        against = {"against": self.movement.to_dict()} if self.movement else {}
        return {**self.ranking.to_dict(), **against}

    def __str__(self) -> str:
        return f"{self.ranking}\n\n{self.movement}" if self.movement else str(self.ranking)


def compare_files(
    submissions: Sequence[Path],
    labels: Path | None,
    flags: Flags,
    messages: Messages,
    *,
    by: Sequence[str],
    reference: str | None,
    margin: float | None,
    against: Path | None,
) -> Comparison:
    """Rank the submissions at these paths. Without `labels`, they must hold their own."""
    paths = name_submissions(submissions, labels, messages)
    checked = checked_margin(reference, margin, list(paths))
    earlier = read_earlier(against) if against else None
    note_validation_sets(paths.values(), messages)
    if labels:
        note_unused_groups(paths.values(), flags, messages)
        challenge = open_challenge(labels, flags, messages)
    else:
        challenge = open_shared(paths, flags, messages)
    readers = {name: partial(challenge.read, path) for name, path in paths.items()}
    ranking = rank_submissions(challenge, readers, messages, by=by, margin=checked)
    movement = None
    if earlier and ranking.entries:
        movement = Movement(source=str(against), earlier=earlier, now=rows_of(ranking.to_dict()))
    return Comparison(challenge=challenge, ranking=ranking, movement=movement)
