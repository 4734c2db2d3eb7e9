import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarescore.report.drawing import shortened, text_width, title_lines
from rarescore.report.names import display_names
from support.commands import run
from support.reports import write_report
from support.simulate import write


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["a_final_v2", "b c_final_v2"], ["a", "b c"]),
        (["rare25-imsy.sub", "rare25-ut.sub"], ["imsy", "ut"]),
        (["run_1_final", "run_2_final"], ["run_1", "run_2"]),
        (["101_final", "102_final"], ["101", "102"]),
        (["lr_0.1", "lr_1.1"], ["lr_0.1", "lr_1.1"]),
        (["final", "a_final"], ["final", "a_final"]),
        (["a-x", "a_x"], ["a-x", "a_x"]),
        (["alone_final"], ["alone_final"]),
        (["a_test_set", "b_Test_Set", "c test set", "d_test_set", "e"], ["a", "b", "c", "d", "e"]),
        (["a_small", "b_small", "b_large"], ["a_small", "b_small", "b_large"]),
        (["a_x", "b_x", "c_x", "d_x", "a"], ["a_x", "b_x", "c_x", "d_x", "a"]),
    ],
)
def test_what_nearly_all_names_share_is_dropped(names, shown):
    assert list(display_names(names, {}).values()) == shown


@given(st.lists(st.text("ab1_ .深", min_size=1, max_size=6), min_size=1, max_size=8, unique=True))
def test_names_stay_distinct_and_fit(names):
    shown = list(display_names(names, {}).values())
    assert all(shown) and len(set(shown)) == len(names)
    for pattern in ("{}" + "x" * 80, "x" * 80 + "{}", "x" * 40 + "{}" + "x" * 40):
        short = shortened([pattern.format(name) for name in names])
        assert len(set(short)) == len(names) and max(map(text_width, short)) <= 84


def test_a_long_name_keeps_its_own_part():
    ends = shortened([f"{team}_predicted_test_dataset" for team in ("WueVision", "Llama_Mamba")])
    assert ends[0].startswith("WueVision_") and ends[1].startswith("Llama_Mamba_")
    starts = shortened([f"submission_to_the_challenge_{team}" for team in ("Bonn", "Delft")])
    assert starts[0].endswith("_Bonn") and starts[1].endswith("_Delft")


@pytest.mark.parametrize("room", [60, 110, 400])
def test_a_title_is_wrapped_and_never_cut(room):
    lines = title_lines(title := "0.5 x AUROC + 0.5 x Balanced accuracy", room)
    assert " ".join(lines) == title and max(map(text_width, lines)) <= room
    assert (len(lines) == 1) == (room == 400)


def test_the_json_keeps_the_names(many):
    assert "team-3" in many.names and "_final" not in "".join(many.names)
    assert all(each["name"].endswith("_final") for each in many.submissions)
    assert "mble_run3<" in (many.folder / "figures/leaderboard.svg").read_text("utf-8")


def test_display_names_from_a_file(here, videos):
    words = "compare", videos / "teams", "--labels", videos / "truth.json", "--names", "n.csv"
    write(here / "n.csv", "Name;Display name\na.json;Équipe A\nb;Bonn\nz;Absent\n".encode("cp1252"))
    report = write_report("r", *words)
    assert [each["name"] for each in report.submissions] == ["a", "b", "c"]
    assert [row["submission"] for row in report.table("leaderboard")] == ["Équipe A", "Bonn", "c"]
    assert "Équipe A ranks first" in report.text and "no submission is called 'z'" in report.notes
    run(*words).refused(2, "--report")
    for text, said in (
        ("a,A\nb,B\n", "name,display_name"),
        ("name,display_name\na,A\na,B\n", "twice"),
        ("name,display_name\na,\nb,B\n", "no display name"),
        ("name,display_name\na,c\n", "would be called 'c'"),
        ("name,display_name\nx,X\n", "'a', 'b', 'c'"),
    ):
        write(here / "n.csv", text)
        run(*words, "--report", "s").refused(2, "n.csv", said)
    assert not (here / "s").exists()
