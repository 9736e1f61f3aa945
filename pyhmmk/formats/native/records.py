"""Named tuples of settings as plain JSON data, checked against their annotations when read."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from pyhmmk.errors import InputError, listing

_hints = cache(get_type_hints)  # it evaluates each annotation's text


def to_json_data(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: to_json_data(field) for name, field in value._asdict().items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [to_json_data(item) for item in value] if isinstance(value, list | tuple) else value


def from_json_data(kind: Any, data: Any, name: str) -> Any:
    """Every field must be there: a default could have changed since the data was written."""
    if kind is float and type(data) in (int, float) and abs(data) <= sys.float_info.max:
        return data
    if get_origin(kind) in (Union, UnionType):
        (other,) = set(get_args(kind)) - {NoneType}
        return None if data is None else from_json_data(other, data, name)
    if get_origin(kind) is Sequence and isinstance(data, list):
        return tuple(from_json_data(get_args(kind)[0], item, name) for item in data)
    if get_origin(kind) is dict and isinstance(data, dict):
        return {key: from_json_data(get_args(kind)[1], item, name) for key, item in data.items()}
    if hasattr(kind, "_fields") and isinstance(data, dict):
        if odd := set(data) ^ set(kind._fields):
            raise InputError(f"{name} lacks, or should not have, {listing(sorted(odd))}")
        if hasattr(kind, "from_lists"):
            return kind.from_lists(data)
        hints = _hints(kind)
        return kind(*(from_json_data(hints[f], data[f], f"{name}.{f}") for f in kind._fields))
    if kind is not float and type(data) is kind:
        return data
    raise InputError(f"{name} cannot be {str(data)[:40]}")
