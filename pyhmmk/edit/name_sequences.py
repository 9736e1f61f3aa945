"""Edits that label sequences and pronunciations have in common."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyhmmk.errors import InputError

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
    if max(map(len, names), default=0) > LONGEST_EDITED:
        raise InputError(f"a name has over {LONGEST_EDITED:,} characters; is {command} repeated?")
    lefts = rights = [""] * len(names)
    if command != "RC":
        lefts = _preceding(names, edges[0] if edges else "", boundaries, skipped, "{}-")
    if command != "LC":
        edge = edges[-1] if edges else ""
        rights = _preceding(names[::-1], edge, boundaries, skipped, "+{}")[::-1]
    bare = {BREAK, *boundaries}
    return [
        name if name in bare else f"{left}{name}{right}"
        for left, name, right in zip(lefts, names, rights, strict=True)
    ]


def _preceding(
    names: Sequence[str],
    edge: str,
    boundaries: Collection[str],
    skipped: Collection[str],
    form: str,
) -> list[str]:
    """What each name takes from the one before it, spelled in this form."""
    given = {name: "" if name in boundaries else name for name in set(names)} | {BREAK: edge}
    given = {name: context and form.format(context) for name, context in given.items()}
    contexts = [*map(given.__getitem__, [BREAK, *names[:-1]])][: len(names)]
    if skipped:
        for n, name in enumerate(names[:-1]):
            if name in skipped:
                contexts[n + 1] = contexts[n] if n else ""
    return contexts
