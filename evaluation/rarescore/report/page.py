"""Sections as one HTML page. Charts are inline SVG, so it needs no script and no network."""

import re
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rarescore.display import printable
from rarescore.report.parts import Figure, Section, Table, cell_text


def page_text(
    title: str,
    notices: Sequence[str],
    sections: Sequence[Section],
    drawn: Mapping[str, bytes],
    *,
    linked: bool,
) -> str:
    """`drawn` holds each figure's SVG. With `linked`, captions link to the figures' files."""
    environment = Environment(
        loader=PackageLoader("rarescore.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell_text, "printable": printable}
    environment.tests |= {
        "figure": lambda item: isinstance(item, Figure),
        "table": lambda item: isinstance(item, Table),
    }
    charts = {name: Markup(_with_own_ids(svg.decode(), name)) for name, svg in drawn.items()}
    template = environment.get_template("page.html")
    return template.render(
        title=title, notices=notices, sections=sections, charts=charts, linked=linked
    )


def _with_own_ids(svg: str, name: str) -> str:
    """Every chart numbers its clip paths and gradients from 1, and one page holds them all."""
    return re.sub(r"<[^>]+>", lambda tag: re.sub(r'( id="|url\(#)', rf"\g<1>{name}-", tag[0]), svg)
