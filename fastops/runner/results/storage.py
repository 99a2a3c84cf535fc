"""The file format of all results: {"format": 1, "kind": ..., "data": ...}, where data mirrors a dataclass.

A released format stays readable. A new field needs a default; any other change needs a new number, and a
migration in `read`.
"""

import dataclasses
import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from fastops._support.enums import Name
from fastops._support.files import write_atomically

FORMAT = 1
LARGEST_FILE = 1 << 28

PathLike = str | os.PathLike[str]
_hints = cache(get_type_hints)


def _decode(kind: Any, value: Any, where: str) -> Any:
    """Return `value` as the annotated type, or raise a ValueError that says where it is something else."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:  # X | None
        return None if value is None else _decode(parts[0], value, where)
    if origin is tuple and isinstance(value, list):
        return tuple(_decode(parts[0], one, f"{where}[{i}]") for i, one in enumerate(value))
    if origin is dict and isinstance(value, dict):
        return {key: _decode(parts[1], one, f"{where}[{key!r}]") for key, one in value.items()}
    if isinstance(kind, type) and issubclass(kind, Name):
        return kind.parse(value, where)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        known = {key: hint for key, hint in _hints(kind).items() if key in value}
        for field in dataclasses.fields(kind):
            if field.name not in known and field.default is field.default_factory is dataclasses.MISSING:
                raise ValueError(f"{where} lacks {field.name}")
        return kind(**{key: _decode(hint, value[key], f"{where}.{key}") for key, hint in known.items()})
    if kind is float and type(value) in (int, float) and abs(value) < 1e300:
        return float(value)
    if kind is not float and type(value) is kind:
        return value
    raise ValueError(f"{where} cannot be {value!r:.40}")


def write(path: PathLike, kind: str, results: Any) -> None:
    document = {"format": FORMAT, "kind": kind, "data": dataclasses.asdict(results)}
    write_atomically(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def read(path: PathLike, kinds: Mapping[str, type]) -> Any:
    """Read the results in a file of one of the `kinds`.

    Whatever is wrong with its content is a ValueError.
    """
    with Path(path).open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise ValueError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, the limit for results")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or not JSON: {error}") from None
    if not isinstance(document, dict) or type(document.get("format")) is not int or document["format"] < 1:
        raise ValueError(f"{path} is not a file of fastops' results: it has no format number")
    if document["format"] > FORMAT:
        raise ValueError(f"{path} has format {document['format']}, newer than {FORMAT}; upgrade fastops")
    if str(document.get("kind")) not in kinds:
        raise ValueError(
            f"{path} holds results of kind {document.get('kind')!r:.40}, not {' or '.join(kinds)}"
        )
    try:
        return _decode(kinds[document["kind"]], document.get("data"), "data")
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
