"""Cutting a few columns out of a wide CSV block, 64 bytes at a step.

A scan wants a fifth of a bulk shard's 152 columns, and a general parser spends most of its time on the others. This
takes only perfectly regular blocks, and leaves every other to that parser.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from straystars.kernel import kernel

_STEP, _WORD = 64, 32
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_NULL = tuple(b"null")
_ONE, _TOP_BIT = np.uint64(1), np.uint64(_STEP - 1)
_intrinsic: Callable[[Any], Any] = intrinsic


def cut_columns(block: bytes, delimiter: str, width: int, wanted: Sequence[int]) -> list[pa.Array] | None:
    """The wanted columns as text, with empty and `null` cells missing; None if any line is irregular."""
    if not block.endswith(b"\n"):
        return None
    content = np.frombuffer(block, np.uint8)
    tail = np.frombuffer(block[len(block) // _STEP * _STEP :].ljust(_STEP), np.uint8)
    ends = np.empty(len(block) + _STEP, np.int32)
    rows = _find_cell_ends(content, tail, ord(delimiter), width, ends)
    if rows <= 0:
        return None
    cells = rows * len(wanted)
    text, offsets, is_present = np.empty(len(block), np.uint8), np.empty(cells + 1, np.int32), np.empty(cells, bool)
    if not _copy_cells(content, ends, rows, width, np.array(wanted), text, offsets, is_present):
        return None
    buffers = (np.packbits(is_present, bitorder="little"), offsets, text[: offsets[-1]].copy())
    if buffers[2].max(initial=0) > 127:  # the parser checks that it is UTF-8
        return None
    columns = pa.Array.from_buffers(pa.string(), cells, [pa.py_buffer(buffer) for buffer in buffers])
    return [columns.slice(place * rows, rows) for place in range(len(wanted))]


@_intrinsic
def _places_of(_: Any, content: Any, start: Any, byte: Any) -> Any:
    """One bit for each of the 64 bytes from `start`, set where it equals `byte`. numba has no words for this."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), _STEP)
        loaded = builder.load(_address(context, builder, signature.args[0], arguments[0], arguments[1], _STEP), align=1)
        one = builder.insert_element(vector(None), builder.trunc(arguments[2], vector.element), ir.IntType(32)(0))
        spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _STEP)(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, spread), ir.IntType(_STEP))

    return types.uint64(content, types.int64, types.int64), build


@_intrinsic
def _copy_word(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy _WORD bytes in one move."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature.args[0], arguments[0], arguments[1], _WORD), align=1)
        builder.store(loaded, _address(context, builder, signature.args[2], arguments[2], arguments[3], _WORD), align=1)

    return types.void(source, types.int64, target, types.int64), build


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, size_bytes: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(ir.IntType(8), size_bytes).as_pointer())


@kernel
def _find_cell_ends(content: np.ndarray, tail: np.ndarray, delimiter: int, width: int, ends: np.ndarray) -> int:
    """Fill `ends` with -1 and then the place of each separator outside quotes. Return the rows, or -1 if irregular."""
    ends[0] = -1
    count, lines = 1, 0
    was_quoted, was_edge, faults = np.uint64(0), _ONE, np.uint64(0)
    for start in range(0, len(content), _STEP):
        source, at = (content, start) if start + _STEP <= len(content) else (tail, 0)
        quotes, newlines = _places_of(source, at, _QUOTE), _places_of(source, at, _NEWLINE)
        separators = _places_of(source, at, delimiter) | newlines
        if start + _STEP > len(content):  # the padding may look like delimiters
            separators &= (_ONE << np.uint64(len(content) - start)) - _ONE
        is_quoted = quotes ^ was_quoted  # then each bit becomes the parity of the quotes so far
        for shift in (1, 2, 4, 8, 16, 32):
            is_quoted ^= is_quoted << np.uint64(shift)
        edges = separators | quotes
        opens_inside_a_cell = quotes & is_quoted & ~(edges << _ONE | was_edge)
        faults |= opens_inside_a_cell | (newlines & is_quoted) | _places_of(source, at, _RETURN)
        was_quoted, was_edge = is_quoted >> _TOP_BIT, edges >> _TOP_BIT
        separators &= ~is_quoted
        while separators:
            ends[np.uint64(count)] = start + np.int64(trailing_zeros(separators))  # type: ignore[call-arg]
            separators &= separators - _ONE
            count += 1
        while newlines:
            newlines &= newlines - _ONE
            lines += 1
    if faults or count - 1 != lines * width:
        return -1
    for row in range(lines):
        if content[ends[(row + 1) * width]] != _NEWLINE:
            return -1
    return lines


@kernel
def _copy_cells(
    content: np.ndarray,
    ends: np.ndarray,
    rows: int,
    width: int,
    wanted: np.ndarray,
    text: np.ndarray,
    offsets: np.ndarray,
    is_present: np.ndarray,
) -> bool:
    """Fill Arrow's three buffers, a column after a column. Return False at a cell with a quote in its text."""
    filled = offsets[0] = 0
    for place in range(len(wanted)):
        for row in range(rows):
            start, stop = ends[row * width + wanted[place]] + 1, np.int64(ends[row * width + wanted[place] + 1])
            if content[start] == _QUOTE:
                start, stop = start + 1, stop - 1
                for at in range(start, stop):
                    if content[at] == _QUOTE:
                        return False
            if (
                stop - start == 4
                and (content[start], content[start + 1], content[start + 2], content[start + 3]) == _NULL
            ):
                stop = start
            if stop - start <= _WORD and max(start, filled) + _WORD <= len(content):
                _copy_word(content, start, text, filled)  # the next cell overwrites the excess
            else:
                for at in range(stop - start):
                    text[filled + at] = content[start + at]
            filled += stop - start
            offsets[place * rows + row + 1], is_present[place * rows + row] = filled, stop > start
    return True
