"""HTK's patterns: `*` is any text, `?` one character, and in a mask `%` one that is captured."""

from __future__ import annotations

from pyhmmk.files.names import slashed


def matches(pattern: str, text: str) -> bool:
    """Whether the pattern covers the whole text. Here `%` is an ordinary character."""
    if pattern[:1] == "*" and text.endswith(pattern[1:]):  # the usual case
        return True
    return _place(pattern.split("*"), text, "?") is not None


def mask_capture(mask: str, text: str) -> str | None:
    """The characters of a path under the mask's `%` signs. Each `*` takes as much as it can."""
    pieces, text = slashed(mask).split("*"), slashed(text)
    if (starts := _place(pieces, text, "?%")) is None:
        return None
    return "".join(
        text[start + offset]
        for piece, start in zip(pieces, starts, strict=True)
        for offset, character in enumerate(piece)
        if character == "%"
    )


def _place(pieces: list[str], text: str, wildcards: str) -> list[int] | None:
    """Where each piece between stars starts in the text.

    Putting a piece as far right as it goes leaves most room for those before it, so no choice is
    ever undone.
    """

    def fits(piece: str, start: int) -> bool:
        if text.startswith(piece, start):
            return True
        return all(c == text[at] or c in wildcards for at, c in enumerate(piece, start))

    first, last = pieces[0], pieces[-1]
    if len(pieces) == 1:
        return [0] if len(first) == len(text) and fits(first, 0) else None
    starts = [len(text) - len(last)]
    if starts[0] < len(first) or not fits(first, 0) or not fits(last, starts[0]):
        return None
    for piece in reversed(pieces[1:-1]):
        candidates = range(starts[-1] - len(piece), len(first) - 1, -1)
        if (start := next((at for at in candidates if fits(piece, at)), None)) is None:
            return None
        starts.append(start)
    return [0, *reversed(starts)]
