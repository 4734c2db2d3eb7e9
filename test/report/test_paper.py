"""Figures at the width asked for, and tables in a two-column article."""

import re
import shutil
import subprocess
from functools import partial

import pytest
from PIL import Image

from rarescore.report.charts import curves, heatmap, number, records
from rarescore.report.drawing import render
from rarescore.report.latex import to_latex
from rarescore.report.parts import ReportTable
from support.commands import skip_unless
from support.reports import FORMULA, MARKUP, typeset


@pytest.mark.xdist_group("reports")
@pytest.mark.parametrize(
    ("name", "width"), [("many", 88), ("events", 88), ("one", 120), ("two", 180)]
)
def test_figures_have_the_width_asked_for_and_no_text_under_6_points(name, width, request):
    report, points = request.getfixturevalue(name), width * 72 / 25.4
    assert len(report.figures) >= 7
    for figure in report.figures:
        path = report.folder / f"figures/{figure}.svg"
        svg = path.read_text(encoding="utf-8")
        size = re.search(r'width="(.*?)pt" height="(.*?)pt" viewBox="\S+ \S+ (\S+)', svg)
        wide, high, box = map(float, size.groups())
        assert wide == pytest.approx(points, abs=0.01) and high < 650, figure
        assert min(map(float, re.findall(r'font-size="([\d.]+)', svg))) * wide / box >= 6, figure
        page = re.search(rb"/MediaBox ?\[0 0 (\S+)", path.with_suffix(".pdf").read_bytes())
        assert float(page[1]) == pytest.approx(points, abs=0.01)
        with Image.open(path.with_suffix(".png")) as image:
            assert image.width / image.info["dpi"][0] * 25.4 == pytest.approx(width, abs=0.1)


def test_every_column_has_its_name_at_any_width():
    names = [f"team {letter}" for letter in "abcdefghijk"]
    for millimetres in range(80, 100):
        svg = render(partial(heatmap, names, ["x", "y"], [[0.5] * 11] * 2, "AUROC"), millimetres)
        assert re.findall(">(team .)<", svg) == names, millimetres


def test_a_figure_of_the_first_submissions_says_so():
    teams = [f"team {n}" for n in range(100)]
    rows = [row for n in range(100) for row in records(team=n, kind="line", x=[0, 1], y=[0, 1])]
    axes = number("x", "x"), number("y", "y")
    for draw in (
        partial(heatmap, ["a", "b"], teams, [[0.5, 0.5]] * 100, "AUROC"),
        partial(curves, teams, rows, *axes, []),
    ):
        svg = render(draw, 88)
        assert re.findall(r">(team \d+)<", svg) == teams[:30]
        assert ">The first 30 of 100 submissions<" in svg


def test_a_latex_table_that_ends_early_says_so():
    latex = to_latex(ReportTable("t", "Cases.", ["number"], [[n] for n in range(9)], most_rows=4))
    assert latex.count(r"\hfill") == 4 and "the first 4 of 9 rows" in latex


def test_every_table_fits_a_column(report, tmp_path):
    tables = sorted(shutil.copytree(report.folder / "tables", tmp_path / "tables").glob("*.tex"))
    assert len(tables) >= 4
    typeset(tmp_path, "\n".join(rf"\input{{tables/{path.name}}}" for path in tables))


def test_pairs_break_across_pages_and_a_leaderboard_floats(many, tmp_path):
    shutil.copytree(many.folder / "tables", tmp_path, dirs_exist_ok=True)
    assert typeset(tmp_path, r"\input{pairs}", "letterpaper") >= 3
    layouts = re.findall(r"begin\{tabular}.*", (tmp_path / "pairs.tex").read_text("utf-8"))
    assert len(set(layouts)) == 1  # a pair's verdict stands beside its difference
    latex = (tmp_path / "leaderboard.tex").read_text("utf-8")
    assert re.findall(r"\d+ to \d+", latex) == [r["could rank"] for r in many.table("leaderboard")]
    for kind in ("table", "table*"):
        typeset(tmp_path, rf"Text.\begin{{{kind}}}\caption{{A}}\input{{leaderboard}}\end{{{kind}}}")
    assert r"\rarescoretext{深圳大学}{ShenZhenDaXue}" in (tmp_path / "pairs.tex").read_text("utf-8")
    assert "'深圳大学'" in many.notes and "--names" in many.notes


