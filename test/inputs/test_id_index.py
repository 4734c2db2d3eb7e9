"""One index answers every loose question about ids."""

import pytest

from rarescore.inputs.ids import IdIndex, match_ids
from rarescore.messages import Messages

IDS = ["a/1.png", "b/1.png", "a/2.png", "3.png"]


@pytest.mark.parametrize(
    ("ids", "name", "row"),
    [
        (IDS, "b/1.png", 1),
        (IDS, "data\\b\\1", 1),
        (IDS, "./3.jpg", 3),
        (IDS, "1.png", None),
        (IDS, "c/2.png", None),  # the folders tell other cases apart
        (["x/a/1", "y/a/1"], "z/a/1", None),
        (["a/1.png", "a/2.png"], "c/2.jpg", 1),
        (["1.png", "1.jpg", "2.png"], "2.jpg", None),  # so do the extensions
        (["1.png", "1.jpg"], "a/1.jpg", 1),
        (["1.png", "b/1"], "1", None),
        (["a/2.jpg", "2.png"], "2.jpg", None),
        (["1.png", "b/1.png"], "b/1", 1),
        (["007"], "7", None),
    ],
)
def test_a_join_drops_only_what_no_two_rows_need(ids, name, row):
    assert IdIndex(ids).row(name) == row


def test_a_join_confirms_no_guess_at_a_folder_that_it_can_do_without():
    index = IdIndex(["neo/2.png", "ndbe/3.png"])
    assert [index.row(name) for name in ("2.png", "neo/2.png", "ndbe/2.png")] == [0, 0, 0]


def test_hidden_ids_that_share_a_stem_do_not_hinder_the_public_ones():
    assert IdIndex(["a/1", "b/1"], ["case_7", "case_3"]).row("out/case_3.mha") == 1


def test_a_name_fits_where_parts_are_missing_but_not_where_they_differ():
    index = IdIndex(["x/a/1.png", "b/1.png"])
    names = "1", "a/1.png", "data/b/1", "y/a/1.png", "b/1.jpg"
    assert [index.fitting(name) for name in names] == [[0, 1], [0], [1], [], []]
    assert index.fitting("b/1.jpg", any_extension=True) == [1]


def test_many_unknown_names_with_one_stem_mean_nothing():
    index = IdIndex([f"{number}/image.png" for number in range(30_000)])
    assert {index.row(f"x{number}/image.png") for number in range(30_000)} == {None}


def test_an_exact_match_settles_what_another_name_means():
    places = match_ids(["2.png", "2.jpg"], ["a/2.jpg", "2.png"], "scores", "id", Messages())
    assert places.tolist() == [1, 0]
