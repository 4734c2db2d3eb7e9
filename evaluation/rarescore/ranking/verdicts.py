"""What the paired tests found, and its wording, which the terminal and the report share."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

from rarescore.display import aligned, figure, listed, p_text, printable, span, wrapped
from rarescore.ranking.pairs import Difference, Pair, ReaderCaution, Winner
from rarescore.ranking.significance import ALPHA
from rarescore.ranking.stability import RankRange

MOST_NAMES = 8
"""A sentence lists this many submissions, and counts the rest."""
_MOST_PAIRS = 10
"""With more pairs than this, the terminal shows only neighbours on the leaderboard."""

WINNERS_PAIRS = (
    "Whether the first beats all the others is one question, so the winner's pairs need no "
    "such adjustment."
)


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """The winner and the pairs. With fewer than two submissions, nothing was tested."""

    names: tuple[str, ...] = ()
    """The submissions, best first."""
    leaders: tuple[str, ...] = ()
    """The submissions in first place. There are several on a tie."""
    tied_by_rounding: bool = False
    """Whether the leaders would not tie if their Scores were exact."""
    by_mean_rank: bool = False
    """Whether the leaderboard ranks on the mean of the ranks, while the tests take the Score."""
    winner: Winner | None = None
    """`None` where no submission could be scored."""
    rank_confidence: tuple[RankRange, ...] = ()
    """The best and worst rank that each submission could truly have, at 95%."""
    pairs: tuple[Pair, ...] = ()
    higher_is_better: Mapping[str, bool] = field(default_factory=dict)
    """Under each metric's key, the Score first."""
    tested: str | None = None
    """The metric of the paired tests, in words."""
    unit: str | None = None
    """What a sample of the paired tests takes, such as 'patient'."""
    test_method: str = ""
    """How the pairs were tested, for a paper's methods."""
    borderline_readers: tuple[ReaderCaution, ...] = ()
    """The yes-or-no submissions that only just reach the Score's operating point."""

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
                f"By that test, {self._contenders(winner)} could be the best."
            )
        else:
            verdict = f"There is no clear winner{where}. {self._who_could_win(winner)}"
        return f"{self._shared_first_place()} {verdict}".strip()

    def verdict_on_two(self) -> str | None:
        """The verdict with its figures, where there are exactly two submissions."""
        if len(self.pairs) != 1:
            return None
        (pair,) = self.pairs
        difference = pair.difference
        value_of_a, value_of_b = difference.values
        figures = (
            f"{self.tested} is {figure(value_of_a)} for {pair.a} and {figure(value_of_b)} for "
            f"{pair.b}, a gap of {difference.value:+.4f}"
        )
        if pair.p_value is None:
            return f"No verdict on {pair.a} and {pair.b}: {figures}. {pair.reason}"
        if not pair.distinguishable:
            verdict = f"This test set cannot tell {pair.a} from {pair.b}"
        elif self._favours_a(pair):
            verdict = f"{pair.a} is better than {pair.b}"
        else:
            verdict = f"{pair.b} is better than {pair.a}"
        test = f"95% interval {span(difference.interval)}, {_p_equals(pair.p_value)}"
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

    def notes_on_pairs(self) -> list[str]:
        """How to read the table of pairs. The report says the same in its captions."""
        notes = [holm_note([pair.difference for pair in self.pairs])]
        if len(self.pairs) > 1 and self.winner and self.winner.clear:
            notes.append(WINNERS_PAIRS)
        return list(filter(None, [*notes, self.could_rank_note()]))

    def could_rank_note(self) -> str:
        """Why a submission's possible ranks do not follow from its pairs, if they do not."""
        wins: Counter[str] = Counter()
        losses: Counter[str] = Counter()
        for pair in self.pairs:
            if pair.of_winner or pair.distinguishable:
                better, worse = (pair.a, pair.b) if self._favours_a(pair) else (pair.b, pair.a)
                wins[better] += 1
                losses[worse] += 1
        names = self.names
        by_pairs = tuple(RankRange(1 + losses[name], len(names) - wins[name]) for name in names)
        if by_pairs == self.rank_confidence:
            return ""
        return (
            "\"Could rank\" allows for one submission's tests, and Holm's method for those of all "
            "pairs, so either may part two submissions that the other does not."
        )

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
        if len(self.pairs) > 1:
            sentences.append(
                f"The p-values were Holm-adjusted over {len(self.pairs):,} pairs; intervals were "
                "not. The first submission was called a clear winner if each of its unadjusted "
                "tests rejected in its favour at 0.05. The ranks that a submission could have are "
                "the marginal 95% confidence set of Mogstad, Romano, Shaikh and Wilhelm (2023)."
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
        header = ["a", "b", "a's", "b's", "a minus b", "95% interval", "Holm p", "distinguishable"]
        table = aligned([header, *map(_pair_row, shown)], text_columns=2)
        differing = sum(1 for pair in pairs if pair.of_winner or pair.distinguishable)
        rest = " Neighbours are shown; --json has all." if len(shown) < len(pairs) else ""
        summary = f"{differing} of {len(pairs)} pairs differ in {self.tested}.{rest} {basis}"
        return "\n".join([who_won, "", table, wrapped(summary), *reasons])

    def renamed(self, shown: Mapping[str, str]) -> Self:
        """The same verdicts, with each submission's display name."""
        return replace(
            self,
            names=tuple(shown[name] for name in self.names),
            leaders=tuple(shown[name] for name in self.leaders),
            winner=self.winner and self.winner.renamed(shown),
            pairs=tuple(pair.renamed(shown) for pair in self.pairs),
            borderline_readers=tuple(each.renamed(shown) for each in self.borderline_readers),
        )

    def _shared_first_place(self) -> str:
        leaders = self.leaders
        if len(leaders) == 1:
            return ""
        if not self.tied_by_rounding:
            return f"{_listed(leaders)} share first place."
        return f"{_listed(leaders)} share first place once the Scores are rounded."

    def _no_verdict(self, winner: Winner) -> str:
        if not self._has_verdicts():
            return f"There is no verdict on who won. {winner.reason}"
        return (
            f"There is no verdict on who won, and {self._contenders(winner)} could be the best. "
            f"For a verdict on the rest, leave out what cannot be tested. {winner.reason}"
        )

    def _contenders(self, winner: Winner) -> str:
        if len(winner.contenders) == len(self.names):
            return "each of the submissions"
        return f"{'each of' if len(winner.contenders) > 1 else 'only'} {_listed(winner.contenders)}"

    def _who_could_win(self, winner: Winner) -> str:
        """The contenders, among which is the first."""
        contenders = self._contenders(winner)
        sentence = f"{contenders[0].upper()}{contenders[1:]} could be the best."
        undecided = [
            pair.b if pair.a == winner.name else pair.a
            for pair in self.pairs
            if winner.name in (pair.a, pair.b) and (pair.p_value or 0) >= ALPHA
        ]
        if len(winner.contenders) == 1 and undecided:
            return f"{sentence} But its own test cannot tell it from {_listed(undecided)}."
        return sentence

    def _where_the_winner_loses(self) -> list[str]:
        """A sentence for each other metric in which a rival measurably beats a clear winner.

        A low threshold, for one, wins on sensitivity at the cost of specificity.
        """
        if not (self.winner and self.winner.clear):
            return []
        winner = self.winner.name
        beaten_by = defaultdict(list)
        for pair in self.pairs:
            for metric, difference in pair.others.items():
                favours_a = (difference.value > 0) == self.higher_is_better[metric]
                better, worse = (pair.a, pair.b) if favours_a else (pair.b, pair.a)
                if difference.distinguishable and worse == winner:
                    beaten_by[metric].append(better)
        return [
            f"The verdict concerns the Score alone: in {metric}, {winner} is worse than "
            f"{_listed(rivals)}."
            for metric, rivals in beaten_by.items()
        ]

    def _has_verdicts(self) -> bool:
        return any(pair.reason is None for pair in self.pairs)

    def _favours_a(self, pair: Pair) -> bool:
        return (pair.difference.value > 0) == next(iter(self.higher_is_better.values()))


def holm_note(differences: Sequence[Difference]) -> str:
    """Why a verdict and its interval may disagree, where several pairs were tested."""
    if len(differences) == 1 or all(each.reason for each in differences):
        return ""
    return (
        f"Verdicts on pairs are Holm-adjusted over {len(differences):,} pairs and the "
        "intervals are not, so an interval may exclude 0 where the verdict is no."
    )


def _pair_row(pair: Pair) -> list[str]:
    return [
        pair.a,
        pair.b,
        *map(figure, pair.difference.values),
        f"{pair.difference.value:+.4f}",
        span(pair.difference.interval),
        p_text(pair.p_adjusted),
        pair.difference.in_a_word(of_winner=pair.of_winner),
    ]


def _p_equals(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_text(p_value)}"


def _listed(names: Sequence[str]) -> str:
    return listed(names, MOST_NAMES)
