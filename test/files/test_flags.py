"""Flags take their types, choices and help from the fields of the settings."""

from argparse import ArgumentParser

import pytest

from rarescore.cli import options


@pytest.fixture
def parser():
    parser = ArgumentParser()
    options.add_scoring(parser)
    options.add_allow(parser)
    options.add_settings(parser, "packing", ["decimals", "shuffle_seed", "input_socket"])
    return parser


def test_flags_have_the_types_of_their_settings(parser):
    words = "--seed 3 --ratio 50 --prevalence .1 --positive 1 --target a --target b --id-column 2"
    settings = options.settings_of(parser.parse_args(words.split()))
    given = {key: repr(value) for key, value in settings.items() if value is not None}
    assert given == {
        "seed": "3",
        "ratio": "50.0",
        "prevalence": "0.1",
        "positive": "['1']",
        "targets": "['a', 'b']",
        "id_column": "'2'",
    }


@pytest.mark.parametrize("flag", ["--estimate", "--ppv-rule", "--resample", "--cut", "--allow"])
def test_a_wrong_choice_is_refused(parser, flag, capsys):
    with pytest.raises(SystemExit):
        parser.parse_args([flag, "other"])
    assert "invalid choice" in capsys.readouterr().err


def test_the_help_has_each_description_and_default(parser):
    text = " ".join(parser.format_help().split())
    assert "--ratio N negatives per positive (default 100) " in text
    assert "None" not in text
