"""`collect`, against mock servers on the loopback."""

import json
import time
from pathlib import Path

import pytest

from rarescore.organiser import site
from rarescore.organiser.collecting import Download
from support import mock_platform, reference, simulate
from support.commands import assert_holds, run
from support.mock_platform import TOKEN

LABELS, SCORES = simulate.scored_cases(200, 30)
LIST = Path("downloads/predictions (1).json")


@pytest.fixture
def platform(monkeypatch):
    stacks = simulate.stack_labels(LABELS, 80)
    simulate.write_labels(Path("truth"), stacks)
    simulate.write_input(Path("input"), stacks, SCORES)
    monkeypatch.setenv(site.TOKEN, TOKEN)
    with mock_platform.serving() as served:
        served.jobs, served.pauses = served.publish(Path("input"), LIST), []
        monkeypatch.setattr(time, "sleep", served.pauses.append)
        yield served


def collect(platform, *lists):
    done = run("collect", *(lists or [LIST]), "--out", "teams", "--site", platform.site.url)
    assert TOKEN not in done.out + done.err
    assert "secret" not in done.out + done.err
    assert TOKEN not in str(platform.storage.requests)
    return done


def assert_scores(folder="teams/predictions (1)"):
    full = reference.three_metrics(LABELS, SCORES)[1]
    document = run("score", folder, "--labels", "truth", "--json").json
    assert_holds(document, {"AUROC Full Dataset": full})


@pytest.mark.parametrize("variable", [TOKEN, f"BEARER  {TOKEN}\n"])
def test_a_downloaded_list_becomes_an_input_folder(platform, monkeypatch, variable):
    monkeypatch.setenv(site.TOKEN, variable)
    monkeypatch.setenv("http_proxy", platform.storage.url)  # it would see the token
    assert "3 jobs, 3 outputs downloaded" in collect(platform).out
    assert_scores()
    assert not [p for p in Path().rglob("*") if p.is_file() and TOKEN.encode() in p.read_bytes()]


def test_inline_outputs_need_no_token(platform, monkeypatch):
    monkeypatch.delenv(site.TOKEN)
    collect(platform).refused(2, site.TOKEN)
    assert not Path("teams").exists()
    for job in platform.jobs:
        value = json.loads(simulate.output_path(Path("input"), job["pk"]).read_text())
        job["outputs"][0] |= {"file": None, "value": value}
    assert collect(platform, simulate.write(Path("red.json"), platform.jobs)).code == 0
    assert_scores("teams/red")
    assert not platform.site.requests


def test_it_waits_longer_after_each_failure_that_may_pass(platform):
    platform.site.surprises = [(500, {}, b""), (429, {"Retry-After": 7}, b""), (503, {}, b"")]
    platform.storage.surprises = [(200, {"Content-Length": 999}, b"[0.1, 0.2")]
    assert collect(platform).code == 0
    assert platform.pauses == [0.5, 7, 2, 4]
    assert_scores()


@pytest.mark.parametrize("content", [b"", b"[0.1, 0.2"])
def test_a_cut_or_empty_download_is_not_kept(platform, content):
    """The length that the answer states is that of the cut content, so only the content tells."""
    platform.storage.surprises = [(200, {}, content)] * 7
    collect(platform).refused(2, "6 times", "empty or cut off")
    assert not Path("teams").exists()
    assert "3 outputs downloaded" in collect(platform).out
    assert_scores()


@pytest.mark.parametrize("content", [b"", b"[0.1, 0.2"])
def test_a_damaged_output_is_downloaded_again(platform, content):
    collect(platform)
    next(Path("teams").glob("*/*/output/*.json")).write_bytes(content)
    run("score", "teams/predictions (1)", "--labels", "truth").refused(1, "`rarescore collect`")
    assert "1 output downloaded, 2 there already" in collect(platform).out
    assert_scores()


def test_a_wrong_token_is_named_as_the_cause(platform, monkeypatch):
    monkeypatch.setenv(site.TOKEN, "expired")
    assert "job list" not in collect(platform).refused(2, "status 404", "valid token")


def test_it_resumes(platform):
    platform.site.surprises = [None, *[(502, {}, b"")] * 6]
    collect(platform).refused(2, "6 times", "status 502", "resume")
    assert run("score", "teams/predictions (1)", "--labels", "truth").code != 0
    assert "2 outputs downloaded, 1 there already" in collect(platform).out
    assert "0 outputs downloaded, 3 there already" in collect(platform).out
    assert len(platform.storage.requests) == 3
    assert_scores()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, {}, TOKEN.encode()), "valid token"),
        ((410, {}, b""), "Download the job list again"),
        ((200, {"Content-Type": "text/html; charset=utf-8"}, b"<p>Sign in"), "web page"),
        ((302, {"Location": "/again"}, b""), "status 404"),  # the token stays behind
        ((302, {"Location": "file:///nothing"}, b""), "redirects"),
    ],
)
def test_what_is_not_the_output_is_not_kept_or_tried_again(platform, answer, words):
    platform.site.surprises = [answer]
    collect(platform).refused(2, words)
    assert (platform.pauses, Path("teams").exists()) == ([], False)


def test_nothing_is_asked_of_another_host(platform):
    output = platform.jobs[-1]["outputs"][0]
    output["file"] = output["file"].replace(platform.site.url, platform.storage.url)
    collect(platform, simulate.write(LIST, platform.jobs)).refused(2, "not the site", "--site")
    collect(platform, "input/predictions.json").refused(2, "no link")
    assert platform.site.requests == platform.storage.requests == []


@pytest.mark.parametrize("address", ["http://platform.invalid", "platform.invalid", "https://"])
def test_a_site_without_tls_is_refused_before_any_request(address):
    with pytest.raises(ValueError, match="must start with https"):
        site.Site(address)


@pytest.mark.parametrize(
    ("pk", "path"),
    [("..", "a.json"), ("a", "../../../a.json"), ("/a", "a.json"), ("a", "..\\a"), ("a", "")],
)
def test_nothing_is_written_outside_the_folder(platform, pk, path):
    platform.jobs[-1]["pk"] = pk
    platform.jobs[-1]["outputs"][0]["interface"]["relative_path"] = path
    collect(platform, simulate.write(LIST, platform.jobs)).refused(2, "does not stay within")
    assert not Path("teams").exists()


def test_a_link_in_the_folder_is_not_followed(platform, here):
    simulate.write(Path("teams", LIST.stem, "predictions.json"), LIST.read_bytes())
    Path("teams", LIST.stem, platform.jobs[0]["pk"]).symlink_to(here / "truth")
    collect(platform).refused(2, "does not stay within")


def test_two_submissions_never_share_a_folder(platform):
    other = simulate.write(Path("later", LIST.name), platform.jobs[:1])
    collect(platform, LIST, other).refused(2, "after its team")
    assert collect(platform).code == 0
    collect(platform, other).refused(2, "something other")
    collect(platform, simulate.write(Path("metrics.json"), {"Score": 1})).refused(2, "list of jobs")
    assert_scores()


def test_cut_json_is_known_by_its_content_too(here):
    download = Download("", here / "scores", "")
    for content, is_whole in {b"[0.1, 0.": False, b"[0.1]": True, b"%PDF-1.7": True}.items():
        download.target.write_bytes(content)
        assert download.is_done() == is_whole
