"""The event sections against the JSON result, and the timeline in a browser."""

import json
from collections import Counter

import pytest

from support.commands import ROOT, run
from support.reports import MARKUP, write_report
from support.simulate import write

SAMPLE = ROOT / "test/event-sample"


def test_diagnostics_and_breakdowns(events):
    for team, own in enumerate(events.submissions):
        pooled = [own[key] for key in ("event_precision", "event_recall", "event_f1", "frame_f1")]
        wanted = [own["name"], *own["present_only"].values(), *own["per_label_cut"].values()]
        assert list(events.table("diagnostics")[team].values()) == [*wanted, *pooled]
        per_video = {float(each["video_id"]): each for each in own["per_video"]}
        for noun, parts in (
            ("label", own["per_label"]),
            ("video", dict(sorted(per_video.items()))),
        ):
            rows = [row for row in events.table(f"per-{noun}") if row["submission"] == own["name"]]
            for x, (row, (name, part)) in enumerate(zip(rows, parts.items(), strict=True)):
                true, matched = part["true_events"], part["hits"]
                present = (part["present_only"] or {}).get("mAP_50")
                counts = [true, true - matched, part["predicted_events"] - matched]
                counts += [part["predicted_events"], matched]
                wanted = [name, part["mAP_50"], part["mAP_95"], present, *counts]
                assert list(row.values())[1:] == wanted
                assert events.data(f"per-{noun}", x=x, y=team)[0]["value"] == part["mAP_50"]


def test_a_timeline_has_a_mark_for_each_event(one_of_events, videos):
    ordered = sorted(one_of_events.document["per_video"], key=lambda row: row["mAP_50"])
    truth = {
        v["video_id"]: v["events"]
        for v in json.loads((videos / "truth.json").read_text())["videos"]
    }
    for which, row in (("worst", ordered[0]), ("middle", ordered[6]), ("best", ordered[-1])):
        marks = one_of_events.data(f"timeline-{which}")
        assert Counter(mark["state"] for mark in marks) == Counter(
            {
                "true, found": row["hits"],
                "true, missed": row["true_events"] - row["hits"],
                "predicted, matched": row["hits"],
                "predicted, false": row["predicted_events"] - row["hits"],
            }
        )
        starts = [event["start"] for event in truth[row["video_id"]] for _ in event["label"]]
        assert sorted(m["x"] for m in marks if m["state"].startswith("true")) == sorted(starts)
    true, matched = (sum(row[key] for row in ordered) for key in ("true_events", "hits"))
    assert f"finds {matched} of {true} true events in 12 videos" in one_of_events.text


def document(**starts):
    videos = {MARKUP: starts["crowded"], "</script>": starts["quiet"]}
    return {
        "videos": [
            {
                "video_id": name,
                "events": [{"start": n, "end": n + 9, "label": "polyp"} for n in own],
            }
            for name, own in videos.items()
        ]
    }


@pytest.fixture
def crowded(here):
    """One video has 485 missed events that crowd into a few pixels, one found and one false."""
    truth = write(here / "t.json", document(crowded=[*range(0, 9700, 20), 500_000], quiet=[5]))
    predicted = write(here / "p.json", document(crowded=[250_000, 500_001], quiet=[5]))
    return "score", predicted, "--labels", truth


@pytest.mark.parametrize("width", [1200, 360])
def test_the_viewer_leads_from_a_mark_to_its_label_and_frames(crowded, here, browse, width):
    assert run(*crowded, "--timeline", "all.html").code == 0
    page = browse(here / "all.html", width)
    assert "keep it private" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("img").count() == 0
    assert page.locator("#videos button").all_inner_texts() == [MARKUP, "</script>"]
    assert page.locator("#videos td").all_inner_texts()[3:6] == ["486", "485", "1"]
    assert page.locator('.lane i[title$="true, missed"]').count() == 485

    def point_at(mark):
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)

    def shown():
        return [int(page.input_value(bound)) for bound in ("#from", "#to")]

    point_at(page.locator('.lane i[title$="false"]'))
    assert page.inner_text("#readout") == "polyp, frames 250000 to 250009: predicted, false"
    page.mouse.down()
    page.mouse.up()
    assert shown() == [249_980, 250_029]
    assert page.locator("#events td").all_inner_texts()[1:3] == ["250000", "250009"]
    page.click("#zoom-out")
    assert shown() == [249_955, 250_054]

    page.click("#whole")
    point_at(page.locator(".lane i").first)
    assert "more here: zoom in" in page.inner_text("#readout")
    lane = page.locator(".lane").bounding_box()
    page.mouse.down()
    page.mouse.move(lane["x"] + lane["width"] / 10, lane["y"] + 5)
    page.mouse.up()
    assert shown()[1] == pytest.approx(50_000, abs=3000)

    page.click("#whole")
    page.get_by_label("true, missed").uncheck()
    assert page.locator("#events tbody tr").count() == 3
    page.get_by_label("true, missed").check()
    page.click("#more")
    assert page.locator("#events tbody tr").count() == 488
    page.locator("#events button").nth(100).click()
    assert page.inner_text("#readout") == "polyp, frames 2000 to 2009: true, missed"
    page.locator("#videos button").last.click()
    assert (page.inner_text("#video"), shown()) == ("Video </script>", [5, 14])


