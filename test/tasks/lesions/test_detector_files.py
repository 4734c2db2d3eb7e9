"""COCO, YOLO and VOC files, and tables with a corner and a size, as labels and as marks."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rarescore
from rarescore import limits
from support.commands import ROOT, run
from support.detector_files import (
    CLASSES,
    WRITERS,
    coco_document,
    coco_results,
    simulated,
    write_coco,
    write_pictures,
    write_table,
    write_voc,
    write_yolo,
)
from support.lesion_files import boxes_output, evaluate, put

LESIONS, MARKS = simulated()


def score(marks, labels, *flags):
    return run("score", marks, "--labels", labels, "--iterations", 20, "--json", *flags)


def figures(document):
    return [document["AP"], document["CPM"], *document["counts"].values()]


def same(outcome):
    """Assert the figures of the boxes, as a table of two corners gives them."""
    header = ["id", "class", "x1", "y1", "x2", "y2", "score"]

    def rows(boxes):
        cells = ([b.image, b.kind, b.x, b.y, b.x + b.width, b.y + b.height, b.score] for b in boxes)
        return [{k: v for k, v in zip(header, row, strict=True) if v is not None} for row in cells]

    truth = rows(LESIONS) + [{"id": image} for image in range(0, 24, 4)]
    expected = rarescore.score_lesions(truth, rows(MARKS), iterations=1).to_dict()
    assert 0.3 < expected["AP"] < 0.95
    assert figures(outcome.json) == pytest.approx(figures(expected), abs=1e-9)


def results(entries):
    return put("results.json", json.dumps(entries))


def settings(text):
    return "--settings", put("s.toml", text)


@pytest.mark.parametrize(("of_labels", "of_marks"), list(product(WRITERS, repeat=2)))
def test_the_same_boxes_give_the_same_figures_in_any_pairing(of_labels, of_marks):
    labels, marks = WRITERS[of_labels]("labels", LESIONS), WRITERS[of_marks]("marks", MARKS)
    flags = []
    if {of_labels, of_marks} == {"yolo", "table"}:
        score(marks, labels).refused(1, "shares of the image", "--images", "image_size")
        flags = ["--images", write_pictures("pictures")]
    same(score(marks, labels, *flags))
    assert "Accepted: 56 marks in 23 cases" in run("check", marks, "--cases", labels, *flags).out
    assert "Well formed: 56 marks" in run("check", marks).out


def test_a_mark_finds_only_a_lesion_of_its_own_class():
    labels = write_coco("labels", LESIONS)
    wrong = [box._replace(kind=(box.kind + 1) % 3, score=0.5) for box in LESIONS]
    assert score(results(coco_results(wrong)), labels).json["counts"]["true_positives"] <= 2
    assert score("results.json", labels, *settings("pool_classes = true")).json["AP"] == 1


def test_python_takes_documents_and_folders():
    labels = coco_document(LESIONS)
    result = rarescore.score_lesions(labels, coco_results(MARKS), iterations=20)
    assert result.to_dict() == score(results(coco_results(MARKS)), write_coco("l", LESIONS)).json
    given = {"list": coco_results(MARKS), "folder": write_yolo("marks", MARKS)}
    for truth in labels, "l.json":
        ranking = rarescore.compare(truth, given, iterations=20)
        assert [entry.result.score for entry in ranking.entries] == [result.score] * 2
    yolo, table = write_yolo("labels", LESIONS), write_table("marks", MARKS)
    assert rarescore.score_lesions(yolo, table, images=write_pictures("p")).score == result.score
    ranking = rarescore.compare(yolo, {"a": table, "b": "marks"}, iterations=20, images="p")
    assert ranking.entries[0].result.score == result.score


def ultralytics(first_class):
    return [
        {**entry, "image_id": f"im{box.image}", "category_id": box.kind + first_class}
        for box, entry in zip(MARKS, coco_results(MARKS), strict=True)
    ]


def test_ultralytics_results_count_their_classes_from_0_or_from_1():
    labels, sized = write_yolo("labels", LESIONS), ("--images", write_pictures("pictures"))
    same(score(results(ultralytics(0)), labels, *sized))
    same(score(results(ultralytics(1)), labels, *sized))
    same(score("results.json", write_coco("labels", LESIONS)))
    same(score(results(ultralytics(0)), "labels.json"))
    (labels / "classes.txt").unlink()  # the labels may now lack a class 3
    score(results(ultralytics(1)), labels, *sized).refused(1, "COCO result 0", "mark_classes")
    mapped = settings('mark_classes = { 1 = "0", 2 = "1", 3 = "2" }')
    same(score("results.json", labels, *sized, *mapped))
    score(results(ultralytics(0)), labels, *sized, *mapped).refused(1, "not list the class '0'")


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_results_that_fit_both_ways_to_count_are_refused_with_both(form):
    labels, sized = WRITERS[form]("labels", LESIONS), ("--images", write_pictures("pictures"))
    two_classes = [box for box in MARKS if box.kind < 2]
    marks = results([entry for entry in ultralytics(1) if entry["category_id"] < 3])
    right = 'mark_classes = { 1 = "polyp", 2 = "ulcer" }'
    score(marks, labels, *sized).refused(1, right, '{ 1 = "ulcer", 2 = "angiectasia" }')
    expected = score(write_table("table", two_classes), labels, *sized).json["AP"]
    assert score(marks, labels, *sized, *settings(right)).json["AP"] == pytest.approx(expected)
    if form == "coco":  # results with its ids of images have its ids of classes
        assert score(results(coco_results(two_classes)), labels).json["AP"] == expected


def test_yolo_never_counts_from_1():
    put("labels/a.txt", "0 0.5 0.5 0.2 0.2"), put("labels/b.txt", "")
    put("marks/a.txt", "1 0.5 0.5 0.2 0.2 0.9"), put("marks/b.txt", "")
    score("marks", "labels").refused(1, "not among", "`classes`")
    assert score("marks", "labels", *settings("classes = [0, 1]")).json["AP"] == 0


@pytest.mark.parametrize(
    ("folder", "file", "text"),
    [
        ("labels/val2", "data.yaml", "names:\n  0: polyp\n  2: angiectasia\n  1: ulcer\n"),
        ("valid/labels", "data.yaml", "nc: 3\nnames: ['polyp', 'ulcer', 'angiectasia']\n"),
        ("labels", "dataset.yaml", "names: [polyp, ulcer, angiectasia]"),
        ("labels", "labels/obj.names", "polyp\r\nulcer\r\nangiectasia\r\n"),
    ],
)
def test_a_data_set_gives_the_names_and_the_images_of_its_labels(folder, file, text):
    labels = write_yolo(f"set/{folder}", LESIONS)
    for name in "classes", *(f"im{image}" for image in range(0, 24, 4)):
        (labels / f"{name}.txt").unlink()
    put(f"set/{file}", text), write_pictures(f"set/{folder.replace('labels', 'images')}")
    same(score(write_table("marks", MARKS), labels))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("names: [a", "line 1: the YAML file is broken"),
        ("[" * 2000, "YAML file is damaged"),
        ("names: {1: a, 2: b, 3: c}", "do not count from 0"),
        ("names: [[a], b, c]", "Write them as a list"),
        ("names: [a, b, c]", "has other classes"),
        ("#" * 300_000, "limit of 256 KiB"),
    ],
    ids=range(6),
)
def test_a_bad_list_of_classes_is_refused(text, words):
    put(write_yolo("labels", LESIONS) / "data.yaml", text)
    score(write_yolo("marks", MARKS), "labels").refused(3, "data.yaml", words)


def test_a_file_that_is_not_read_names_what_to_give():
    score(results([]), put("data.yaml", "names: [a]")).refused(3, "folder of YOLO files")
    score(results([]), put("a.xml", "<annotations></annotations>")).refused(3, "CVAT")


def test_a_picture_with_no_voc_file_is_a_case_with_no_lesion():
    write_pictures("set/JPEGImages"), write_pictures("set/SegmentationClass")
    labels, marks = write_voc("set/Annotations", LESIONS), write_table("marks", MARKS)
    for image in range(0, 24, 4):
        (labels / f"im{image}.xml").unlink()
    same(score(marks, "set"))
    same(score(marks, labels, "--images", "set/JPEGImages"))
    put("set/ImageSets/Main/train.txt", "im1"), put("set/ImageSets/Main/val.txt", "im2")
    for whole in "set", labels:
        score(marks, whole).refused(3, "'train', 'val'", "set/ImageSets/Main/val.txt")


def test_a_list_of_voc_images_is_scored_alone():
    write_pictures("set/JPEGImages")
    labels, marks = write_voc("set/Annotations", LESIONS), write_table("marks", MARKS)
    (labels / "im0.xml").unlink()
    shutil.copy(labels / "im1.xml", labels / "trained.xml")
    shutil.copy(next(Path("set/JPEGImages").iterdir()), "set/JPEGImages/trained.png")
    listing = put("set/ImageSets/Main/val.txt", "".join(f"im{n}\r\n" for n in range(24)))
    score(marks, "set").refused(3, "'val'")
    same(score(marks, listing))
    same(score(marks, listing, "--images", "set/JPEGImages"))
    score(marks, put("set/ImageSets/Main/test.txt", "im1\nim99")).refused(3, "'im99'")


def test_a_table_may_have_the_image_ids_of_coco_labels():
    rows = "".join(f"{100 + b.image},{b.kind + 1},{','.join(map(str, b[2:]))}\n" for b in MARKS)
    marks = put("marks.csv", f"image_id,label,x,y,width,height,score\n{rows}")
    same(score(marks, write_coco("labels", LESIONS)))


def test_a_tab_in_the_yaml_file_is_named_by_its_line():
    labels = write_yolo("labels", LESIONS)
    put(f"{labels}/data.yaml", "names:\n\t0: polyp")
    score(results([]), labels).refused(3, "line 2", "spaces")


def test_a_turned_box_is_refused():
    document = coco_document(LESIONS)
    for entry, rotation in zip(document["annotations"], [0, 180.0, None, 45], strict=False):
        entry["attributes"] = {"rotation": rotation}
    score(results([]), put("l.json", json.dumps(document))).refused(3, "annotation 3", "rotation")


def centred(boxes):
    return [box._replace(x=box.x + box.width / 2, y=box.y + box.height / 2) for box in boxes]


def renamed(table, names):
    return put("renamed.csv", Path(table).read_text().replace("x,y,width,height", names, 1))


def test_centres_under_plain_names_are_refused_until_their_names_settle_it():
    marks, labels = write_table("m", centred(MARKS)), write_coco("l", LESIONS)
    for flags in (), settings('hit = { by = "iou", at_least = 0.1 }'):
        score(marks, labels, *flags).refused(1, "x_center and y_center")
    same(score(renamed(marks, "x_center,y_center,width,height"), labels))
    assert score(renamed(marks, "left,top,width,height"), labels).json["AP"] < 0.05
    marks, labels = write_table("m2", MARKS), write_table("l2", centred(LESIONS))
    score(marks, labels).refused(1, str(labels), "x_center and y_center")
    same(score(marks, renamed(labels, "cx,cy,w,h")))


def test_a_poor_detector_is_not_taken_for_one_that_gives_centres():
    labels = write_coco("l", LESIONS)
    for seed in range(10):
        shifts = np.random.RandomState(seed).uniform(-0.8, 0.8, (len(MARKS), 2))
        marks = [
            box._replace(x=box.x + dx * box.width, y=box.y + dy * box.height)
            for box, (dx, dy) in zip(MARKS, shifts.tolist(), strict=True)
        ]
        assert score(write_table(f"m{seed}", marks), labels).json["AP"] < 0.3


def test_names_may_say_pixels():
    names = "x_px,y_px,width_px,height_px"
    same(score(renamed(write_table("m", MARKS), names), write_coco("l", LESIONS)))
    labels = put("l.csv", "id,x (px),y (px),diameter_px\na,10,20,8\nb,30,40,8")
    marks = put("m.csv", "id,x_px,y_px,score\na,11,21,0.9\nb,35,40,0.8")
    assert score(marks, labels).json["counts"]["true_positives"] == 1
    score(marks, put("mm.csv", "id,x_mm,y_mm,diameter\na,10,20,8\nb,3,4,8")).refused(1, "'x_px'")


def test_a_bbox_column_is_read_unless_it_could_be_corners():
    labels, frame = write_coco("l", LESIONS), pd.DataFrame(coco_results(MARKS))
    frame.to_csv("m.csv", index=False), frame.to_parquet("m.parquet")
    same(score("m.csv", labels)), same(score("m.parquet", labels))
    assert rarescore.score_lesions(labels, frame).score == score("m.csv", labels).json["Score"]
    corners = put("c.csv", 'id,class,bbox,score\nim1,polyp,"[1, 2, 30, 40]",0.5')
    score(corners, labels).refused(1, "two corners")


def test_torchvisions_lists_are_read():
    def by_image(boxes, keys):
        for image in range(24):
            own = [b for b in boxes if b.image == image]
            corners = [[b.x, b.y, b.x + b.width, b.y + b.height] for b in own]
            columns = corners, [b.kind for b in own], [b.score for b in own]
            yield dict(zip(keys, map(np.array, columns), strict=False))

    truth = list(by_image(LESIONS, ["boxes", "labels"]))
    marks = list(by_image(MARKS, ["boxes", "labels", "scores"]))
    expected = score(write_table("m", MARKS), write_coco("l", LESIONS)).json
    found = rarescore.score_lesions(truth, marks, iterations=1).to_dict()
    assert figures(found) == pytest.approx(figures(expected))
    with pytest.raises(ValueError, match="23 images"):
        rarescore.score_lesions(truth, marks[1:])


def test_a_result_of_lesions_gives_no_threshold():
    marks, labels = write_table("m", MARKS), write_coco("l", LESIONS)
    saved = put("saved.json", score(marks, labels).out)
    score(marks, labels, "--threshold-from", saved).refused(2, "of lesions", "--threshold")


def test_a_slip_in_the_settings_drops_no_class():
    files = results(coco_results(MARKS)), write_coco("labels", LESIONS)
    score(*files, *settings('classes = ["polyp", "ulcre"]')).refused(3, "'ulcre'", "'ulcer'")
    left_out = sum(box.kind == 2 for box in LESIONS)
    notes = score(*files, *settings('classes = ["polyp", "ulcer"]')).err
    assert f"leaves out {left_out} lesions: 'angiectasia'" in notes


@pytest.mark.parametrize("first", ["lesions", "_background_"])
def test_yolo_classes_with_no_names_are_the_categories_in_order(first):
    document = coco_document(LESIONS)
    document["categories"] = [{"id": 0, "name": first, "supercategory": "none"}] + [
        {**category, "supercategory": "lesions"} for category in document["categories"]
    ]
    (write_yolo("marks", MARKS) / "classes.txt").unlink()
    same(score("marks", put("labels.json", json.dumps(document))))
    put("marks/im23.txt", "3 0.5 0.5 0.1 0.1 0.9")
    score("marks", "labels.json").refused(1, "im23.txt, YOLO row 1", "not among")


def test_an_image_id_that_could_be_a_number_or_a_name_is_refused():
    document = coco_document(LESIONS)
    for image in document["images"]:
        image["file_name"] = f"{223 - image['id']:06}.png"
    labels = put("labels.json", json.dumps(document))
    by_id = coco_results(MARKS)
    by_stem = [{**entry, "image_id": 223 - entry["image_id"]} for entry in by_id]
    score(results(by_id), labels).refused(1, "--id-column id", "--id-column file_name")
    same(score(results(by_id), labels, "--id-column", "id"))
    same(score(results(by_stem), labels, "--id-column", "file_name"))
    same(score(results([{**e, "file_name": f"{e['image_id']:06}.png"} for e in by_stem]), labels))


def test_images_list_the_cases_that_have_no_yolo_file():
    labels, marks = write_yolo("set/labels", LESIONS), write_yolo("marks", MARKS)
    for image in range(0, 24, 4):
        (labels / f"im{image}.txt").unlink()
    (marks / "im23.txt").unlink()
    score(marks, labels).refused(1, "marks/im0.txt", "6 cases", "--images")
    same(score(marks, labels, "--images", write_pictures("set/images")))
    same(score(marks, "set"))
    Path("set/images/im1.png").unlink()
    score(marks, "set").refused(3, "no image", "'im1'")


def test_a_whole_data_set_is_not_taken_for_its_validation_part():
    write_yolo("labels/train", LESIONS), write_yolo("labels/val", LESIONS)
    score(write_yolo("marks", MARKS), "labels").refused(3, "'train', 'val'")


def test_sizes_come_from_the_settings_or_from_a_picture_as_it_is_shown():
    put("labels/a.txt", "0 0.5 0.25 0.5 0.25\n"), put("labels/b.txt", "")
    marks = put("marks.csv", "id,x1,y1,x2,y2,score\na,25,25,75,75,1\n")
    assert score(marks, "labels", *settings("image_size = [100, 200]")).json["AP"] == 1
    assert score(marks, "labels", *settings("image_size = [200, 100]")).json["AP"] == 0
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in "ab":
        Image.new("L", (200, 100)).save(f"labels/{name}.jpg", exif=exif)
    assert score(marks, "labels").json["AP"] == 1


def test_a_polygon_stands_for_its_box_in_any_spelling():
    put("labels/a.txt", "0 0.2 0.2 0.6 0.3 0.4 0.7\n"), put("labels/b.txt", "\n")
    Path("marks").mkdir()
    Path("marks/a.txt").write_text("\r\n0\t0,4  0,45 0,4 0,5 9e-1\r\n", encoding="utf-16")
    exact = settings('hit = { by = "iou", at_least = 0.999 }')
    assert score("marks", "labels", *exact).json["AP"] == 1


def test_key_points_are_not_taken_for_a_polygon():
    put("labels/a.txt", "".join(f"0 0.{n} 0.5 0.2 0.2 0.{n} 0.45 0.{n} 0.55\n" for n in (3, 5, 7)))
    put("labels/b.txt", "")
    score(write_yolo("marks", MARKS), "labels").refused(3, "YOLO row 1", "key points")


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0 0.{n} 0.5 0.2 0.2 0.{n} 0.45 0.9 0.{n} 0.55 0.9 0.8", "key points"),
        ("0 0.{n} 0.5 0.2 0.2 {n}", "id of a track"),
        ("0 0.{n} 0.5 0.2 0.2 0.9 {n}", "id of a track"),
    ],
)
def test_the_marks_of_poses_and_tracks_are_refused(row, words):
    for n in 3, 5, 7:
        put(f"marks/im{n}.txt", row.format(n=n))
    score("marks", write_yolo("labels", LESIONS)).refused(1, "YOLO row 1", words)


def test_small_polygons_are_not_taken_for_key_points():
    for n in range(3, 7):
        put(f"labels/{n}.txt", f"0 0.{n} 0.5 0.{n}5 0.5 0.{n}8 0.55 0.{n}2 0.58")
        put(f"marks/{n}.txt", f"0 0.{n}4 0.54 0.08 0.08 0.{n}")
    assert score("marks", "labels", "--preset", "coco").json["AP"] == 1


def test_an_image_may_be_called_as_darknets_lists_are():
    for name in "a", "test", "licence_1":
        put(f"labels/{name}.txt", "0 0.5 0.5 0.2 0.2")
    put("labels/train.txt", "images/a.png\n"), put("labels/LICENSE.txt", "Anyone may use it.")
    put("marks/a.txt", ""), put("marks/test.txt", "0 0.5 0.5 0.2 0.2 0.9")
    assert list(score("marks", "labels").json["counts"].values()) == [3, 1, 0, 2]


def test_a_zip_may_hold_case_scores_beside_yolo_files():
    rows = "".join(f"im{n},{n % 4}\n" for n in range(24))
    put(write_yolo("marks", MARKS) / "cases.csv", f"id,score\n{rows}")
    put("gt/challenge.toml", '[metrics]\nA = { kind = "auroc" }'), write_voc("gt", LESIONS)
    shutil.make_archive("in/predictions", "zip", "marks")
    assert "Score 1.0" in evaluate().out


def test_crowds_and_difficult_objects_need_not_be_found():
    document = coco_document(LESIONS)
    document["annotations"][0]["iscrowd"] = 1
    file = write_voc("voc", LESIONS) / "im1.xml"
    file.write_text(file.read_text().replace("<bndbox>", "<difficult>1</difficult><bndbox>"))
    for labels in put("labels.json", json.dumps(document)), "voc":
        assert score(write_table("marks", MARKS), labels).json["counts"]["lesions"] == 35


@pytest.mark.parametrize("key", ["ignore", "difficult"])
def test_cocos_other_flags_exclude_but_for_pycocotools(key):
    document = coco_document(LESIONS)
    document["annotations"][0][key] = True
    files = write_table("marks", MARKS), put("labels.json", json.dumps(document))
    assert score(*files).json["counts"]["lesions"] == 35
    assert score(*files, "--preset", "coco").json["counts"]["lesions"] == 36


def classed(names):
    rows = "".join(f"{n},1,1,9,9,{name}\n" for n, name in enumerate(names))
    return put("l.csv", f"id,x1,y1,x2,y2,class\n{rows}"), results([])


@pytest.mark.parametrize("slip", ["polpy", "polp", "polyps", "Polip"])
def test_a_class_that_is_a_letter_from_a_far_commoner_one_is_refused(slip):
    labels, marks = classed([slip, *["polyp"] * 5, "ulcer"])
    score(marks, labels).refused(3, f"{slip!r} has 1 lesion", "'polyp'", "`classes`")
    listed = settings(f'classes = ["polyp", "ulcer", "{slip}"]')
    assert len(score(marks, labels, *listed).json["targets"]) == 3


@pytest.mark.parametrize(
    "names",
    [
        *([usual] * 9 + [rare] for usual, rare in [("LGD", "HGD"), ("CIN1", "CIN2")]),
        *([f"stage {usual}"] * 9 + [f"stage {rare}"] for usual, rare in [("II", "III"), "AB"]),
        ["microcyte"] * 6 + ["macrocyte"] * 2,
    ],
)
def test_classes_may_be_alike(names):
    labels, marks = classed(names)
    assert set(score(marks, labels).json["targets"]) == set(names)


def test_a_detector_that_found_nothing_scores_0():
    labels = write_coco("labels", LESIONS)
    for marks in results([]), write_yolo("marks", []):
        assert score(marks, labels).json["counts"]["missed"] == 36


def test_only_voc_needs_a_file_for_every_image():
    (write_voc("marks", MARKS) / "im23.xml").unlink()
    labels = write_coco("labels", LESIONS)
    score("marks", labels).refused(1, "no VOC file for 1 case", "--partial")
    assert score("marks", labels, "--partial").json["counts"]["lesions"] == 33


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"bbox": [5, 5, 0, 9]}, "the box has no area"),
        ({"bbox": [5, 5, 9]}, "not four numbers"),
        ({"bbox": [5, 5, 9, "9"]}, "not four numbers"),
        ({"category_id": 9}, "the class '9' is not among"),
        ({"category_id": None}, "has no class"),
        ({"image_id": 7}, "image_id 7"),
        ({"image_id": None}, '"image_id"'),
        ({"score": None}, 'Give each result a "score"'),
    ],
)
def test_a_bad_coco_result_is_refused_with_its_row(change, words):
    entries = coco_results(MARKS)
    entries[3] |= change
    labels = write_coco("gt/labels", LESIONS)
    score(put("in/r.json", json.dumps(entries)), labels).refused(1, "COCO result 3", words)
    assert "im1" not in evaluate().refused(1, "r.json, COCO result 3")
    assert "COCO result 3" in run("check", "in/r.json", "--cases", labels).out


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0 0.5 0.5 0.2", "under five values"),
        ("0 0.5 0.5 0.2 0.2", "save_conf=True"),
        ("0 320 240 50 50 0.9", "not in pixels"),
        ("0 0.5 0.5 0 0.2 0.9", "no area"),
        ("0 0.5 nan 0.2 0.2 0.9", "not a finite number"),
        ("0.5 0.5 0.5 0.2 0.2 0.9", "not a whole number"),
        ("3 0.5 0.5 0.2 0.2 0.9", "not in classes.txt"),
    ],
)
def test_a_bad_yolo_row_is_refused(row, words):
    put(write_yolo("marks", MARKS) / "im23.txt", f"0 0.5 0.5 0.2 0.2 0.9\n\n{row}\n")
    score("marks", write_yolo("labels", LESIONS)).refused(1, "im23.txt, YOLO row 3", words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('<!DOCTYPE a [\n<!ENTITY b "c">]><annotation>&b;</annotation>', "line 2: this VOC file"),
        ("<annotation>\n<object>", "line 2: the XML of this VOC file is broken"),
        ("<annotation><object><name>polyp</name></object></annotation>", "VOC object 1"),
        ("<notes/>", "no VOC <annotation>"),
    ],
)
def test_a_bad_voc_file_is_refused(text, words):
    put(write_voc("labels", LESIONS) / "im4.xml", text)
    score(write_table("marks", MARKS), "labels").refused(3, "im4.xml", words)


def test_usual_slips_are_refused():
    labels = write_coco("labels", LESIONS)
    score(labels, results(coco_results(MARKS))).refused(3, "these are the labels")
    score(labels, write_yolo("marks", MARKS)).refused(3, "these are labels")
    for file in Path("marks").glob("im*"):
        rows = [row.split() for row in file.read_text().splitlines()]
        file.write_text("".join(" ".join([row[0], row[5], *row[1:5]]) + "\n" for row in rows))
    score("marks", labels).refused(1, "before the box")
    corners = [{**entry, "bbox": [200, 150, 380, 290]} for entry in coco_results(MARKS)]
    score(results(corners), labels).refused(1, "two corners")
    resized = coco_document(MARKS)
    resized["images"][2]["width"] = 640
    score(results(resized), labels).refused(1, "COCO image 2", "640 x 300")
    shutil.copy(write_table("marks", MARKS), write_voc("both", MARKS))
    score("both", labels).refused(1, "each hold boxes")


@pytest.mark.parametrize("form", ["coco", "yolo", "voc"])
def test_too_many_marks_are_refused(form, monkeypatch):
    labels = write_table("labels", LESIONS)
    monkeypatch.setattr(limits, "MARKS", 50)
    score(WRITERS[form]("marks", MARKS), labels).refused(1, "limit of 50 marks")


@pytest.mark.parametrize("form", ["yolo", "voc"])
def test_an_upload_of_many_files_has_one_limit_in_check_too(form, monkeypatch):
    write_coco("gt/labels", LESIONS), WRITERS[form]("in", MARKS)
    monkeypatch.setattr(limits, "UPLOAD_OF_MARKS", 3000)
    evaluate().refused(1, "far larger")
    assert "far larger" in run("check", "in").out


@pytest.mark.parametrize("form", list(WRITERS))
def test_a_packed_phase_takes_every_format(form):
    labels = WRITERS[form]("labels", LESIONS)
    sized = settings("image_size = [440, 300]") if form in ("yolo", "table") else ()
    assert run("pack", labels, "--out", "phase", "--allow", "order", *sized).code == 0
    shutil.copytree("phase/ground-truth", "gt")
    for write in WRITERS.values():
        shutil.rmtree("in", ignore_errors=True)
        write("in/marks", MARKS)
        local = score("in", labels, *sized)
        assert (
            evaluate().code == run("check", "in", "--cases", "phase/cases.json").code == local.code
        )
        if not local.code:
            published = json.loads(Path("out/metrics.json").read_text())
            assert figures(published) == pytest.approx(figures(local.json), abs=1e-4)


def test_check_knows_the_classes_numbers_and_unit_of_a_phase():
    run("pack", write_coco("labels", LESIONS), "--out", "coco")
    entries = coco_results(MARKS)
    assert run("check", results(entries), "--cases", "coco/cases.json").code == 0
    entries[0]["category_id"] = 4
    assert "'4' is not among" in run("check", results(entries), "--cases", "coco/cases.json").out
    run("pack", write_yolo("labels", LESIONS), "--out", "yolo")
    assert "shares" in run("check", write_table("m", MARKS), "--cases", "yolo/cases.json").out
    run("pack", "labels", "--out", "jobs", "--phase", "algorithm").refused(3, "needs pixels")


def test_a_stored_list_of_cases_keeps_its_details():
    cases = "--cases", ROOT / "test/stored/cases-2.json"
    assert run("check", results(coco_results(MARKS)), *cases).code == 0
    assert run("check", write_yolo("marks", MARKS), *cases).code == 0


def test_renamed_images_hide_their_names_and_numbers():
    labels, pictures = write_coco("labels", LESIONS), write_pictures("pictures")
    assert run("pack", labels, "--images", pictures, "--phase", "file", "--out", "phase").code == 0
    assert "image_ids" not in Path("phase/cases.json").read_text()
    shutil.copytree("phase/ground-truth", "gt")
    put("in/r.json", json.dumps(coco_results(MARKS)))
    evaluate().refused(1, "not in the test set")
    same(score("in", "gt", *settings("decimals = 15")))


def test_image_ids_that_tell_the_lesions_are_not_published():
    document = coco_document([box._replace(image=n) for n, box in enumerate(LESIONS)], images=80)
    for image in document["images"]:
        image["file_name"] = f"{image['id'] * 37 % 80}x.png"
    run("pack", put("l.json", json.dumps(document)), "--out", "p").refused(3, "COCO's image id")
    document = coco_document(LESIONS)
    for entry, key in [(each, "id") for each in document["images"]] + [
        (each, "image_id") for each in document["annotations"]
    ]:
        entry[key] = f"{entry[key]}_{'polyp' if entry[key] % 4 else 'x'}"
    run("pack", put("l.json", json.dumps(document)), "--out", "p").refused(3, "spelled out")


@pytest.mark.parametrize("form", list(WRITERS))
def test_the_parts_of_a_split_keep_classes_and_patients(form):
    labels = WRITERS[form]("set/labels", LESIONS)
    if form != "table":
        rows = "".join(f"im{n},p{n // 2}\n" for n in range(24))
        labels = Path(put("set/patients.csv", f"id,patient\n{rows}")).parent
    assert run("split", labels, "--phase", "a=0.5", "b=0.5", "--out", "parts").code == 0
    found = 0
    for part in Path("parts").glob("[ab].*"):
        text = part.read_text()
        images = [n for n in range(24) if f'im{n}"' in text or f"im{n}." in text]
        assert form == "table" or all(n ^ 1 in images for n in images)
        perfect = [box._replace(score=0.5) for box in LESIONS if box.image in images]
        marks = Path(WRITERS["yolo" if form == "yolo" else "table"](part.stem, perfect))
        for image in set(range(24)) - set(images) if form == "yolo" else ():
            (marks / f"im{image}.txt").unlink()
        if form != "yolo":
            marks.write_text(
                "".join(r for r in marks.read_text().splitlines(True) if ",," not in r)
            )
        result = score(marks, part).json
        assert result["AP"] == 1 and set(result["targets"]) == set(CLASSES)
        found += result["counts"]["true_positives"]
    assert found == len(LESIONS)


def test_a_platform_objects_name_is_its_class():
    put("gt/l.csv", "id,x1,y1,x2,y2,class\na,0,0,9,9,polyp\na,20,20,29,29,ulcer\n")
    document = boxes_output([(0, 0, 9, 9, 0.5), (20, 20, 29, 29, 0.6)])
    for box in document["boxes"]:
        box["name"] = "Polyp"
    put("in/a.json", json.dumps(document))
    assert score("in", "gt").json["counts"]["true_positives"] == 1


def test_corrections_keep_to_the_unit_and_the_classes():
    run("pack", write_coco("labels", LESIONS), "--out", "phase")
    amend = "amend", "phase", "--out", "new", "--relabel"
    fix = "id,class,x,y,width,height\nim1.png,{},{}\n"
    run(*amend, put("f.csv", fix.format("polyp", "0.1,0.1,0.2,0.2"))).refused(3, "in pixels")
    run(*amend, put("f.csv", fix.format("0", "5,5,9,9"))).refused(3, "not among")
    assert run(*amend, put("f.csv", fix.format("ulcer", "5,5,9,9"))).code == 0
