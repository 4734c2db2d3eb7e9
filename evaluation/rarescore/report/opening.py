"""The sentences that open the page: who won and whether that is certain, or one Score."""

from rarescore.display import counted, figure, span
from rarescore.ranking.result import Ranking
from rarescore.report.base import AnyReporter
from rarescore.report.pairs import a_leads
from rarescore.report.parts import Item, listed


def opening(reporter: AnyReporter) -> list[Item]:
    """The answer, before any data."""
    ranking, (metric, *_) = reporter.ranking, reporter.results[0].estimates
    best = reporter.estimates(metric)[0]
    score = f"a Score of {figure(best.value)}"
    score += f" (95% interval {span(best.interval)})" if best.interval else ""
    if best.chance is not None:
        score += f", where {reporter.chance_name} scores {figure(best.chance)}"
    meaning = f"The Score is {best.title}: {reporter.estimator}."
    meaning += "" if best.higher_is_better else " Lower is better."
    if not ranking.pairs:
        return [f"{ranking.names[0]} has {score}. {meaning}", *reporter.opening()]
    standings = ranking.overall.standings
    leaders = [name for name, own in zip(ranking.names, standings, strict=True) if own.rank == 1]
    place = "ranks first of" if len(leaders) == 1 else "share first place among"
    if ranking.mean_ranks:
        score = f"a mean rank of {ranking.mean_ranks[0]:.2f} over the metrics"
        meaning = f"The tests compare the Score alone. {meaning}"
    won = f"{listed(leaders)} {place} {counted(len(standings), 'submission')}, with {score}."
    who = leaders[0] if leaders[1:] else "It"
    share = f"{who} is first in {standings[0].frequencies[0]:.1%} of the bootstrap samples."
    return [f"{won} {share} {meaning}", ranking.sentence or _against_the_first(ranking)]


def _against_the_first(ranking: Ranking) -> str:
    first = ranking.names[0]
    pairs = [pair for pair in ranking.pairs if pair.a == first]
    if reason := pairs[0].reason:
        return f"There is no verdict on whether {first} is better than the others. {reason}"
    alike = [pair.b for pair in pairs if not pair.distinguishable]
    ahead = [pair.b for pair in pairs if pair.distinguishable and not a_leads(ranking, pair)]
    behind = len(pairs) - len(alike) - len(ahead)
    sentences, where = [], ""
    if ranking.mean_ranks:  # the ranks follow all metrics, but the tests one
        metric = ranking.stability[0].metric
        where = f" in {'the Score' if metric == 'Score' else metric}"
    if alike:
        count = counted(len(alike), "other")
        sentences.append(f"This test set cannot tell {first} from {count}{where}: {listed(alike)}.")
    if behind:
        whom = "every other submission" if behind == len(pairs) else f"{behind} of the others"
        sentences.append(f"{'It' if alike else first} is better than {whom}{where}.")
    if ahead:
        sentences.append(f"Despite its rank, {first} is worse than {listed(ahead)}{where}.")
    basis = f"These verdicts come from Holm-adjusted paired tests of {ranking.tested}."
    return " ".join([*sentences, basis])
