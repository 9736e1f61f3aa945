"""JSON files of our own, each marked with its format and version."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pyhmmk.errors import InputError
from pyhmmk.files.reading import read_input
from pyhmmk.files.writing import PathLike, write_bytes


def write_document(path: PathLike, format: str, version: int, fields: Mapping[str, Any]) -> None:
    document = {"format": format, "version": version, **fields}
    write_bytes(path, json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")


def read_document(path: PathLike, format: str, version: int) -> dict[str, Any]:
    """The fields, without the two marks, of any version up to this one."""
    data = read_input(path)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a {format} file: {error}") from None
    if not isinstance(document, dict) or document.pop("format", None) != format:
        raise InputError(f"{path} is not a {format} file")
    if (found := document.pop("version", None)) not in range(1, version + 1):
        raise InputError(f"{path} has version {found} of its format, which needs a newer pyhmmk")
    return document
