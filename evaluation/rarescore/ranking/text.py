"""A comparison's findings as text for the terminal."""

from itertools import pairwise

from rarescore.display import aligned, figure, p_text, printable, span, wrapped
from rarescore.ranking import margin_wording, wording
from rarescore.ranking.model import Findings
from rarescore.ranking.non_inferiority import Margin, MarginTest
from rarescore.ranking.pairs import Pair
from rarescore.scoring.estimate import WORDING
from rarescore.scoring.result import rounded

_MOST_PAIRS = 10
"""With more pairs than this, only neighbours on the leaderboard are shown."""


def ranking_text(findings: Findings) -> str:
    """The leaderboard, the verdicts, any groups, and what was rejected or warned of."""
    parts = [_leaderboard(findings)] if findings.entries else []
    if findings.pairs:
        cautions = [*wording.cautions(findings), *wording.notes_on_pairs(findings)]
        parts.append("\n".join([_verdicts(findings), *map(wrapped, cautions)]))
    if findings.margin and findings.non_inferiority:
        parts.append(_non_inferiority(findings, findings.margin))
    parts += [
        f"{printable(entry.name)}\n{text}"
        for entry in findings.entries
        if (text := entry.result.groups_text())
    ]
    closing = [f"Rejected {each.name}: {each.reason}" for each in findings.rejected]
    warnings = wording.shared_warnings(findings, where="in each submission's warnings in --json")
    closing += [f"Warning{each.whom}: {each.text}" for each in warnings]
    closing += [f"Signature: {entry.result.signature}" for entry in findings.entries[:1]]
    return "\n\n".join([*parts, "\n".join(map(printable, closing))])


def _leaderboard(findings: Findings) -> str:
    first = findings.entries[0].result
    _, *other_metrics = first.estimates
    header = ["rank", "submission", *(["mean rank"] if findings.mean_ranks else [])]
    header += ["Score", "95% interval", *other_metrics, "first in", "could rank"]
    rows = [_leaderboard_row(findings, place) for place in range(len(findings.entries))]

    legend = [f"Score is {first.ranked.title} ({WORDING[first.method].name})."]
    if tau := findings.overall.kendall_tau:
        legend.append(f"Kendall's tau of a sample with this order: median {tau.median:.2f}.")
    if findings.pairs:
        whose = "true rank by the Score" if findings.mean_ranks else "true rank"
        legend.append(f'"Could rank" holds the {whose} with 95% confidence.')
    legend.append(wording.ties_note([findings.overall]))
    return f"{aligned([header, *rows], text_columns=2)}\n{wrapped(' '.join(legend))}"


def _leaderboard_row(findings: Findings, place: int) -> list[str]:
    entry, standing = findings.entries[place], findings.overall.standings[place]
    decimals = entry.result.settings.decimals
    score, *others = (figure(rounded(e.value, decimals)) for e in entry.result.estimates.values())
    return [
        str(standing.rank),
        entry.name,
        *([f"{findings.mean_ranks[place]:.2f}"] if findings.mean_ranks else []),
        score,
        span(entry.result.ranked.interval),
        *others,
        f"{standing.first_place_share:.1%}",
        span(findings.rank_confidence[place], "d"),
    ]


def _verdicts(findings: Findings) -> str:
    basis = f"The test resamples {findings.unit}s."
    who_won = wrapped(wording.who_won(findings))
    assert findings.winner is not None
    if sentence := wording.verdict_on_two(findings):
        agrees_with_ranks = set(findings.leaders) <= set(findings.winner.contenders)
        lines = [printable(sentence), basis]
        return "\n".join(lines if agrees_with_ranks else [who_won, *lines])
    reasons = [wrapped(each) for each in findings.further_reasons]
    if all(pair.reason for pair in findings.pairs):
        return "\n".join([who_won, *reasons])

    pairs = shown = findings.pairs
    if len(pairs) > _MOST_PAIRS:
        neighbours = set(pairwise(findings.names))
        shown = tuple(pair for pair in pairs if (pair.a, pair.b) in neighbours)
    header = ["a", "b", "a's", "b's", "a minus b", "95% interval", "Holm p", "distinguishable"]
    table = aligned([header, *map(_pair_row, shown)], text_columns=2)
    differing = sum(1 for pair in pairs if pair.of_winner or pair.distinguishable)
    rest = " Neighbours are shown; --json has all." if len(shown) < len(pairs) else ""
    summary = f"{differing} of {len(pairs)} pairs differ in {findings.tested}.{rest} {basis}"
    return "\n".join([who_won, "", table, wrapped(summary), *reasons])


def _pair_row(pair: Pair) -> list[str]:
    return [
        pair.a,
        pair.b,
        *map(figure, pair.difference.values),
        f"{pair.difference.value:+.4f}",
        span(pair.difference.interval),
        p_text(pair.p_adjusted),
        wording.pair_verdict(pair.difference, of_winner=pair.of_winner),
    ]


def _non_inferiority(findings: Findings, margin: Margin) -> str:
    header = ["submission", "metric", "value", "reference", "difference", "95% interval"]
    rows = [
        [submission.name, metric, *_margin_cells(test)]
        for submission in findings.non_inferiority
        for metric, test in submission.by_metric.items()
    ]
    sentences = margin_wording.sentences(findings)
    sentences += margin_wording.notes(findings)
    return "\n".join(
        [
            printable(f"Against {margin.reference}, with a margin of {margin.size:g}"),
            aligned([[*header, "non-inferior"], *rows], text_columns=2),
            *map(wrapped, sentences),
        ]
    )


def _margin_cells(test: MarginTest) -> list[str]:
    verdict = margin_wording.verdict_cell(test)
    return [*map(figure, test.values), f"{test.difference:+.4f}", span(test.interval), verdict]
