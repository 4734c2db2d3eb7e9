"""One index answers every loose question about ids."""

import pytest

from rarescore.inputs.ids import IdIndex

IDS = ["a/1.png", "b/1.png", "a/2.png", "3.png"]


@pytest.mark.parametrize(
    ("ids", "name", "rows"),
    [
        (IDS, "b/1.png", [1]),
        (IDS, "data\\b\\1", [1]),
        (IDS, "./2.jpg", [2]),
        (IDS, "c/3", [3]),
        (IDS, "1.png", [0, 1]),
        (IDS, "c/2.png", []),  # the folders tell other cases apart
        (["x/a/1", "y/a/1"], "z/a/1", []),
        (["a/1.png", "a/2.png"], "c/2.jpg", [1]),
        (["1.png", "1.jpg", "2.png"], "2.jpg", []),  # so do the extensions
        (["1.png", "1.jpg"], "a/1.jpg", [1]),
        (["007"], "7", []),
    ],
)
def test_a_name_means_the_rows_that_nothing_tells_from_it(ids, name, rows):
    assert IdIndex(ids).rows(name) == rows


def test_a_strict_index_lets_parts_be_missing_but_not_differ():
    index = IdIndex(["x/a/1.png"], ["case_7"], may_differ=())
    found = [index.row(name) for name in ("1", "a/1.png", "case_7.png", "y/a/1.png", "1.jpg")]
    assert found == [0, 0, 0, None, None]


def test_many_unknown_names_with_one_stem_mean_nothing():
    index = IdIndex([f"{number}/image.png" for number in range(30_000)])
    assert not any(index.rows(f"x{number}/image.png") for number in range(30_000))