def test_the_reports_viewer_shows_each_leader(events, browse):
    page, shown = browse(events.folder / "index.html"), None
    for team, own in enumerate(events.submissions):
        page.select_option("#team", index=team)
        worst_first = sorted(own["per_video"], key=lambda row: row["mAP_50"])
        listed = page.locator("#videos button").all_inner_texts()
        assert listed == [row["video_id"] for row in worst_first]
        shown = shown or listed[0]  # the same video stays open, so that teams can be compared
        assert page.inner_text("#video") == f"Video {shown}, predicted by {own['name']}"
        row = worst_first[listed.index(shown)]
        assert page.locator('.lane i[title$="matched"]').count() == row["hits"]
        assert page.locator("[aria-current] td").nth(1).inner_text() == f"{row['mAP_50']:.4f}"
    page.emulate_media(media="print")
    assert f"The results of {own['name']} in 12 videos" in page.inner_text("#viewer")


def test_back_returns_to_the_same_submission_video_and_frames(events, browse):
    page = browse(events.folder / "index.html")
    page.select_option("#team", index=2)
    page.locator("#videos button").nth(4).click()
    page.get_by_label("true, found").uncheck()
    page.click("#zoom-in")

    def seen():
        controls = [page.input_value(each) for each in ("#team", "#from", "#to")]
        boxes = [box.is_checked() for box in page.locator("#states input").all()]
        return controls, boxes, page.inner_text("#video"), page.inner_html("#lanes")

    before = seen()
    page.goto("about:blank")
    page.go_back()
    assert seen() == before
    assert page.inner_text("#video").endswith(f"predicted by {page.input_value('#team')}")


def test_a_printout_after_scrolling_has_its_headings_above_the_rows(crowded, here, browse):
    assert run(*crowded, "--timeline", "all.html").code == 0
    page = browse(here / "all.html")
    page.locator("#events button").nth(60).scroll_into_view_if_needed()
    page.emulate_media(media="print")
    page.locator("#events button").nth(60).scroll_into_view_if_needed()
    heading, first = (page.locator(f"#events {tag}").first.bounding_box() for tag in ("th", "td"))
    assert heading["y"] + heading["height"] <= first["y"] + 1


def test_the_readout_stays_on_a_low_screen(one_of_events, browse):
    page = browse(one_of_events.folder / "index.html")
    page.set_viewport_size({"width": 740, "height": 240})
    page.eval_on_selector("#lanes", "lanes => lanes.scrollIntoView()")
    assert page.locator("#lanes").bounding_box()["height"] > 240
    box = page.locator("#readout").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] <= 241


def test_adjacent_events_stay_apart(here, browse):
    write(here / "t.csv", "video_id,start,end,label\nv,0,499,polyp\nv,500,999,polyp\n")
    report = write_report("r", "score", "t.csv", "--labels", "t.csv")
    first, second = report.data("timeline-worst", state="true, found")
    assert 498 < first["to"] < second["x"] - 0.5
    marks = browse(report.folder / "index.html").locator('.lane i[title$="found"]').all()
    first, second = (mark.bounding_box() for mark in marks)
    assert second["x"] - first["x"] - first["width"] == pytest.approx(1, abs=0.1)


def test_a_wrong_axis_gets_one_warning_and_a_phone_keeps_a_label_whole(here, browse):
    for name, end in (("t", 100), ("p", 9000)):
        write(here / f"{name}.csv", f"video_id,start,end,label\nv,0,{end},lymphangioectasis\n")
    report = write_report("r", "score", "p.csv", "--labels", "t.csv")
    page = browse(report.folder / "index.html", 360)
    assert page.locator(".caution", has_text="far from").count() == 1
    assert page.locator("#lanes > span").first.bounding_box()["height"] < 20


