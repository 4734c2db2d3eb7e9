"""Writing a report as a user would, and reading its tables and its charts' data back."""

import base64
import contextlib
import csv
import io
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import vl_convert
from PIL import Image

from rarescore.files.output import unguarded
from rarescore.report import assemble
from rarescore.report.parts import Figure
from support.commands import run, skip_unless

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", '=1+1 & \\input{x} "]'
TISSUE = 120, 40, 40

# For each visible chart: its marks, its smallest text in pixels, and labels that are cut off by
# its edge or that run into one another. Turned labels have boxes that overlap though they do not.
CHARTS = """all => all.filter(svg => svg.checkVisibility()).map(svg => {
    const frame = svg.getBoundingClientRect(), box = each => each.getBoundingClientRect();
    const texts = [...svg.querySelectorAll('text')]
        .filter(text => text.textContent && text.getAttribute('opacity') !== '0');
    const scale = frame.width / svg.viewBox.baseVal.width;
    const level = texts.filter(text => !/rotate\\(315/.test(text.getAttribute('transform')))
        .map(text => [text.textContent, box(text)]);
    return {
        name: svg.closest('figure').id,
        marks: [...svg.querySelectorAll('.role-mark > *')].filter(m => box(m).width > 0).length,
        smallest: scale * Math.min(...texts.map(t => parseFloat(t.getAttribute('font-size')))),
        faults: [
            ...level.filter(([, b]) => b.left < frame.left - 1 || b.right > frame.right + 1
                || b.top < frame.top - 1 || b.bottom > frame.bottom + 1).map(([text]) => text),
            ...level.flatMap(([one, a], n) => level.slice(0, n).filter(([, b]) =>
                Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1.5 * scale
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1.5 * scale
            ).map(([other]) => `${one} on ${other}`)),
        ],
    };
})"""


class Report(NamedTuple):
    folder: Path
    document: dict
    figures: dict
    notes: str

    @property
    def submissions(self):
        return self.document.get("submissions", [self.document])

    @property
    def names(self):
        """The display names, best first."""
        own = [each["name"] for each in self.submissions]
        if not (self.folder / "tables/names.csv").exists():
            return own
        shown = {row["name"]: row["display_name"] for row in self.table("names")}
        return [shown[name] for name in own]

    @property
    def text(self):
        return (self.folder / "index.html").read_text(encoding="utf-8")

    def table(self, name):
        """Rows as dicts. Numbers are floats, and blanks are None."""
        with (self.folder / f"tables/{name}.csv").open(encoding="utf-8", newline="") as stream:
            header, *rows = csv.reader(stream)
        assert rows
        keys = list(map(unguarded, header))
        return [dict(zip(keys, map(_cell, row), strict=True)) for row in rows]

    def data(self, name, **wanted):
        """The rows of a chart's data that have the wanted values."""
        spec = self.figures[name].draw(500)
        rows = spec.get("vconcat", [spec])[0]["data"]["values"]
        return [row for row in rows if wanted.items() <= row.items()]


def _cell(text):
    try:
        return float(text)
    except ValueError:
        return unguarded(text) or None


def blank_png_and_pdf():
    """A context in which only a figure's SVG is drawn, which halves the time of a report.

    With RARESCORE_DRAW_ALL, as in CI, everything is drawn.
    """
    if os.environ.get("RARESCORE_DRAW_ALL"):
        return contextlib.nullcontext()
    Image.new("RGB", (1, 1)).save(png := io.BytesIO(), "PNG")
    return mock.patch.multiple(
        vl_convert, svg_to_png=lambda *_, **__: png.getvalue(), svg_to_pdf=lambda *_, **__: b""
    )


def write_report(folder, *words, all_formats=False):
    """Run `score` or `compare` with a report, and keep the figures that it drew.

    Their PNG and PDF files are blank without `all_formats`.
    """
    seen, original = [], assemble.sections_of

    def sections_of(*arguments):
        seen.extend(original(*arguments))
        return seen

    formats = contextlib.nullcontext() if all_formats else blank_png_and_pdf()
    with mock.patch.object(assemble, "sections_of", sections_of), formats:
        outcome = run(*words, "--report", folder, "--json")
    items = [item for section in seen for item in section.items]
    figures = {item.name: item for item in items if isinstance(item, Figure)}
    return Report(Path(folder), outcome.json, figures, outcome.err)


def typeset(folder, body, options="a4paper"):
    """The number of pages. An error, an overfull box or a missing character fails."""
    skip_unless(shutil.which("pdflatex"), "needs pdflatex with booktabs")
    (folder / "paper.tex").write_text(
        rf"\documentclass[twocolumn,{options}]{{article}}\usepackage{{booktabs}}"
        f"\n\\begin{{document}}\n{body}\n\\end{{document}}\n",
        encoding="utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120, check=False)
    log = (folder / "paper.log").read_text(encoding="latin-1")
    assert re.findall(r"(?m)^(?:!|Overfull|Missing character|.*Float too large).*\n.*", log) == []
    assert done.returncode == 0
    return int(re.search(r"\((\d+) pages?", log)[1])


def rows_pictured(report, figure):
    """The rows of the labels whose images a figure shows, told by their colours."""
    colours = np.array([colour_of(row) for row in range(810)])
    urls = (row["url"] for row in report.data(figure, kind="picture"))
    images = (Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in urls)
    return [int(np.abs(colours - image.getpixel((4, 4))).sum(axis=1).argmin()) for image in images]


def colour_of(row):
    return 8 * (row % 30), 8 * (row // 30), 128


def write_plain_images(names, size=(120, 90)):
    Path("images").mkdir()
    for name in names:
        Image.new("RGB", size, TISSUE).save(f"images/{name}")


def pixels_of(picture):
    return np.array(Image.open(io.BytesIO(picture.jpeg)), int)


def figures_of(document, metric):
    return [document[metric + end] for end in ("", " 95% CI Lower Bound", " 95% CI Upper Bound")]


def write_coloured_images(folder, names):
    """An image for each name, whose colour tells its row."""
    (folder / "images").mkdir()
    for row, name in enumerate(names):
        pixels = np.full((12, 16, 3), colour_of(row), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / "images" / name)
