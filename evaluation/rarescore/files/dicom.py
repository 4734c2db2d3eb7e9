"""Whether the elements of a DICOM file nest, and end within the file.

SimpleITK's reader tries other encodings on a file where they do not. It then takes any four bytes
for a length, and fills gigabytes before it gives up. So this is checked before that reader starts.
"""

import struct
from typing import NamedTuple

_PREAMBLE = 128
_META_GROUP, _DELIMITER_GROUP = b"\x02\0", 0xFFFE
_ITEM, _END_OF_ITEM, _END_OF_SEQUENCE = (0xFFFE, 0xE000), (0xFFFE, 0xE00D), (0xFFFE, 0xE0DD)
_PIXEL_DATA = 0x7FE0, 0x0010
_UNDEFINED_LENGTH = 0xFFFFFFFF
_BIG_ENDIAN, _DEFLATED = b"1.2.840.10008.1.2.2\0", b"1.2.840.10008.1.2.1.99"
# The value representations, by whether their length takes two bytes or four.
_SHORT = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_DEEPEST = 64


def check_dicom(data: bytes) -> None:
    """Walk over all elements of a file. A damaged one raises `EOFError` or `struct.error`."""
    at = _PREAMBLE + 4 if data.startswith(b"DICM", _PREAMBLE) else 0
    while data.startswith(_META_GROUP, at):
        at = _Elements.starting_at(data, at, "<").past_element(at)
    if _DEFLATED not in data[:at]:
        elements = _Elements.starting_at(data, at, ">" if _BIG_ENDIAN in data[:at] else "<")
        end = len(data.rstrip(b"\0"))  # some writers pad the file
        while at < end:
            at = elements.past_element(at)


class _Elements(NamedTuple):
    """A file's bytes, and how the elements at one depth of its sequences are encoded."""

    data: bytes
    order: str
    is_explicit: bool
    """Whether each element states its value representation."""
    depth: int = 0

    @classmethod
    def starting_at(cls, data: bytes, at: int, order: str) -> "_Elements":
        return cls(data, order, is_explicit=data[at + 4 : at + 6] in _SHORT | _LONG)

    def past_element(self, at: int) -> int:
        """Where the element that starts here ends."""
        tag, length = self._tag_and_length(at)
        kind, start = self.data[at + 4 : at + 6] if self.is_explicit else b"UN", at + 8
        if tag[0] == _DELIMITER_GROUP or not (kind in _SHORT or kind in _LONG):
            raise EOFError
        if kind in _SHORT:
            (length,) = struct.unpack_from(f"{self.order}H", self.data, at + 6)
        elif self.is_explicit:
            (length,), start = struct.unpack_from(f"{self.order}I", self.data, at + 8), at + 12
        if kind != b"SQ" and length != _UNDEFINED_LENGTH:
            return self._past_bytes(start, length)
        inner = self._replace(is_explicit=kind != b"UN", depth=self.depth + 1)
        return inner._past_items(start, length, hold_pixels=tag == _PIXEL_DATA)

    def _past_items(self, at: int, length: int, *, hold_pixels: bool) -> int:
        end = None if length == _UNDEFINED_LENGTH else self._past_bytes(at, length)
        while at != end:
            tag, length = self._tag_and_length(at)
            if (tag, length, end) == (_END_OF_SEQUENCE, 0, None):
                return at + 8
            if tag != _ITEM or self.depth > _DEEPEST:
                raise EOFError
            at = (self._past_bytes if hold_pixels else self._past_elements)(at + 8, length)
        return at

    def _past_elements(self, at: int, length: int) -> int:
        end = None if length == _UNDEFINED_LENGTH else self._past_bytes(at, length)
        while at != end:
            if (*self._tag_and_length(at), end) == (_END_OF_ITEM, 0, None):
                return at + 8
            at = self.past_element(at)
        return at

    def _past_bytes(self, at: int, length: int) -> int:
        if at + length > len(self.data):
            raise EOFError
        return at + length

    def _tag_and_length(self, at: int) -> tuple[tuple[int, int], int]:
        group, element, length = struct.unpack_from(f"{self.order}HHI", self.data, at)
        return (group, element), length
