"""Reads a model's file without its large tensors, which are left in it as external data.

Protobuf parses only whole messages, and copies every tensor as it does, so a model would be in memory twice.
This walks the wire format just far enough to cut the tensors out; protobuf parses and checks all the rest.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_LARGE = 1 << 16  # bytes
_DEEPEST = 30  # messages within messages; three make one level of subgraphs
# The fields that lead to tensors, by their numbers in onnx.proto.
_NESTED: dict[str, dict[int, str]] = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {},
}
_RAW_DATA, _EXTERNAL_DATA = 9, 13
_VARINT, _DELIMITED, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}  # wire types

Reference = Callable[[int, int], bytes]  # the fields of a tensor whose data is at this offset, of this length


class _Malformed(Exception):
    pass


class _Bytes:
    """A file's contents, read slice by slice."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getitem__(self, span: slice) -> bytes:
        self._file.seek(span.start)
        return self._file.read(span.stop - span.start)


def _read_varint(data: _Bytes, at: int) -> tuple[int, int]:
    """Return the number at an offset, and the offset after it."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise _Malformed


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _fields(data: _Bytes, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each delimited field's number, and the offsets of its start, its contents and its end."""
    while (start := at) < end:
        key, at = _read_varint(data, at)
        if key & 7 == _VARINT:
            at = _read_varint(data, at)[1]
        elif key & 7 in _FIXED_WIDTHS:
            at += _FIXED_WIDTHS[key & 7]
        elif key & 7 == _DELIMITED:
            length, contents = _read_varint(data, at)
            if (at := contents + length) <= end:
                yield key >> 3, start, contents, at
        else:
            raise _Malformed
    if at > end:
        raise _Malformed


def _skim(data: _Bytes, at: int, end: int, kind: str, refer: Reference, depth: int = 0) -> bytes:
    """Return a message of this kind, with references in place of the large tensors' data."""
    fields, parts = list(_fields(data, at, end)), []
    if kind == "tensor":
        stored = [one for one in fields if one[0] in (_RAW_DATA, _EXTERNAL_DATA)]
        if [one[0] for one in stored] == [_RAW_DATA]:
            _, start, contents, after = stored[0]
            return data[at:start] + data[after:end] + refer(contents, after - contents)
    for number, start, contents, after in fields:
        if after - contents >= _LARGE and number in _NESTED[kind] and depth < _DEEPEST:
            inner = _skim(data, contents, after, _NESTED[kind][number], refer, depth + 1)
            parts += [data[at:start], _varint(number << 3 | _DELIMITED), _varint(len(inner)), inner]
            at = after
    return b"".join([*parts, data[at:end]])


def skim_model(path: Path, refer: Reference) -> bytes:
    """Return the serialized model. A damaged file comes whole, for protobuf to report."""
    with path.open("rb") as file, suppress(_Malformed):
        return _skim(_Bytes(file), 0, path.stat().st_size, "model", refer)
    return path.read_bytes()
