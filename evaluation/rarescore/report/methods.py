"""The methods paragraph, written from the settings."""

from rarescore.display import counted
from rarescore.ranking.result import Ranking


def comparison(ranking: Ranking, draws: str, scale: str) -> str:
    """How submissions were compared."""
    if not ranking.pairs:
        return ""
    text = (
        " All submissions met the same draws, and equal scores shared a rank. Rank stability is "
        "the distribution of ranks over the draws, summarised by Kendall's tau-b."
    )
    if reason := ranking.pairs[0].reason:
        return f"{text} Differences were not tested. {reason}"
    return (
        f"{text} {draws} Two-sided p-values came from the bootstrap standard error of the "
        f"difference in {scale}, by Student's t, and were Holm-adjusted over "
        f"{counted(len(ranking.pairs), 'pair')} at the 0.05 level. "
        "Intervals of differences are percentile intervals, widened for the sample size and not "
        "adjusted for the number of pairs."
    )
