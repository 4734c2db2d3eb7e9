"""Plain text for people: counts, short lists, suggestions, aligned tables and progress bars."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

BLANK_GROUP = "(blank)"
"""The name of the group whose cells are empty."""
Item = TypeVar("Item")


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: object, longest: int = 80) -> str:
    """A user's text in quotes, cut in the middle when it is long."""
    shown = str(text)
    if len(shown) > longest:
        shown = f"{shown[: longest // 2]}...{shown[-longest // 2 :]}"
    return f"'{printable(shown)}'"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 frame', '1,200 frames'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_few(items: Sequence[object], most: int = 5) -> str:
    """The first items in quotes, and how many more there are."""
    shown = ", ".join(quoted(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def listed(names: Sequence[str], most: int | None = None) -> str:
    """'a', 'a and b', 'a, b and c'. Past `most` names, the rest are counted."""
    if most and len(names) > most:
        names = [*names[:most], counted(len(names) - most, "other")]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capitalised(text: str) -> str:
    """A text that starts a sentence. Its other letters stay as they are."""
    return text[:1].upper() + text[1:]


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty if none is near."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word[:200].casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[nearest[0]])}?" if nearest else ""


def flag(name: str) -> str:
    """The command-line flag of a setting: ppv_rule is --ppv-rule."""
    return f"--{name.replace('_', '-')}"


def figure(value: float | None) -> str:
    """A metric to four decimals, or a dash where there is none."""
    return "-" if value is None else f"{value:.4f}"


def threshold_text(threshold: float) -> str:
    """The shortest text that reads back as the same number, and so flags exactly the same cases.

    A threshold is often one case's own score, which any rounding up would leave out.
    """
    return repr(float(threshold)).removesuffix(".0")


def percent(share: float) -> str:
    """A share that a user set: 0.925 is 92.5%."""
    return f"{share * 100:g}%"


def natural(name: str) -> tuple[object, str]:
    """A sort key that puts fold_2 before fold_10. Ties, such as 007 and 7, go by their text."""
    from natsort import natsort_key

    return natsort_key(name[:1000]), name  # Python refuses to read thousands of digits


def span(bounds: Sequence[float] | None, style: str = ".4f") -> str:
    """An interval, or a dash where there is none."""
    return "-" if bounds is None else f"{bounds[0]:{style}} to {bounds[1]:{style}}"


def p_text(p_value: float | None) -> str:
    """A p-value as papers print it. One under 0.05 is never rounded up to that level."""
    if p_value is None:
        return "-"
    if p_value < 0.001:
        return "< 0.001"
    return "< 0.05" if 0.0495 <= p_value < 0.05 else f"{p_value:.3f}"


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Rows under a header row. The first `text_columns` align left, the others right."""
    from tabulate import tabulate

    cells = [[printable(cell) for cell in row] for row in rows]
    sides = ["left" if place < text_columns else "right" for place in range(len(cells[0]))]
    # Parsing numbers would print the id 007 as 7. The header goes in as a row, since tabulate
    # widens every column that has a heading, and the widest tables would not fit a terminal.
    rule, header, *body, _ = tabulate(cells, colalign=sides, disable_numparse=True).split("\n")
    return "\n".join([header, rule, *body])


def wrapped(text: str, indent: str = "") -> str:
    """A paragraph in lines of at most 100 characters."""
    from textwrap import fill

    return fill(
        printable(text),
        100,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def track(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a bar on a terminal's standard error that vanishes when they end."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich import console, markup, progress

    yield from progress.track(
        items,
        description=markup.escape(title),
        total=total,
        console=console.Console(stderr=True),
        transient=True,
    )
