"""The cells of Excel's and LibreOffice's workbooks, as the text that they show."""

from __future__ import annotations

import json
import os
import sys

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
READER = os.path.join(os.path.dirname(__file__), "workbook_reader.py")
MOST_SECONDS = 120


def parse_workbook(data: bytes, path: PathLike) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not hidden, from A1 on."""
    found = json.loads(_answer(data) or '"it is damaged, or its cells lie too far apart"')
    if isinstance(found, str):
        raise InputError(
            f"{path}: not an Excel workbook that can be read ({found}); save it as CSV"
        )
    return found


def _answer(data: bytes) -> bytes:
    """Empty if the reader failed.

    It has a process of its own, because calamine can allocate gigabytes for one stray cell, and
    some damaged files make it panic or abort.
    """
    import subprocess

    import python_calamine  # noqa: F401  # if it is missing, the file must not get the blame

    try:
        return subprocess.check_output(
            [sys.executable, "-P", READER],
            input=data,
            stderr=subprocess.DEVNULL,
            timeout=MOST_SECONDS,
        )
    except subprocess.SubprocessError:
        return b""
