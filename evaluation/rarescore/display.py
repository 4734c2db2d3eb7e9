"""Plain text for people: counts, short lists, suggestions and aligned tables."""

from collections.abc import Iterable, Sequence
from itertools import islice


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


def percent(share: float) -> str:
    """A share that a user set: 0.925 is 92.5%."""
    return f"{share * 100:g}%"


def natural(name: str) -> tuple[int, str]:
    """A sort key that puts 2 before 10, and text after numbers."""
    return len(name) if name.isdigit() else 99, name


def span(bounds: Sequence[float] | None, style: str = ".4f") -> str:
    """An interval, or a dash where there is none."""
    return "-" if bounds is None else f"{bounds[0]:{style}} to {bounds[1]:{style}}"


def p_text(p_value: float | None) -> str:
    """A p-value as papers print it."""
    return "-" if p_value is None else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Rows under a header row. The first `text_columns` align left, the others right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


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
