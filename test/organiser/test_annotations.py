"""The platform's rules for points and boxes. The verdicts were read from its JSON schema."""

import json
import re

import pytest

from rarescore.grand_challenge.validation import check_annotations
from rarescore.messages import InputError
from support.commands import ROOT

POINT = {"name": "a", "point": [1, 2.5, 0], "probability": 1}
POINTS = {"type": "Multiple points", "version": {"major": 1, "minor": 0}, "points": [POINT]}
BOX = {"corners": [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], "time_index": 0}
BOXES = {"type": "Multiple 2D bounding boxes", "version": POINTS["version"], "boxes": [BOX]}


def without(key, document):
    return {each: value for each, value in document.items() if each != key}


@pytest.mark.parametrize(
    ("document", "place"),
    [
        (without("version", POINTS), "['version']"),
        (without("type", POINTS), "['type']"),
        (POINTS | {"version": {"major": 1.5, "minor": 0}}, "['version']['major']"),
        (POINTS | {"version": "1.0"}, "['version']: Input should be an object"),
        (POINTS | {"scan": "a"}, "['scan']"),
        (POINTS | {"points": [without("point", POINT)]}, "[0]['point']"),
        (POINTS | {"points": [POINT, POINT | {"point": [1, 2]}]}, "[1]['point']"),
        (POINTS | {"points": [POINT | {"point": [1, 2, float("nan")]}]}, "['point'][2]"),
        (POINTS | {"points": [POINT | {"probability": 1.5}]}, "['probability']"),
        (POINTS | {"points": [POINT | {"probability": True}]}, "['probability']"),
        (POINTS | {"points": [POINT | {"name": 7}]}, "['name']"),
        (POINTS | {"points": [POINT | {"score": 0.5}]}, "['score']"),
    ],
)
def test_what_the_platform_refuses_is_named(document, place):
    check_annotations(POINTS, "points", "points.json")
    with pytest.raises(InputError, match=re.escape(place)):
        check_annotations(document, "points", "points.json")


@pytest.mark.parametrize(
    ("document", "place"),
    [
        (without("version", BOXES), "['version']"),
        (BOXES | {"type": "Multiple points"}, "['type']"),
        (BOXES | {"boxes": [BOX | {"corners": BOX["corners"][:2]}]}, "['corners']"),
        (BOXES | {"boxes": [BOX | {"corners": [[0, 0]] * 4}]}, "['corners'][0]"),
        (BOXES | {"boxes": [BOX | {"probability": -2}]}, "['probability']"),
        (BOXES | {"boxes": [BOX | {"label": "polyp"}]}, "['label']"),
    ],
)
def test_boxes_that_the_platform_refuses_are_named(document, place):
    check_annotations(BOXES, "boxes", "marks.json")
    with pytest.raises(InputError, match=re.escape(place)) as refusal:
        check_annotations(document, "boxes", "marks.json")
    example = json.loads(str(refusal.value).partition("as in ")[2].removesuffix("."))
    check_annotations(example, "boxes", "the message")
    assert example["boxes"]


def test_the_example_in_the_docs_is_one_that_the_platform_takes():
    text = (ROOT / "docs/reference/files.md").read_text()
    (example,) = map(json.loads, re.findall(r'`(\{"type": "Multiple points".*?\})`', text))
    assert example["points"]
    check_annotations(example, "points", "files.md")
