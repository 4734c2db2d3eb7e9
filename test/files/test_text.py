"""Text comes back as it was typed, in every encoding and however its cells are quoted."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarescore.display import aligned, natural
from rarescore.files.archives import Allowance
from rarescore.files.delimited import Delimited, read_delimited, without_padding
from rarescore.files.text import decode, looks_like_json, parse_json
from rarescore.inputs.schema import CASE_SCHEMA
from rarescore.messages import InputError, Messages

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
WESTERN = ["", "0.25", "case_1", '"a, b"', "Renée", "École", "Ørsted", "5 µm", "±2", "€3", "½"]
OTHER_SCRIPTS = ["北京", "Żona", "≥10", "Ελλάδα", "Москва", "\U0001f600"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@given(start=st.sampled_from(["id", ",a", '"a', "\ta"]), rest=st.text("a0,;\n€½ÉÉéß±µ"))
def test_any_text_is_decoded_as_it_was_typed(encoding, start, rest):
    # A space after each character keeps Windows-1252 from being valid UTF-8 by chance.
    text = start + " ".join(rest)
    assert decode(text.encode(encoding), "a") == text


@st.composite
def tables(draw, words):
    """A table's text, with one of the words in its first cell and in each row."""
    separator = draw(st.sampled_from(",;\t"))
    first, *names = draw(st.lists(st.sampled_from(words), min_size=2, max_size=60))
    rows = [[first, "id", "score"]]
    rows += [[name, f"c{n}", f"{n / 61:.3f}"] for n, name in enumerate(names)]
    return "".join(separator.join(row) + draw(st.sampled_from(["\n", "\r\n"])) for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
@given(text=tables(WESTERN + OTHER_SCRIPTS))
def test_a_table_with_a_byte_order_mark_is_decoded_as_it_was_typed(encoding, text):
    assert decode(f"\ufeff{text}".encode(encoding), "a") == text


@pytest.mark.parametrize(
    ("encoding", "words"), [("utf-8", WESTERN + OTHER_SCRIPTS), ("cp1252", WESTERN)]
)
@given(data=st.data())
def test_a_table_with_no_mark_is_decoded_as_it_was_typed(encoding, words, data):
    text = data.draw(tables(words))
    assert decode(text.encode(encoding), "a") == text


@pytest.mark.parametrize("encoding", WIDE)
@given(text=tables(WESTERN + OTHER_SCRIPTS))
def test_a_wide_encoding_with_no_mark_is_decoded_or_refused_but_never_misread(encoding, text):
    try:
        assert decode(text.encode(encoding), "a") == text
    except InputError:
        assert ord(text[0]) > 0xFF


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_one_accent_at_the_end_of_a_large_file(encoding):
    text = ",label\n" + "a,0\n" * 2_600_000 + "Renée,1\n"
    assert decode(text.encode(encoding), "a")[-12:] == "a,0\nRenée,1\n"


@pytest.mark.parametrize("text", ["€0,1", "≥10;1", "北京,1", "½"])
def test_utf_8_may_start_with_any_character(text):
    assert decode(text.encode(), "a") == text


@pytest.mark.parametrize("start", ["类别", "死亡", "Żona", "孛"])
def test_a_utf_16_table_is_not_taken_for_json_by_half_a_character(start):
    assert not looks_like_json(f"{start}\tid\tscore\n".encode("utf-16"))


@pytest.mark.parametrize(
    "data",
    [b"id,a\n\0b,1\n", b"id\n\x81", "id,a".encode("utf-16")[:-1], b"\xef\xbb\xbfid\nRen\xe9e\n"],
)
def test_what_is_no_text_is_refused(data):
    with pytest.raises(InputError, match="not readable text"):
        decode(data, "a")


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("document", [{"Renée": 1}, [0.5]])
def test_json_in_every_encoding(document, encoding):
    data = f" {json.dumps(document, ensure_ascii=False)}".encode(encoding)
    assert looks_like_json(data)
    assert parse_json(data, "a") == document


@given(st.text('ab,,""\n ', max_size=16), st.integers(1, 3))
def test_cells_are_those_of_the_standard_librarys_parser(text, usual_width):
    text = text.replace('" ', '"')  # which we allow after a closing quote, and it does not
    file, messages = Delimited("a", without_padding(text, ","), ","), Messages()
    try:
        rows = list(csv.reader(io.StringIO(text), skipinitialspace=True, strict=True))
    except csv.Error:
        if '" ' not in text:
            try:
                file.check_quotes(messages)
            except InputError:
                return
            assert "quotation mark" in messages.notes[0]
        rows = list(csv.reader(io.StringIO(text), skipinitialspace=True))
        if not messages.notes:
            return
    else:
        file.check_quotes(messages)
        assert not messages.notes
    trimmed = [[cell.strip() for cell in row] for row in rows]
    assert [row.cells for row in file.rows(usual_width)] == list(filter(any, trimmed))


def test_rows_have_the_numbers_of_their_lines():
    rows = Delimited("a", 'title\n\na,"b\nc"\n,\nd,e,f\ng,h', ",").rows(2)
    assert [row.number for row in rows] == [1, 3, 6, 7]


def test_two_stray_quotes_do_not_swallow_the_rows_between_them():
    text = 'a,1,"x"\n' * 900 + 'b,0,"5 mm\nc,1,\nd,0,"6 mm\n'
    with pytest.raises(InputError, match="row 901"):
        Delimited("a", text, ",").check_quotes(Messages())


def test_a_terminal_table_keeps_text_as_typed():
    rows = [["id", "score"], ["007", "0.5000"], ["1e3", "1,200"], ["\x1b[2J", "-"]]
    header, _, *lines = aligned(rows).split("\n")
    assert [line.split() for line in (header, *lines)] == [*rows[:3], [r"\x1b[2J", "-"]]
    assert len(set(map(len, lines))) == 1
    assert aligned(rows[:1]).split()[:2] == rows[0]


def test_natural_order():
    names = ["2", "007", "7", "10", "9" * 5000, "fold_2", "fold_10", "south"]
    backwards = names[::-1]
    assert sorted(backwards, key=natural) == names


@pytest.mark.parametrize("rows", [2, 100_000], ids=["small", "large"])
def test_text_after_a_closing_quote_is_read_with_a_note_but_a_cut_quote_is_refused(rows):
    text, messages = "id,score,note\n" + "a,0.5,fine\n" * rows + 'b,0.9,"flat"lesion\n', Messages()
    table = read_delimited(text.encode(), "a", CASE_SCHEMA.words, messages, Allowance())
    assert [column.text()[rows] for column in table.columns] == ["b", "0.9", "flatlesion"]
    assert f"row {rows + 2}: a cell goes on after" in messages.notes[0]
    with pytest.raises(InputError, match=f"row {rows + 3}: a quotation mark"):
        read_delimited(f'{text}c,0.1,"cu'.encode(), "a", CASE_SCHEMA.words, messages, Allowance())


KEYS = st.sampled_from(["a", "b", ":", '"', "\\", "{", "é"])
DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(DOCUMENTS)
def test_json_is_read_as_the_standard_library_reads_it_but_for_a_repeated_key(document):
    text = json.dumps(document)
    assert json.dumps(parse_json(text.encode(), "a.json")) == text
    with pytest.raises(InputError, match="1 repeated key"):
        parse_json(f'[0, {{"k": {text}, "k": 1}}]'.encode(), "a.json")
