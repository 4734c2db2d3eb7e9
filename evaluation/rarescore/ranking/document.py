"""A comparison's findings as the document of `compare --json`."""

from collections.abc import Sequence

from rarescore.files.output import Document
from rarescore.ranking.model import Findings
from rarescore.ranking.non_inferiority import MarginTest, NonInferiority
from rarescore.ranking.pairs import Difference, Pair
from rarescore.ranking.stability import Stability
from rarescore.ranking.winner import Winner
from rarescore.ranking.wording import verdict_on_two


def ranking_document(findings: Findings) -> Document:
    """The keys are those that docs/guides/comparing.md lists."""
    stabilities = filter(None, [*findings.stability, findings.by_mean_rank])
    document = {
        "submissions": [_submission(findings, place) for place in range(len(findings.entries))],
        "winner": findings.winner and _winner(findings.winner),
        "pairs": [_pair(pair) for pair in findings.pairs],
        "rejected": [{"name": each.name, "reason": each.reason} for each in findings.rejected],
        "stability": {each.metric: _stability(findings.names, each) for each in stabilities},
        "tested": findings.tested,
        "resampled_by": findings.unit,
        "summary": verdict_on_two(findings),
    }
    if findings.margin is None:
        return document
    return {
        **document,
        "reference": findings.margin.reference,
        "margin": findings.margin.size,
        "non_inferiority": [_non_inferiority(each) for each in findings.non_inferiority],
    }


def _submission(findings: Findings, place: int) -> Document:
    entry, standing = findings.entries[place], findings.overall.standings[place]
    return {
        "name": entry.name,
        "rank": standing.rank,
        **({"mean_rank": findings.mean_ranks[place]} if findings.mean_ranks else {}),
        **entry.result.to_dict(),
        "first_place_share": standing.first_place_share,
        "rank_interval": list(standing.interval),
        "rank_confidence": list(findings.rank_confidence[place]),
    }


def _winner(winner: Winner) -> Document:
    return {
        "name": winner.name,
        "clear": winner.clear,
        "p_value": winner.p_value,
        "contenders": list(winner.contenders),
        "reason": winner.reason,
    }


def _pair(pair: Pair) -> Document:
    others = {metric: _difference(each) for metric, each in pair.others.items()}
    return {"a": pair.a, "b": pair.b, **_difference(pair.difference), **others}


def _difference(difference: Difference) -> Document:
    return {
        "difference": difference.value,
        "interval": difference.interval and list(difference.interval),
        "values": list(difference.values),
        "p_value": difference.p_value,
        "p_adjusted": difference.p_adjusted,
        "distinguishable": difference.distinguishable,
        "reason": difference.reason,
    }


def _non_inferiority(submission: NonInferiority) -> Document:
    _, *other_metrics = submission.by_metric
    others = {metric: _margin_test(submission.by_metric[metric]) for metric in other_metrics}
    return {"name": submission.name, **_margin_test(submission.ranked), **others}


def _margin_test(test: MarginTest) -> Document:
    return {
        "difference": test.difference,
        "interval": test.interval and list(test.interval),
        "values": list(test.values),
        "non_inferior": test.non_inferior,
        "reason": test.reason,
    }


def _stability(names: Sequence[str], stability: Stability) -> Document:
    tau = stability.kendall_tau
    return {
        "kendall_tau": tau and {"median": tau.median, "interval": [tau.lower, tau.upper]},
        "submissions": [
            {
                "name": name,
                "rank": standing.rank,
                "first_place_share": standing.first_place_share,
                "rank_interval": list(standing.interval),
                "rank_frequencies": list(standing.frequencies),
            }
            for name, standing in zip(names, stability.standings, strict=True)
        ],
    }
