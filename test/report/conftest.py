"""Reports on simulated submissions, written once for all tests."""

import os
import shutil
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from support import firefox, simulate
from support.commands import skip_unless
from support.reports import FORMULA, MARKUP, write_coloured_images, write_report
from support.simulate import write

LONG = "University_Hospital_Gastroenterology_Department_ensemble_run"
NAMES = [MARKUP, FORMULA, "constructor", "深圳大学", "Müller & Søn", "W" * 40]
NAMES += [f"{LONG}{n}" for n in range(4)] + [f"team-{n}" for n in range(16)]
SHARED = {"cases", "videos", "report", "comparison", "browser", "in_each_browser"}
"""The fixtures that lead to a shared report or to the browser."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of the shared reports go to one worker, so that each report is written once."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent) and SHARED & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("reports"))


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Labels, images and 27 submissions, of which the last gives no probabilities."""
    skip_unless(os.name == "posix", "needs file names that hold markup")
    folder = tmp_path_factory.mktemp("cases")
    aurocs = {f"{name}_final": 0.96 - 0.01 * place for place, name in enumerate(NAMES)}
    simulate.write_teams(folder, aurocs, 700, 110)
    table = pd.read_csv(folder / "teams/team-9_final.csv")
    logs = table.assign(score=np.log(table.score).round(1))
    logs.to_csv(folder / "teams/logs_final.csv", index=False)
    write_coloured_images(folder, table.filename)
    return folder


@pytest.fixture(scope="session")
def many(cases):
    words = "compare", cases / "teams", "--labels", cases / "labels.csv", "--by", "centre"
    words += "--preset", "rare25"
    words += "--images", cases / "images", "--figure-width", 88
    return write_report(cases / "many", *words, all_formats=True)


@pytest.fixture(scope="session")
def two(cases):
    """Without patients or centres, and with rounded figures."""
    labels = pd.read_csv(cases / "labels.csv")[["filename", "label"]]
    write(cases / "bare/labels.csv", labels.to_csv(index=False))
    write(cases / "bare/challenge.toml", "decimals = 3\n")
    teams = (cases / f"teams/{name}_final.csv" for name in ("constructor", "team-15"))
    return write_report(
        cases / "two", "compare", *teams, "--labels", cases / "bare", all_formats=True
    )


@pytest.fixture(scope="session")
def one(cases):
    words = "score", cases / "teams/team-0_final.csv", "--labels", cases / "labels.csv"
    return write_report(
        cases / "one",
        *words,
        "--images",
        cases / "images",
        "--figure-width",
        120,
        "--preset",
        "rare25",
        all_formats=True,
    )


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for number, name in enumerate("abc"):
        truth, predicted = simulate.event_pair(12, jitter=2 + 9 * number, noise_seed=number)
        write(folder / f"teams/{name}.json", predicted)
    write(folder / "truth.json", truth)
    return folder


@pytest.fixture(scope="session")
def events(videos):
    words = "compare", videos / "teams", "--labels", videos / "truth.json", "--figure-width", 88
    return write_report(videos / "three", *words, all_formats=True)


@pytest.fixture(scope="session")
def one_of_events(videos):
    words = "score", videos / "teams/c.json", "--labels", videos / "truth.json"
    return write_report(videos / "one", *words)


@pytest.fixture(params=["many", "two", "one", "events", "one_of_events"])
def report(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["many", "two", "events"])
def comparison(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    skip_unless(program, "needs Chromium or Chrome on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@contextmanager
def browsing(browser):
    """Open a page from disk, offline. Any message, error, dialog or failed request is a fault."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(path.resolve().as_uri())
        page.download = partial(download, page)
        return page

    yield open_page
    context.close()
    assert faults == []


def download(page, name):
    with page.expect_download() as started:
        page.click(f'a[download="{name}"]')
    assert started.value.suggested_filename == name
    return started.value.path()


@pytest.fixture(scope="module")
def firefox_page(tmp_path_factory):
    with firefox.running(tmp_path_factory.mktemp("firefox")) as page:
        yield page


@pytest.fixture(params=["chromium", "firefox"])
def in_each_browser(request):
    """As `browse`. The page has only the methods of `FirefoxPage`."""
    if request.param == "firefox":
        return request.getfixturevalue("firefox_page").open
    return request.getfixturevalue("browse")


@pytest.fixture
def browse(browser):
    with browsing(browser) as open_page:
        yield open_page


@pytest.fixture(scope="module")
def page_of_many(browser, many):
    """The largest page is slow to load, so the tests that only read it share it."""
    with browsing(browser) as open_page:
        yield open_page(many.folder / "index.html")
