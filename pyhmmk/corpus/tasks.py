"""Cutting a list of files into tasks for one pass, without reading them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from pyhmmk.errors import InputError, listing
from pyhmmk.formats.script import ScriptEntry

TASK_BYTES = 1 << 20  # some milliseconds of work, which hides the cost of handing a task out
BYTES_PER_SEGMENT_FRAME = 100


def file_tasks(entries: Sequence[ScriptEntry], least_bytes: int = 0) -> list[range]:
    """Runs of entries of about equal size. All files that do not exist are reported at once."""
    if not entries:
        raise InputError("no data files were given; name them, or list them in a file with -S")
    tasks, missing = [], []
    first = n_bytes = 0
    for end, entry in enumerate(entries, 1):
        try:
            size = os.path.getsize(entry.path)
        except (OSError, ValueError):
            missing.append(entry.path)
            continue
        if entry.first is not None and entry.last is not None:
            size = min(size, (entry.last - entry.first + 1) * BYTES_PER_SEGMENT_FRAME)
        n_bytes += size
        if n_bytes >= max(TASK_BYTES, least_bytes) or end == len(entries):
            tasks.append(range(first, end))
            first, n_bytes = end, 0
    if missing:
        raise InputError(f"{len(missing)} of the data files cannot be found: {listing(missing)}")
    return tasks
