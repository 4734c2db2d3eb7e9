"""What the paired tests found, and its wording, which the terminal and the report share."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from rarescore.display import aligned, capitalised, figure, listed, p_text, printable, span, wrapped
from rarescore.ranking.pairs import Pair, ReaderCaution
from rarescore.ranking.stability import RankRange
from rarescore.ranking.winner import Winner, find_winner, rank_confidence

_MOST_PAIRS = 10
"""With more pairs than this, the terminal shows only neighbours on the leaderboard."""


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """The table of pairs, and all that is counted from it. A lone submission has no pairs."""

    names: tuple[str, ...] = ()
    """The submissions, best first."""
    leaders: tuple[str, ...] = ()
    """The submissions in first place. There are several on a tie."""
    first: str | None = None
    """The leader with the best tested value. `None` where no submission could be scored."""
    tied_by_rounding: bool = False
    """Whether the leaders would not tie if their Scores were exact."""
    by_mean_rank: bool = False
    """Whether the leaderboard ranks on the mean of the ranks, while the tests take the Score."""
    pairs: tuple[Pair, ...] = ()
    tested: str | None = None
    """The metric of the paired tests, in words."""
    unit: str | None = None
    """What a sample of the paired tests takes, such as 'patient'."""
    test_method: str = ""
    """How the pairs were tested, for a paper's methods."""
    borderline_readers: tuple[ReaderCaution, ...] = ()
    """The yes-or-no submissions that only just reach the Score's operating point."""

    @cached_property
    def winner(self) -> Winner | None:
        """The verdict on `first`."""
        return None if self.first is None else find_winner(self.first, self.names, self.pairs)

    @cached_property
    def rank_confidence(self) -> tuple[RankRange, ...]:
        """The best and worst rank that each submission could truly have, at 95%."""
        return rank_confidence(self.names, self.pairs)

    @property
    def reasons(self) -> list[str]:
        """Each distinct reason why a pair has no verdict."""
        return list(dict.fromkeys(pair.reason for pair in self.pairs if pair.reason))

    @property
    def further_reasons(self) -> list[str]:
        """The `reasons` but the winner's, which the verdict on who won already gives."""
        return [each for each in self.reasons if not (self.winner and each == self.winner.reason)]

    def who_won(self) -> str:
        """Whether the first submission is better than all the others, and else who could be."""
        winner = self.winner
        if winner is None or not self.pairs:
            return ""
        where = " in the Score" if self.by_mean_rank else ""
        if winner.p_value is None:
            verdict = self._no_verdict(winner)
        elif winner.clear:
            verdict = (
                f"{winner.name} is the clear winner{where}: it is better than every other "
                f"submission ({_p_equals(winner.p_value)} against the closest)."
            )
        elif winner.name not in winner.contenders:
            verdict = (
                f"{winner.name} ranks first, but is no clear winner{where}: another submission is "
                f"better in what the paired test compares, which is {self.tested}. "
                f"By that test, {_contenders(winner)} could be the best."
            )
        else:
            verdict = f"There is no clear winner{where}. {self._who_could_win(winner)}"
        return f"{self._shared_first_place()} {verdict}".strip()

    def verdict_on_two(self) -> str | None:
        """The verdict with its figures, where there are exactly two submissions."""
        if len(self.pairs) != 1:
            return None
        (pair,) = self.pairs
        a, b, difference = pair.a, pair.b, pair.difference
        if pair.better == b:  # the figures follow the words, which name the better one first
            a, b, difference = b, a, difference.mirrored()
        value_of_a, value_of_b = difference.values
        figures = (
            f"{self.tested} is {figure(value_of_a)} for {a} and {figure(value_of_b)} for {b}, "
            f"a gap of {difference.value:+.4f}"
        )
        if pair.p_adjusted is None:
            return f"No verdict on {a} and {b}: {figures}. {pair.reason}"
        if pair.distinguishable:
            verdict = f"{a} is better than {b}"
        else:
            verdict = f"This test set cannot tell {a} from {b}"
        test = f"95% interval {span(difference.interval)}, {_p_equals(pair.p_adjusted)}"
        return f"{verdict}: {figures} ({test})."

    def cautions(self) -> list[str]:
        """What a reader must know of the paired tests."""
        found = []
        if self.unit in ("image", "case"):
            found.append(
                f"The patients are unknown. If {self.unit}s share patients, differences look real "
                "too often: give their column with --patient-column."
            )
        return [*found, *self._where_the_winner_loses(), *map(str, self.borderline_readers)]

    def holm_note(self, other: str | None = None) -> str:
        """What the adjusted p-values are, in the Score's metric or in another."""
        tests = sum(not (pair.under(other) if other else pair).reason for pair in self.pairs)
        if tests < 2:
            return ""
        note = (
            f"The p-values are Holm-adjusted over {tests:,} pairs and the intervals are not, so an "
            "interval may exclude 0 where the verdict is no."
        )
        has_winner = not other and self.winner and self.winner.clear
        return f"{note} A clear winner's p-values need no adjustment." if has_winner else note

    def methods(self) -> str:
        """The comparison, for a paper's methods."""
        if not self.pairs:
            return ""
        sentences = []
        if self.by_mean_rank:
            sentences.append(
                "Submissions were ranked on each metric, and then by the mean of their ranks."
            )
        sentences.append(
            "All submissions met the same bootstrap samples, and equal scores shared a rank. Rank "
            "stability is the distribution of ranks over the samples, summarised by Kendall's "
            "tau-b."
        )
        if not self._has_verdicts():
            return " ".join([*sentences, "Differences were not tested.", *self.reasons])
        sentences.append(self.test_method)
        if (tests := sum(not pair.reason for pair in self.pairs)) > 1:
            sentences.append(
                f"The p-values were Holm-adjusted over {tests:,} pairs; intervals were not. If "
                "each of the first submission's unadjusted tests rejected in its favour at 0.05, "
                "it was called a clear winner, and those p-values were left unadjusted (an "
                "intersection-union test). One submission beat another if their final p-value was "
                "under 0.05. A submission could have any rank below those that beat it and above "
                "those that it beat."
            )
        return " ".join(sentences)

    def to_text(self) -> str:
        """Who won and the pairs, for the terminal."""
        basis = f"The test resamples {self.unit}s."
        who_won = wrapped(self.who_won())
        assert self.winner is not None
        if sentence := self.verdict_on_two():
            agrees_with_ranks = set(self.leaders) <= set(self.winner.contenders)
            lines = [printable(sentence), basis]
            return "\n".join(lines if agrees_with_ranks else [who_won, *lines])
        reasons = [wrapped(each) for each in self.further_reasons]
        if all(pair.reason for pair in self.pairs):
            return "\n".join([who_won, *reasons])

        pairs = shown = self.pairs
        if len(pairs) > _MOST_PAIRS:
            neighbours = set(pairwise(self.names))
            shown = tuple(pair for pair in pairs if (pair.a, pair.b) in neighbours)
        header = ["a", "b", "a's", "b's", "a minus b", "95% interval"]
        header += ["adjusted p", "distinguishable"]
        table = aligned([header, *map(_pair_row, shown)], text_columns=2)
        differing = sum(1 for pair in pairs if pair.distinguishable)
        rest = " Neighbours are shown; --json has all." if len(shown) < len(pairs) else ""
        summary = f"{differing} of {len(pairs)} pairs differ in {self.tested}"
        if untested := sum(1 for pair in pairs if pair.reason):
            summary += f", and {untested} could not be tested"
        summary += f".{rest} {basis}"
        return "\n".join([who_won, "", table, wrapped(summary), *reasons])

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same verdicts, with each submission's display name."""
        return replace(
            self,
            names=tuple(shown[name] for name in self.names),
            leaders=tuple(shown[name] for name in self.leaders),
            first=self.first and shown[self.first],
            pairs=tuple(pair.renamed(shown) for pair in self.pairs),
            borderline_readers=tuple(each.renamed(shown) for each in self.borderline_readers),
        )

    def _shared_first_place(self) -> str:
        leaders = self.leaders
        if len(leaders) == 1:
            return ""
        if not self.tied_by_rounding:
            return f"{listed(leaders)} share first place."
        return f"{listed(leaders)} share first place once the Scores are rounded."

    def _no_verdict(self, winner: Winner) -> str:
        if not self._has_verdicts():
            return f"There is no verdict on who won. {winner.reason}"
        return (
            f"There is no verdict on who won, and {_contenders(winner)} could be the best. "
            f"For a verdict on the rest, leave out what cannot be tested. {winner.reason}"
        )

    def _who_could_win(self, winner: Winner) -> str:
        """The contenders, among which is the first."""
        sentence = f"{capitalised(_contenders(winner))} could be the best."
        if len(winner.contenders) > 1:
            return sentence
        own = (pair for pair in self.pairs if winner.name in pair.names)
        undecided = [pair.rival_of(winner.name) for pair in own if not pair.distinguishable]
        return f"{sentence} But this test set cannot tell it from {listed(undecided)}."

    def _where_the_winner_loses(self) -> list[str]:
        """A sentence for each other metric in which a rival measurably beats a clear winner.

        A low threshold, for one, wins on sensitivity at the cost of specificity.
        """
        if not (self.winner and self.winner.clear):
            return []
        winner = self.winner.name
        beaten_by = defaultdict(list)
        for pair in self.pairs:
            for metric in pair.others:
                if pair.under(metric).worse == winner:
                    beaten_by[metric].append(pair.rival_of(winner))
        return [
            f"The verdict concerns the Score alone: in {metric}, {winner} is worse than "
            f"{listed(rivals)}."
            for metric, rivals in beaten_by.items()
        ]

    def _has_verdicts(self) -> bool:
        return any(pair.reason is None for pair in self.pairs)


def _contenders(winner: Winner) -> str:
    return f"{'each of' if len(winner.contenders) > 1 else 'only'} {listed(winner.contenders)}"


def _pair_row(pair: Pair) -> list[str]:
    return [
        pair.a,
        pair.b,
        *map(figure, pair.difference.values),
        f"{pair.difference.value:+.4f}",
        span(pair.difference.interval),
        p_text(pair.p_adjusted),
        pair.difference.in_a_word,
    ]


def _p_equals(p_value: float) -> str:
    text = p_text(p_value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"
