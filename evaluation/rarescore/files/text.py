"""Bytes to text, in the encodings that editors and spreadsheets write."""

import json

from rarescore.errors import InputError


def encodings_of(data: bytes) -> tuple[str, ...]:
    """The encodings to try, in order. JSON's test of the first bytes suits any table too."""
    encoding = json.detect_encoding(data)
    return (encoding, "cp1252") if encoding == "utf-8" else (encoding,)


def decode(data: bytes, name: str) -> str:
    """The text of a file, which may be UTF-8, UTF-16, UTF-32 or Windows-1252."""
    for encoding in encodings_of(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(
        f"{name}: this is not readable text; it is damaged, or in a format that rarescore does "
        "not read. Save it again as UTF-8 CSV or JSON."
    )


def first_characters(data: bytes, size: int = 4096) -> str:
    """The start of a file, decoded leniently, to tell what it holds."""
    return data[:size].decode(encodings_of(data)[0], errors="ignore").lstrip()
