"""The engine's figures as text for the terminal."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from rarescore.display import aligned, figure, first_few, printable, span, wrapped
from rarescore.scoring.estimates import Figures, names_by_method
from rarescore.scoring.matched import EstimateMethod
from rarescore.scoring.results import WORDING, Estimate, Result
from rarescore.scoring.weighted_score import SCORE


def headline(result: Result) -> str:
    """The Score, what the leaderboard does with it, and what chance earns."""
    text = f"Score {figure(result.score)}: the leaderboard ranks on this."
    if result.settings.by_mean_rank:
        text = f"Score {figure(result.score)}. The leaderboard ranks on the mean of the ranks."
    if not result.ranked.higher_is_better:
        text += " Lower is better."
    if result.ranked.chance is not None:
        text += f" Chance would score about {figure(result.ranked.chance)}."
    return text


def metrics_table(
    estimates: Mapping[str, Estimate],
    *,
    method: EstimateMethod = "full-set",
    label: Callable[[str, str], str] = lambda name, title: name,
) -> str:
    """A row per metric, under `label(key, title)`. Other estimates stand beside the full set's."""
    rows = [["", WORDING[method].heading, "95% interval", "chance", "full set"]]
    for place, (name, each) in enumerate(estimates.items()):
        shown = label(name, each.title)
        if place == 0 and name != SCORE:
            shown += " (ranked)"
        rows.append([shown, *estimate_cells(each), figure(each.chance), figure(each.full)])
    return aligned([row[:-1] if method == "full-set" else row for row in rows])


def breakdown(noun: str, parts: Mapping[str, Mapping[str, Estimate]]) -> str:
    """A row for each target or cohort, with every metric's estimate and interval."""
    names = list(dict.fromkeys(name for estimates in parts.values() for name in estimates))
    rows = [[noun, *(cell for name in names for cell in (name, "95% interval"))]]
    for part, estimates in parts.items():
        rows.append([part, *(cell for n in names for cell in estimate_cells(estimates.get(n)))])
    return aligned(rows) if names else ""


def breakdown_with_reasons(noun: str, parts: Mapping[str, Figures]) -> str:
    """A `breakdown`, and below it why a part lacks a value."""
    table = breakdown(noun, {name: each.estimates for name, each in parts.items()})
    reasons = reason_lines((name, each.reason) for name, each in parts.items())
    return "\n".join([table, *reasons])


def estimates_in_words(parts: Mapping[str, Figures]) -> str:
    """What the figures of cohorts or groups are. Where that differs, it says for which."""
    names_with = names_by_method(parts)
    if len(names_with) <= 1:
        return WORDING[next(iter(names_with), "full-set")].phrase
    *others, (commonest, _) = sorted(names_with.items(), key=lambda item: len(item[1]))
    exceptions = (f"for {first_few(names)} {WORDING[each].phrase}" for each, names in others)
    return f"{WORDING[commonest].phrase}, but {', and '.join(exceptions)}"


def reason_lines(parts: Iterable[tuple[str, str | None]]) -> list[str]:
    """From each part's name and reason, a line for each part that lacks a value."""
    return [f"{printable(name)}: {reason}" for name, reason in parts if reason]


def cohorts_table(cohorts: Mapping[str, Figures], overall: Figures) -> str:
    """The cohorts above all cases. Empty without cohorts."""
    if not cohorts:
        return ""
    parts = {**cohorts, "(all)": replace(overall, reason=None)}
    table = breakdown_with_reasons("cohort", parts)
    if overall.method == "full-set":
        return table
    return f"{table}\n{wrapped(f'Each figure is {estimates_in_words(parts)}.')}"


def estimate_cells(estimate: Estimate | None) -> list[str]:
    """The value and the interval, or dashes."""
    return [figure(estimate.value), span(estimate.interval)] if estimate else ["-", "-"]
