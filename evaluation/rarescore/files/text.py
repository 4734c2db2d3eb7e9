"""Bytes to text, and to JSON that is refused where it is broken, too deep or repeats a key."""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from pydantic_core import from_json

from rarescore import limits
from rarescore.display import counted, first_few
from rarescore.messages import InputError

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}":'))
_DEPTH_STEP = np.zeros(256, dtype=np.int8)
_DEPTH_STEP[list(b"[{")], _DEPTH_STEP[list(b"]}")] = 1, -1


def decode(data: bytes, name: str) -> str:
    """The text of a file, which may be UTF-8, UTF-16, UTF-32 or Windows-1252.

    UTF-16 and UTF-32 need a byte-order mark, or else must start with a Latin-1 character.
    """
    if data.isascii() and b"\0" not in data:
        return data.decode()  # as most files are, for which `evaluate` need not load the library
    from charset_normalizer import from_bytes

    # The library rates each reading by how much it resembles prose, which a table does not. Given
    # all four encodings, it reads some valid UTF-8 as Windows-1252, so that ½ becomes Â½. So a
    # byte-order mark or padding names the encoding, and a sample of one byte lets validity decide.
    encoding = json.detect_encoding(data)
    candidates = ["utf-8", "cp1252"] if encoding == "utf-8" else [encoding.removesuffix("-sig")]
    match = from_bytes(
        data,
        cp_isolation=candidates,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{name}: this is not readable text; it is damaged, or in a format that rarescore does "
            "not read. Save it again as UTF-8 CSV or JSON."
        )
    return text


def first_characters(data: bytes, size: int = 4096) -> str:
    """The text in the first `size` bytes of a file, less any damage, to tell what it holds."""
    return data[:size].decode(json.detect_encoding(data), errors="ignore").lstrip()


def looks_like_json(data: bytes) -> bool:
    """Whether a file opens as a JSON list or object does."""
    start = r"""\{|\[\s*([-\d\[\]{"']|null|true|false|NaN|Infinity|$)"""
    return re.match(start, first_characters(data)) is not None


def parse_json(data: bytes, name: str) -> Any:
    """The document. One object per line (JSON Lines) gives a list. NaN is left for the caller."""
    if len(data) > limits.JSON_VALUES and sum(map(data.count, b",[{")) > limits.JSON_VALUES:
        raise InputError(
            f"{name}: the JSON passes the limit of {limits.JSON_VALUES:,} values. Keep only what "
            "is scored, or write it as CSV."
        )
    text = decode(data, name)
    depth, keys = _depth_and_keys(text)
    if depth > limits.JSON_NESTING:
        raise InputError(
            f"{name}: the JSON is nested more than {limits.JSON_NESTING} levels deep. "
            "Write it as a flat list or table."
        )
    with suppress(ValueError):  # this parser is several times faster, but keeps no repeated key
        if _keys_in(document := from_json(text), depth) == keys:
            return document
    return _parse_with_reasons(text, name)


def _parse_with_reasons(text: str, name: str) -> Any:
    """JSON Lines, or else a refusal that says what is wrong with the text."""

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            keys = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
            fault = f"{name}: a JSON object has {counted(len(keys), 'repeated key')}"
            remedy = "Give each key once."
            raise InputError(f"{fault}: {first_few(keys)}. {remedy}", public=f"{fault}. {remedy}")
        return entries

    decoder = json.JSONDecoder(object_pairs_hook=unique_keys)
    try:
        return _documents(decoder, text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}: the JSON is broken at line {error.lineno}, column {error.colno} "
            f"({error.msg.removesuffix(' at')}). Write the file again, with json.dump for example."
        ) from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{name}: a number has thousands of digits. Write a float.") from None


def _documents(decoder: json.JSONDecoder, text: str) -> Any:
    """The one document in a text, or a list of the objects that follow one another in it."""
    space = re.compile(r"[ \t\r\n]*")
    documents: list[Any] = []
    place = len(text) - len(text.lstrip(" \t\r\n"))
    while not documents or place < len(text):
        if documents and not (isinstance(documents[-1], dict) and text[place] == "{"):
            raise json.JSONDecodeError("Extra data", text, place)
        document, end = decoder.raw_decode(text, place)
        documents.append(document)
        place = gap.end() if (gap := space.match(text, end)) else end
    return documents[0] if len(documents) == 1 else documents


def _keys_in(document: Any, depth: int) -> int:
    """The keys of all objects in a document whose lists and objects are nested `depth` deep."""
    keys, level = 0, [document]
    for below in reversed(range(depth)):
        objects = [each for each in level if type(each) is dict]
        keys += sum(map(len, objects))
        if below:
            lists = [each for each in level if type(each) is list]
            level = list(chain(*map(dict.values, objects), *lists))
    return keys


def _depth_and_keys(text: str) -> tuple[int, int]:
    """The most brackets and braces that are open at once, and the colons, outside strings."""
    data = text.encode()
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(data.translate(None, _NOT_STRUCTURE).replace(b'""', b""), dtype=np.uint8)
    in_string = np.logical_xor.accumulate(marks == ord('"'))
    marks = marks[~in_string]
    depth = np.cumsum(_DEPTH_STEP[marks], dtype=np.int32).max(initial=0)
    return int(depth), int(np.count_nonzero(marks == ord(":")))
