"""Warnings on figures that mean less than they seem to. They are public, so they name no case."""

from collections.abc import Mapping, Sequence

from rarescore.display import first_few
from rarescore.scoring.bootstrap import Bootstrap
from rarescore.scoring.estimates import Figures
from rarescore.scoring.matched import Term
from rarescore.scoring.paired import FEWEST_UNITS
from rarescore.scoring.results import Estimate


def about_undefined(terms: Sequence[Term]) -> list[str]:
    """A warning on the rates that are 0 over 0."""
    names = [
        term.metric.name
        for term in terms
        if (undefined := term.metric.kind.undefined)
        and undefined(term.cases, **term.metric.arguments)
    ]
    if not names:
        return []
    return [
        f"Every case gets the same decision, so {first_few(list(dict.fromkeys(names)))} is 0 over "
        "0, and counts as 0."
    ]


def about_percentiles(estimates: Mapping[Term, Estimate], bootstrap: Bootstrap) -> list[str]:
    """Warnings on the intervals of these terms, which are plain percentiles of RARE25's draws."""
    found = []
    flat = [
        f"{term.metric.name} for {term.target}" if term.target else term.metric.name
        for term, estimate in estimates.items()
        # A term that is not published on its own matters only if all its metric's terms are flat.
        if (estimate.lower == estimate.upper if term.target else _all_flat(term, estimates))
    ]
    if flat:
        found.append(
            f"The 95% interval of {first_few(list(dict.fromkeys(flat)))} has no width, since "
            "nearly every bootstrap sample gives the same value. That does not make the value "
            "certain."
        )
    scarce = {
        unit.split()[-1]  # without its class, which would tell of the labels
        for cases in dict.fromkeys(term.cases for term in estimates)
        for unit, count in bootstrap.units_per_class(cases).items()
        if count < FEWEST_UNITS
    }
    if scarce:
        found.append(
            f"A class has under {FEWEST_UNITS} {min(scarce)}s, so the bootstrap's intervals are "
            "too narrow."
        )
    return found


def _all_flat(term: Term, estimates: Mapping[Term, Estimate]) -> bool:
    own = (each for other, each in estimates.items() if other.metric.name == term.metric.name)
    return all(each.lower == each.upper for each in own)


def of_all_figures(overall: Figures, cohorts: Mapping[str, Figures]) -> list[str]:
    """The warnings on all cases, and then those on the cohorts."""
    return [
        *([overall.reason] if overall.reason else []),
        *overall.cautions,
        *about_parts("cohort", cohorts, overall),
    ]


def about_parts(noun: str, parts: Mapping[str, Figures], overall: Figures) -> list[str]:
    """Each warning that all cases do not have, once, with the cohorts or groups that it is for."""
    parts_with: dict[str, list[str]] = {}
    for name, figures in parts.items():
        for caution in figures.cautions:
            parts_with.setdefault(caution, []).append(name)
    return [
        f"In the {noun}{'s' * (len(names) > 1)} {first_few(names)}: {caution}"
        for caution, names in parts_with.items()
        if caution not in overall.cautions
    ]
