"""Columns of Arrow strings. Millions of ids are checked and joined without becoming Python's."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rarescore.arrays import Floats, Ints
from rarescore.files.tables.columns import SAMPLE, BulkText, Column

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
_LONGEST_HASHED = 256
_BLOCK = 1 << 15


def as_numpy(values: Any) -> NDArray[Any]:
    """Arrow numbers with no nulls. Their own `to_numpy` would import pandas."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in values.chunks if len(chunk)])


def _as_arrow(rows: Ints) -> Any:
    data = pa.py_buffer(np.ascontiguousarray(rows, dtype=np.int64))
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, data])


def _fingerprints(cells: Any) -> NDArray[np.uint64]:
    """A number for each string, 0 for a blank. Sorting these beats Arrow's hash tables."""
    _, offsets, data = cells.buffers()
    kind = np.dtype(np.int64 if pa.types.is_large_string(cells.type) else np.int32)
    edges = np.frombuffer(offsets, kind, len(cells) + 1, cells.offset * kind.itemsize)
    padded = bytes(memoryview(data or b"")[edges[0] : edges[-1]]) + bytes(8)
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts, lengths = edges[:-1] - edges[0], np.diff(edges)
    mixed = lengths.astype(np.uint64)
    for place in range(0, min(int(lengths.max()), _LONGEST_HASHED), 8):
        left = np.clip(lengths - place, 0, 8)
        word = words[np.minimum(starts + place, len(words) - 1)] & _FIRST_BYTES[left]
        turned = (mixed ^ word) * _MIXER
        np.copyto(mixed, turned ^ (turned >> np.uint64(32)), where=left > 0)
    return mixed


class ArrowText(BulkText):
    """Fingerprints only ever prove ids distinct, or propose a join that is then verified."""

    def __init__(self, cells: Any) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, row: Any) -> Any:
        return self.listed[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    @cached_property
    def listed(self) -> list[str]:
        """Every cell as a Python string."""
        return list(self._cells.to_numpy(zero_copy_only=False))

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        blocks = (
            chunk[start : start + _BLOCK]
            for chunk in self._cells.chunks
            for start in range(0, len(chunk), _BLOCK)
        )
        return np.concatenate(list(map(_fingerprints, blocks)))

    @cached_property
    def _order(self) -> Ints:
        """The rows by hash. Sorting the top bits, with the row in the rest, beats `argsort`."""
        bits = np.uint64(len(self).bit_length())
        packed = self._hashes >> bits << bits | np.arange(len(self), dtype=np.uint64)
        packed.sort()
        rows = (packed & np.uint64((1 << int(bits)) - 1)).view(np.int64)
        close = np.flatnonzero((packed[1:] ^ packed[:-1]) >> bits == 0)
        close = np.union1d(close, close + 1)
        rows[close] = rows[close][np.argsort(self._hashes[rows[close]])]
        return rows

    def surely_distinct(self) -> bool:
        """True only if no cell is blank or repeated."""
        ordered = self._hashes[self._order]
        return bool(ordered[0] != 0 and (ordered[1:] != ordered[:-1]).all())

    def places_of(self, wanted: Sequence[str]) -> Ints | None:
        """Where each wanted cell is, if both sides plainly hold the same cells."""
        if not isinstance(wanted, ArrowText) or len(wanted) != len(self):
            return None
        places = np.arange(len(self))
        if self._cells.equals(wanted._cells):
            return places
        places[wanted._order] = self._order
        return places if self._cells.take(_as_arrow(places)).equals(wanted._cells) else None

    def in_order(self, rows: Ints) -> Ints:
        """The rows by their text. UTF-8 bytes sort as Python's strings do."""
        chosen = self._cells.take(_as_arrow(rows)).combine_chunks()
        return rows[np.from_dlpack(compute.sort_indices(chosen)).astype(np.int64)]


class ArrowColumn(Column):
    """A column of Arrow strings, which become Python strings only when asked for."""

    def __init__(self, name: str, cells: Any) -> None:
        self._arrow, self._ids = cells, ArrowText(cells)
        super().__init__(name, lambda: self._ids.listed)

    def ids(self) -> Sequence[str]:
        """Every cell, left in Arrow."""
        return self._ids

    def sample(self) -> list[str]:
        """The first cells."""
        return list(self._arrow[:SAMPLE].to_pylist())

    def numbers(self) -> Floats:
        """Plain numbers at Arrow's speed, correctly rounded; other spellings as in any column."""
        try:
            return as_numpy(compute.cast(self._arrow, pa.float64()))
        except pa.ArrowInvalid:
            return super().numbers()

    def codes(self) -> tuple[list[str], Ints]:
        """The distinct cells in order of appearance, and each row's place among them."""
        coded = compute.dictionary_encode(self._arrow).combine_chunks()
        return coded.dictionary.to_pylist(), np.from_dlpack(coded.indices).astype(np.int64)