def test_a_picture_says_when_events_share_a_mark(here):
    truth = write(here / "t.json", document(crowded=range(0, 120_000, 20), quiet=[5]))
    predicted = write(here / "p.json", document(crowded=[0], quiet=[5]))
    report = write_report("r", "score", predicted, "--labels", truth)
    assert len(report.data("timeline-worst")) == 3
    assert "Missed: 5,999 of 6,000" in report.text and "share a mark" in report.text


@pytest.fixture
def pooled(here):
    """The higher score takes the lesion, a healthy video has false alarms, and one has nothing."""
    write(here / "own.toml", 'task = "events"\nlabels = ["lesion", "tool"]\n')
    pieces = [{"start": n, "end": n + 49, "label": "lesion"} for n in (0, 50, 500)]
    videos = {"ill": pieces, "healthy": [], "quiet": []}
    write(here / "t.json", {"videos": [{"video_id": k, "events": v} for k, v in videos.items()]})

    def events(label, *spans):
        return [{"start": a, "end": b, "label": label, "score": score} for a, b, score in spans]

    videos["ill"] = events("lesion", (0, 99, 0.2), (5, 99, 0.9))
    videos["healthy"] = events("lesion", (0, 9, 0.95)) + events("tool", (0, 9, 1), (20, 29, 1))
    write(here / "p.json", {"videos": [{"video_id": k, "events": v} for k, v in videos.items()]})
    return "score", "p.json", "--labels", "t.json", "--settings", "own.toml"


def test_the_pooled_rule_has_its_own_tables_marks_and_methods(pooled):
    report = write_report("r", *pooled)
    assert [list(row.values())[1:] for row in report.table("per-label")] == [
        ["lesion", 0.25, 0.25, 2, 1, 2, 3, 1],
        ["tool", None, None, 0, 0, 2, 2, 0],
    ]
    assert [list(row.values())[1:5] for row in report.table("per-video")] == [
        ["healthy", 0, 0, 3],
        ["ill", 2, 1, 1],
        ["quiet", 0, 0, 0],
    ]
    assert {mark["state"] for mark in report.data("timeline-worst")} == {"predicted, false"}
    assert {mark["state"]: mark["x"] for mark in report.data("timeline-middle")} == {
        "true, found": 0,
        "true, missed": 500,
        "predicted, matched": 5,
        "predicted, false": 0,
    }
    assert "all videos together" in report.text and "drawn apart" in report.text
    assert "resent only" not in report.text and "scores 1 there" not in report.text


def test_a_video_with_no_event_on_either_side_can_be_shown(pooled, here, in_each_browser):
    assert run(*pooled, "--timeline", "all.svg").code == 0
    assert "Video quiet" in (here / "all.svg").read_text()
    assert run(*pooled, "--timeline", "all.html").code == 0
    page = in_each_browser(here / "all.html")
    assert page.inner_text("#videos tbody tr").split() == ["healthy", "0", "0", "3"]
    page.click("#videos tr:nth-child(3) button")
    assert page.inner_text("#video") == "Video quiet" and page.inner_text("#count").endswith(": 0.")


def test_the_viewer_gives_each_prediction_its_score(pooled, here, browse):
    assert run(*pooled, "--timeline", "ill.html", "--video", "ill").code == 0
    page = browse(here / "ill.html")
    assert [row.split("\t")[1:] for row in page.locator("#events tbody tr").all_inner_texts()] == [
        ["0", "99", "true, found", ""],
        ["0", "99", "predicted, false", "0.2"],
        ["5", "99", "predicted, matched", "0.9"],
        ["500", "549", "true, missed", ""],
    ]
    page.click("#events tr:nth-child(3) button")
    assert page.inner_text("#readout").endswith("predicted, matched, score 0.9")


def test_timeline_files(here):
    words = ["score", SAMPLE / "input", "--labels", SAMPLE / "ground-truth", "--timeline"]
    assert run(*words, "one.svg", "--video", 2, "--figure-width", 88).code == 0
    svg = (here / "one.svg").read_text()
    assert svg.count(">Video ") == 1 and 'width="249.45pt"' in svg
    assert run(*words, "all.pdf").code == 0
    assert (here / "all.pdf").read_bytes().startswith(b"%PDF")
    run(*words, "one.svg").refused(2, "exists")
    run(*words, "a.jpg").refused(2, ".png")
    run(*words, "a.png", "--video", 9).refused(2, "'9'")
