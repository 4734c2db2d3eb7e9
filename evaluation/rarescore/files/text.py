"""Bytes to text, in the encodings that editors and spreadsheets write."""

import codecs

from rarescore.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def encodings_of(data: bytes) -> tuple[str, ...]:
    """The encodings to try, in order."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    head = data[:2000]
    if head[1::2].count(0) > len(head) / 4:
        return ("utf-16-le",)
    if head[0::2].count(0) > len(head) / 4:
        return ("utf-16-be",)
    return ("utf-8", "cp1252")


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