@pytest.mark.parametrize("table", ["leaderboard", "pairs", "groups"])
def test_latex_holds_the_figures(many, table):
    latex = (many.folder / f"tables/{table}.tex").read_text("utf-8")
    lines = [line for line in latex.splitlines() if r"\hfill" in line]
    key = {"leaderboard": "PPV@90RECALL", "pairs": "a minus b", "groups": "Score"}[table]
    for line, row in zip(lines, many.table(table), strict=False):
        assert f"{row[key]:.4f}" in line.replace("--", "-") or abs(row[key]) < 5e-5
    assert len(lines) >= len(many.table(table))


def test_any_text_and_any_number_of_columns_can_be_set(tmp_path):
    letters = "".join(map(chr, range(0x20, 0x180)))
    names = [MARKUP, FORMULA, "Ελλάδα Москва 서울 😀", "e\u0301 \x1b[2J", "", "%" * 90, "W" * 200]
    names += [letters[first : first + 9] for first in range(0, len(letters), 9)]
    rows = [[name, -1234.5678, 10**9, 1e-300, None, *[0.5] * 20] for name in names]
    header = [FORMULA, "M" * 60, *(f"metric {n}" for n in range(23))]
    tables = (
        ReportTable("a", MARKUP + FORMULA, header, rows),
        ReportTable("b", "", header, rows, grouped=1),
    )
    latex = "".join(map(to_latex, tables))
    assert r"\input{x}" not in latex and "\x1b" not in latex
    typeset(tmp_path, latex)


def test_csv_text_is_no_formula_and_no_terminal_escape():
    text = ReportTable("t", "", ["\x1b]0;a\x07"], [["=1+1"], ["\x1b[2Jb"], [-0.5]]).to_csv()
    assert text.splitlines() == [r"\x1b]0;a\x07", "'=1+1", r"\x1b[2Jb", "-0.5"]


def test_a_word_that_must_break_gets_a_hyphen_and_a_heading_leaves_no_letter_alone(tmp_path):
    latex = to_latex(
        ReportTable("a", "", ["name", "a minus b"], [["long" * 20, -1e5], ["x_y" * 30, 0.5]])
    )
    assert r"l\-o\-n\-g" in latex and r"\_\allowbreak{}" in latex and "a minus~b" in latex
    typeset(tmp_path, latex)


def printed(folder, table, body):
    """The lines of a table as they stand on the pages. In `body`, TABLE is its place."""
    skip_unless(shutil.which("pdftotext"), "needs pdftotext")
    typeset(folder, body.replace("TABLE", to_latex(table)))
    command = ["pdftotext", "-raw", folder / "paper.pdf", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("grouped", [0, 1])
def test_a_float_has_its_header_once_and_running_text_repeats_it(grouped, tmp_path):
    rows = [["east" if n < 35 else "west", f"team{n}", 0.5] for n in range(40)]
    table = ReportTable("t", "", ["centre", "submission", "Score"], rows, grouped=grouped)
    for body, headers in ((r"Text.\begin{table}TABLE\end{table}", 1), ("TABLE", 2)):
        text = printed(tmp_path, table, body)
        assert text.count("submission") == headers
        assert (text.count("east"), text.count("west")) == ((headers, 1) if grouped else (35, 5))
        assert re.findall(r"team\d+", text) == [row[1] for row in rows]


@pytest.mark.parametrize("before", range(7))
def test_an_estimate_and_its_bounds_stay_in_one_part(before):
    header = ["submission", *["count"] * before, "value", "95% lower", "95% upper"]
    latex = to_latex(ReportTable("t", "", header, [["Heidelberg", *[0.9] * before, 0.2, 0.1, 0.3]]))
    for line in re.findall(r"Heidelberg.*", latex):
        assert re.findall(r"0\.[123]", line) in ([], ["0.2", "0.1", "0.3"])
    assert "0.3000" in latex


def test_a_table_is_in_parts_only_where_it_finds_too_little_width(tmp_path):
    table = ReportTable("t", "", ["submission", *"abcdefghi"], [["Heidelberg", *[0.5] * 9]])
    for kind, parts in (("table", 2), ("table*", 1)):
        text = printed(tmp_path, table, rf"Text.\begin{{{kind}}}TABLE\end{{{kind}}}")
        assert (text.count("submission"), text.count("0.5000")) == (parts, 9)
