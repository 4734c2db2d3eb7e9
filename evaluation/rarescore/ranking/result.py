"""The result of a comparison, as a document and as text."""

from dataclasses import dataclass
from typing import Any

from rarescore.display import aligned, figure, p_text, printable, span
from rarescore.ranking.pairs import Difference, Pair
from rarescore.ranking.stability import Stability
from rarescore.results import Document, Result


@dataclass(frozen=True)
class Entry:
    """One submission that could be scored."""

    name: str
    result: Result
    submission: Any
    """Its checked predictions, kept so that figures need not read them again."""


@dataclass(frozen=True, repr=False)
class Ranking:
    """Submissions best first. Every tuple of standings follows that order."""

    entries: tuple[Entry, ...]
    stability: tuple[Stability, ...]
    """One per metric, the ranked one first."""
    pairs: tuple[Pair, ...]
    tested: str | None
    """The metric of the paired tests, in words."""
    unit: str | None
    """What the paired draws took."""
    rejected: tuple[tuple[str, str], ...]
    """The name and reason of each submission that could not be scored."""

    @property
    def names(self) -> list[str]:
        """The submissions, best first."""
        return [entry.name for entry in self.entries]

    @property
    def sentence(self) -> str | None:
        """The verdict on two submissions, in plain words."""
        if len(self.pairs) != 1:
            return None
        (pair,) = self.pairs
        a, b, gap = pair.a, pair.b, pair.difference
        found = f"{self.tested}, {a} minus {b}, is {gap.value:+.4f}"
        if pair.reason:
            return f"No verdict on {a} and {b}. {pair.reason} {found}."
        if pair.distinguishable:
            verdict = "{} is better than {}".format(*((a, b) if gap.value > 0 else (b, a)))
        else:
            verdict = f"This test set cannot tell {a} from {b}"
        p = p_text(pair.p_adjusted)
        p = f"p {p}" if "<" in p else f"p = {p}"
        return f"{verdict}: {found} (95% interval {span(gap.interval)}, {p})."

    def to_dict(self) -> Document:
        """The document of `compare --json`."""
        standings = self.stability[0].standings if self.entries else ()
        return {
            "submissions": [
                {
                    "name": entry.name,
                    "rank": standing.rank,
                    **entry.result.to_dict(),
                    "first_place_share": standing.frequencies[0],
                    "rank_interval": list(standing.interval),
                }
                for entry, standing in zip(self.entries, standings, strict=True)
            ],
            "pairs": list(map(_pair, self.pairs)),
            "rejected": [{"name": name, "reason": reason} for name, reason in self.rejected],
            "stability": {each.metric: self._stability(each) for each in self.stability},
            "resampled_by": self.unit,
            "summary": self.sentence,
        }

    def _stability(self, stability: Stability) -> Document:
        tau = stability.kendall_tau
        return {
            "kendall_tau": tau and {"median": tau[0], "interval": list(tau[1:])},
            "submissions": [
                {
                    "name": name,
                    "rank": standing.rank,
                    "first_place_share": standing.frequencies[0],
                    "rank_interval": list(standing.interval),
                    "rank_frequencies": list(standing.frequencies),
                }
                for name, standing in zip(self.names, stability.standings, strict=True)
            ],
        }

    def __repr__(self) -> str:
        return f"Ranking({self.names!r}, rejected={len(self.rejected)})"

    def __str__(self) -> str:
        parts = [self._leaderboard()] if self.entries else []
        if self.pairs:
            parts.append(self._verdicts())
        parts += [
            f"{printable(entry.name)}\n{text}"
            for entry in self.entries
            if (text := entry.result.groups_text())
        ]
        closing = [f"Rejected {printable(name)}: {printable(why)}" for name, why in self.rejected]
        closing += [printable(f"Warning{whom}: {text}") for whom, text in self.warnings()]
        closing += [f"Signature: {entry.result.signature}" for entry in self.entries[:1]]
        return "\n\n".join([*parts, "\n".join(closing)])

    def warnings(self) -> list[tuple[str, str]]:
        """Each distinct warning, after ' for' and the names unless it holds for all."""
        holders: dict[str, list[str]] = {}
        for entry in self.entries:
            for warning in entry.result.warnings:
                holders.setdefault(warning, []).append(entry.name)
        return [
            ("" if len(names) == len(self.entries) else f" for {', '.join(names)}", text)
            for text, names in holders.items()
        ]

    def _leaderboard(self) -> str:
        ranked, *others = self.stability
        names = [each.metric for each in others]
        rows = [["rank", "submission", "Score", "95% interval", *names, "first in", "95% of ranks"]]
        for entry, standing in zip(self.entries, ranked.standings, strict=True):
            metrics = entry.result.to_metrics()
            rows.append(
                [
                    str(standing.rank),
                    entry.name,
                    figure(metrics["Score"]),
                    span(entry.result.interval_of(ranked.metric)),
                    *(figure(metrics[name]) for name in names),
                    f"{standing.frequencies[0]:.1%}",
                    span(standing.interval, "d"),
                ]
            )
        tau = ranked.kendall_tau
        agreement = f" Kendall's tau of a draw with this order: median {tau[0]:.2f}." if tau else ""
        return f"{aligned(rows, 2)}\nScore is {ranked.metric}.{agreement}"

    def _verdicts(self) -> str:
        basis = f"Paired draws resample {self.unit}s."
        if self.unit == "image":
            basis += " If images share patients, give --patient-column, or this is overconfident."
        if self.sentence:
            return f"{printable(self.sentence)}\n{basis}"
        if reason := self.pairs[0].reason:
            return f"No verdicts on pairs. {reason}"
        following = dict(zip(self.names, self.names[1:], strict=False))
        rows = [["a", "b", "a minus b", "95% interval", "Holm p", "distinguishable"]] + [
            [
                pair.a,
                pair.b,
                f"{pair.difference.value:+.4f}",
                span(pair.difference.interval),
                p_text(pair.p_adjusted),
                "yes" if pair.distinguishable else "no",
            ]
            for pair in self.pairs
            if len(self.pairs) <= 10 or following[pair.a] == pair.b
        ]
        found = sum(bool(pair.distinguishable) for pair in self.pairs)
        rest = " Neighbours are shown; --json has all." if len(rows) <= len(self.pairs) else ""
        return (
            f"{aligned(rows, 2)}\n{found} of {len(self.pairs)} pairs differ in {self.tested}.{rest}"
            f"\n{basis}"
        )


def _difference(difference: Difference) -> Document:
    bounds = difference.interval
    return {"difference": difference.value, "interval": bounds and list(bounds)}


def _pair(pair: Pair) -> Document:
    return {
        "a": pair.a,
        "b": pair.b,
        **_difference(pair.difference),
        "p_value": pair.p_value,
        "p_adjusted": pair.p_adjusted,
        "distinguishable": pair.distinguishable,
        "reason": pair.reason,
        **{name: _difference(other) for name, other in pair.others.items()},
    }
