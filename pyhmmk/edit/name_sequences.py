"""Edits that label sequences and pronunciations have in common."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyhmmk.errors import InputError
from pyhmmk.memo import Memo

# Each TC may triple a name, each SP multiply a word's phones, and each AS its pronunciations.
LONGEST_EDITED = 10_000
BREAK = "\ud800"  # parts sequences that are edited together; no decoded text holds it


def find_runs(names: Sequence[str], run: Sequence[str]) -> list[int]:
    """Where `run` starts, from left to right and without overlaps."""
    starts: list[int] = []
    wanted, free = tuple(run), 0
    for index, name in enumerate(names):
        if name == run[0] and index >= free and tuple(names[index : index + len(run)]) == wanted:
            starts.append(index)
            free = index + len(run)
    return starts


def add_contexts(
    names: Sequence[str],
    command: str,
    edges: Sequence[str],
    boundaries: Collection[str],
    skipped: Collection[str] = (),
) -> list[str]:
    """Carry out LC, RC or TC. `edges` are the command's names: the contexts beyond the two ends.

    A boundary takes no context and blocks its neighbours', unless it is also `skipped`: contexts
    reach across those.
    """
    first, last = (edges[0], edges[-1]) if edges else ("", "")
    lefts = rights = [""] * len(names)
    if command != "RC":
        lefts = _preceding(names, first, boundaries, skipped)
    if command != "LC":
        rights = _preceding(names[::-1], last, boundaries, skipped)[::-1]
    bare = {BREAK: BREAK} | {name: name for name in boundaries}
    spelled = map(_IN_CONTEXT.__getitem__, zip(lefts, names, rights, strict=True))
    return [*map(bare.get, names, spelled)]


def _in_context(parts: tuple[str, str, str]) -> str:
    left, name, right = parts
    if len(name) > LONGEST_EDITED:
        raise InputError(
            f"a name has over {LONGEST_EDITED:,} characters; is TC, LC or RC repeated?"
        )
    return f"{left and left + '-'}{name}{right and '+' + right}"


_IN_CONTEXT = Memo(_in_context)


def _preceding(
    names: Sequence[str], edge: str, boundaries: Collection[str], skipped: Collection[str]
) -> list[str]:
    """The context that each name takes from before it."""
    given = dict.fromkeys(boundaries, "") | {BREAK: edge}
    contexts = [edge, *map(given.get, names, names)][:-1]
    for n, name in enumerate(names[:-1] if skipped else ()):
        if name in skipped:
            contexts[n + 1] = contexts[n] if n else ""
    return contexts
