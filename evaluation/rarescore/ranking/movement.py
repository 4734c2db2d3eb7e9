"""Who moved since an earlier ranking, and how far."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from rarescore.display import aligned, figure, printable, wrapped
from rarescore.files.output import Document
from rarescore.files.sources import open_files
from rarescore.inputs.ids import repeated
from rarescore.messages import UsageError, blame
from rarescore.ranking.stability import kendall_tau


class SavedStanding(BaseModel, strict=True, allow_inf_nan=False, frozen=True):
    """The keys of a submission in `compare --json` that `--against` reads."""

    name: str
    rank: int = Field(ge=1, le=10**9)
    score: float = Field(alias="Score")
    signature: str


class _Document(BaseModel):
    format_version: Literal[1] = 1
    """The rankings of 0.1.0 and 0.2.0 have none."""
    submissions: list[SavedStanding] = Field(min_length=1)


def saved_standings(document: object) -> list[SavedStanding]:
    """The submissions in a document of `compare --json`."""
    return _Document.model_validate(document).submissions


def read_earlier(path: Path) -> list[SavedStanding]:
    """The submissions of a saved `compare --json`."""
    with blame(UsageError):
        files = open_files(path)
        document = files.sources[0].json if files.single else None
    try:
        rows = saved_standings(document)
    except ValidationError:
        rows = []
    if not rows or repeated([row.name for row in rows]):
        raise UsageError(
            f"{files.name}: this is no ranking of format_version 1, with a name, rank and Score "
            "for each submission. Give --against a file that `rarescore compare --json` printed, "
            "and upgrade rarescore if a newer release did."
        )
    return rows


@dataclass(frozen=True)
class Move:
    """One submission in both rankings."""

    earlier: SavedStanding
    now: SavedStanding

    @property
    def places_gained(self) -> int:
        """Negative for a fall."""
        return self.earlier.rank - self.now.rank

    @property
    def score_change(self) -> float:
        """The Score now, minus the earlier one."""
        return self.now.score - self.earlier.score


@dataclass(frozen=True)
class Movement:
    """Two rankings, whose submissions are matched by name."""

    source: str
    """The file of the earlier ranking."""
    earlier: Sequence[SavedStanding]
    now: Sequence[SavedStanding]

    @property
    def moves(self) -> list[Move]:
        """The submissions in both rankings, in the present order."""
        earlier = {row.name: row for row in self.earlier}
        return [Move(earlier=earlier[row.name], now=row) for row in self.now if row.name in earlier]

    @property
    def new(self) -> list[str]:
        """The submissions that the earlier ranking lacks."""
        return _only_in(self.now, self.earlier)

    @property
    def gone(self) -> list[str]:
        """The submissions that only the earlier ranking has."""
        return _only_in(self.earlier, self.now)

    @property
    def kendall_tau(self) -> float | None:
        """The agreement of the two orders. `None` where either is all ties."""
        now = np.array([move.now.rank for move in self.moves])
        earlier = np.array([move.earlier.rank for move in self.moves])
        tau = float(kendall_tau(now, earlier[:, None]).item())
        return None if np.isnan(tau) else tau

    def to_dict(self) -> Document:
        """The key `against` of `compare --json`."""
        return {
            "submissions": [
                {
                    "name": move.now.name,
                    "rank": move.now.rank,
                    "earlier_rank": move.earlier.rank,
                    "moved": move.places_gained,
                    "Score": move.now.score,
                    "earlier_score": move.earlier.score,
                    "score_change": move.score_change,
                }
                for move in self.moves
            ],
            "new": self.new,
            "gone": self.gone,
            "kendall_tau": self.kendall_tau,
            "earlier_signature": self.earlier[0].signature,
        }

    def __str__(self) -> str:
        header = ["submission", "rank", "was", "moved", "Score", "was", "change"]
        table = aligned([header, *map(_cells, self.moves)])
        moved = sum(1 for move in self.moves if move.places_gained)
        summary = f"{moved} of {len(self.moves)} submissions in both rankings moved."
        if self.kendall_tau is not None:
            summary += f" Kendall's tau of the two orders is {self.kendall_tau:.2f}."
        lines = [summary]
        if self.new:
            lines.append(f"Only in this ranking: {', '.join(self.new)}.")
        if self.gone:
            lines.append(f"Only in the earlier one: {', '.join(self.gone)}.")
        earlier, now = self.earlier[0].signature, self.now[0].signature
        if earlier != now:
            lines.append(
                f"The signatures differ: {_own_parts(earlier, now)} is now "
                f"{_own_parts(now, earlier)}."
            )
        return "\n".join([printable(f"Against {self.source}"), table, *map(wrapped, lines)])


def _only_in(rows: Sequence[SavedStanding], other_rows: Sequence[SavedStanding]) -> list[str]:
    other_names = {row.name for row in other_rows}
    return [row.name for row in rows if row.name not in other_names]


def _own_parts(signature: str, other: str) -> str:
    """The parts of a signature that the other lacks."""
    shared = other.split("|")
    return " ".join(part for part in signature.split("|") if part not in shared) or "unset"


def _cells(move: Move) -> list[str]:
    gained = move.places_gained
    return [
        move.now.name,
        str(move.now.rank),
        str(move.earlier.rank),
        f"{'up' if gained > 0 else 'down'} {abs(gained)}" if gained else "-",
        figure(move.now.score),
        figure(move.earlier.score),
        f"{move.score_change:+.4f}",
    ]
