"""What readers do with a page, in Chromium and in Firefox."""

import shutil

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from support.commands import run
from support.reports import CHARTS
from support.simulate import write


def test_no_label_of_a_chart_is_cut_off_or_covered(one, in_each_browser):
    page = in_each_browser(one.folder / "index.html")
    charts = page.eval_on_selector_all(".chart svg", CHARTS)
    assert len(charts) >= 5
    assert [chart for chart in charts if chart["faults"] or not chart["marks"]] == []


def test_downloads_work_on_a_page_that_was_sent_alone(one, in_each_browser, tmp_path):
    shutil.copy(one.folder / "index.html", tmp_path)
    page = in_each_browser(tmp_path / "index.html")
    files = {path.name: path for path in one.folder.glob("*/*")}
    assert page.eval_on_selector_all("a[download]", "all => all.length") == len(files)
    for name in ("roc.svg", "metrics.csv", "metrics.tex", "roc.pdf"):
        assert page.download(name).read_bytes() == files[name].read_bytes()
    for name in ("roc.png", "misses-images.png"):  # the browser draws these
        with Image.open(page.download(name)) as drawn, Image.open(files[name]) as file:
            assert drawn.size == pytest.approx(file.size, abs=3)
            assert drawn.info.get("dpi") == pytest.approx((300, 300), abs=0.01)
            small = [np.array(each.convert("RGB").resize((40, 20)), int) for each in (drawn, file)]
        assert np.abs(small[0] - small[1]).max() < 15 < np.ptp(small[0])


def test_a_printout_is_the_same_while_a_picture_is_enlarged(one, in_each_browser):
    page = in_each_browser(one.folder / "index.html")

    def printed():
        sheets = pypdfium2.PdfDocument(page.pdf())
        return np.array([sheet.render(0.3, grayscale=True).to_numpy() for sheet in sheets], int)

    plain = printed()
    page.click(".picture button")
    assert page.evaluate("document.querySelector('dialog').open")
    assert np.ptp(plain, axis=(1, 2)).min() > 50
    assert np.array_equal(printed(), plain)


@pytest.fixture
def timeline(here):
    """A long event that was found, with short missed ones on top of it and just after it."""
    header, found = "video_id,start,end,label\n", "v,0,59999,polyp\nv,99000,99999,polyp\n"
    starts = [*range(5_000, 60_000, 7_777), 60_010]
    write(here / "t.csv", header + found + "".join(f"v,{n},{n + 5},polyp\n" for n in starts))
    write(here / "p.csv", header + found)
    assert run("score", "p.csv", "--labels", "t.csv", "--timeline", "all.html").code == 0
    return here / "all.html"


def test_pointing_reads_the_event_that_is_drawn_there(timeline, in_each_browser):
    page = in_each_browser(timeline)
    marks = page.eval_on_selector_all(
        '.lane i[title$="missed"]',
        """all => (all[0].scrollIntoView({ block: "center" }), all.map(mark => {
            const { left, top } = mark.getBoundingClientRect();
            return [mark.title, Math.round(left), Math.round(top + 5)];
        }))""",
    )
    assert len(marks) == 9

    def read_at(x, y):
        page.mouse.move(x, y)
        return page.inner_text("#readout").splitlines()[0]

    for title, left, y in marks:
        assert [read_at(left, y), read_at(left + 1, y)] == [title, title]
        assert read_at(left - 2, y) == "polyp, frames 0 to 59999: true, found"


@pytest.mark.parametrize("clicks", [1, 2])
def test_back_keeps_the_place_after_a_link_to_a_section(events, in_each_browser, clicks):
    page = in_each_browser(events.folder / "index.html")
    page.click("#videos tr:nth-child(5) button")
    page.click("#zoom-in")

    def seen():
        return page.inner_text("#video"), page.inner_text("#count")

    before = seen()
    for _ in range(clicks):
        page.click("nav a")
    page.goto("about:blank")
    page.go_back()
    assert seen() == before
    page.reload()
    assert seen() == before
