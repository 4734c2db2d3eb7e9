"""The page in Chromium, at the widths of a desktop, a phone and a printed sheet."""

import re

import pytest

from rarescore.display import p_text
from rarescore.report.parts import cell_text
from support.reports import CHARTS, FORMULA, MARKUP

A4_LESS_MARGINS = 680


@pytest.mark.parametrize(
    ("width", "media", "smallest"),
    [(1280, "screen", 11), (360, "screen", 8.5), (A4_LESS_MARGINS, "print", 8)],
)
def test_the_page_fits(report, browse, width, media, smallest):
    page = browse(report.folder / "index.html", width)
    page.emulate_media(media=media)
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    charts = page.eval_on_selector_all(".chart svg", CHARTS)
    assert [chart["name"] for chart in charts] == [
        f"figure-{name}" for name, figure in report.figures.items() if not figure.pictures
    ]
    assert len(charts) >= 5
    for chart in charts:
        assert chart["marks"] > 0 and chart["smallest"] >= smallest and not chart["faults"], chart
    if width > 360:  # on a phone, a wide table scrolls by itself
        edges = "all => all.map(table => table.getBoundingClientRect().right)"
        assert max(page.eval_on_selector_all("table", edges)) <= width + 0.5


def test_the_page_shows_what_the_tables_files_hold(report, browse):
    page = browse(report.folder / "index.html")
    cells = "all => all.map(row => [...row.cells].map(cell => cell.textContent))"
    names = [path.stem for path in report.folder.glob("tables/*.csv")]
    assert len(names) == page.locator("figure.table").count() >= 4
    for name in (name for name in names if not name.startswith("pairs")):
        header = page.eval_on_selector_all(f"#table-{name} thead tr", cells)[0]
        shown = page.eval_on_selector_all(f"#table-{name} tbody tr", cells)
        rows = report.table(name)
        if f"has the first 200 of {len(rows)} rows" in page.inner_text(f"#table-{name} figcaption"):
            rows = rows[:200]
        for texts, row in zip(shown, rows, strict=True):
            for text, value in zip(texts, map(row.get, header), strict=True):
                if isinstance(value, float) and text != "infinite":
                    error = 0.0501 if abs(value) >= 10 else 5.01e-5
                    assert float(text.replace(",", "")) == pytest.approx(value, abs=error)
                else:
                    assert text == cell_text(value)


@pytest.mark.parametrize(("name", "metric"), [("pairs", None), ("pairs-auroc", "AUROC")])
def test_a_pair_is_listed_under_both_of_its_submissions(many, page_of_many, name, metric):
    page = page_of_many
    groups = """all => all.flatMap(each => [...each.querySelectorAll('tbody tr')].map(row =>
        [each.querySelector('summary :not(.key)'), ...row.cells].map(cell => cell.textContent)))"""
    rows = page.eval_on_selector_all(f"#table-{name} details", groups)
    listed = {(team, rival): [verdict, *cells] for team, verdict, rival, *cells in rows}
    shown = dict(zip((each["name"] for each in many.submissions), many.names, strict=True))
    assert len(rows) == len(listed) == 27 * 26
    for pair in many.document["pairs"]:
        test, a, b = pair[metric] if metric else pair, shown[pair["a"]], shown[pair["b"]]
        gap, (low, high) = test["difference"], test["interval"]
        for key, figures in (
            ((a, b), [test["values"][1], gap, low, high]),
            ((b, a), [test["values"][0], -gap, -high, -low]),
        ):
            verdict = "better than" if figures[1] > 0 else "worse than"
            assert listed[key][0] == (verdict if test["distinguishable"] else "cannot be told from")
            assert list(map(float, listed[key][1:-1])) == pytest.approx(figures, abs=5.01e-5)
            assert listed[key][-1] == p_text(test["p_adjusted"])


def test_names_stay_text(page_of_many):
    page = page_of_many
    assert MARKUP in page.inner_text("body") and FORMULA in page.inner_text("body")
    assert page.locator("img:not(.picture img)").count() == 0
    assert page.locator("script").count() == 1


def test_a_phone_keeps_names_and_signs_in_view(many, browse):
    page = browse(many.folder / "index.html", 360)
    page.click("#unfold")
    page.eval_on_selector_all(".scrolls", "all => all.forEach(each => each.scrollLeft = 999)")
    hidden = """all => all.filter(cell => {
        const box = cell.getBoundingClientRect();
        return box.left < 0 || box.right > 360 || cell.scrollWidth > cell.clientWidth;
    }).map(cell => cell.textContent)"""
    assert page.evaluate("document.querySelector('#table-leaderboard .scrolls').scrollLeft") > 0
    for cells in ("#table-pairs td", "#table-leaderboard td.text"):
        assert page.locator(cells).count() >= 27
        assert page.eval_on_selector_all(cells, hidden) == []


def test_without_javascript_the_downloads_lead_to_the_folder(one):
    links = re.findall(r'<a download="[^"]+" href="([^"]+)"', one.text)
    assert sorted(one.folder / link for link in links) == sorted(one.folder.glob("*/*"))


def test_no_axis_stands_without_a_chart(page_of_many):
    page = page_of_many
    for name, panels in (("roc", 27), ("reliability", 26)):
        for screen in ("wide", "narrow"):
            chart = page.locator(f"#figure-{name} .{screen}")
            assert chart.locator(".role-scope.cell > g").count() == panels
            assert chart.locator(".role-scope.cell .role-axis-domain").count() == panels
            assert chart.locator(".role-column-footer .role-axis").count() == 0


def test_a_printout_says_how_many_rows_it_leaves_out(many, browse):
    page = browse(many.folder / "index.html")
    page.emulate_media(media="print")
    notes = """all => all.filter(each => each.checkVisibility())
        .map(each => getComputedStyle(each, '::after').content.match(/(\\d+).* not printed/)[1])"""
    for name in ("pairs", "groups"):
        folded = page.eval_on_selector_all(f"#table-{name} details:not([open]) summary", notes)
        printed = page.locator(f"#table-{name} details[open] tbody tr").count()
        listings = 2 if name == "pairs" else 1
        assert folded and printed + sum(map(int, folded)) == listings * len(many.table(name))


def test_one_button_unfolds_all_rows_for_printing(many, browse):
    page = browse(many.folder / "index.html")
    folded = page.locator("details:not([open])")
    before = folded.count()
    page.get_by_role("button", name="Unfold all rows").click()
    assert folded.count() == 0 < before
    page.get_by_role("button", name="Fold the rows again").click()
    assert folded.count() == before
