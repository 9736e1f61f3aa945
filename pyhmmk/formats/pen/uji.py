"""UJIpenchars 2: a WORD line, a NUMSTROKES line, and a POINTS line for each stroke."""

from __future__ import annotations

import re

from pyhmmk.errors import InputError
from pyhmmk.formats.pen.ink import Ink, parse_points
from pyhmmk.model.arrays import Doubles

SESSION = re.compile(r"(.+)-\d+")  # trn_UJI_W01-02 is the second sitting of trn_UJI_W01
POINTS = re.compile(r"(\d{1,9})\s*#(.*)")


def parse_uji(text: str, path: str) -> list[Ink]:
    """Each writer's name starts with the part of the official split, `trn_` or `tst_`."""
    inks: list[Ink] = []
    n_owed, number = None, 0  # strokes still to come; None before NUMSTROKES
    try:
        for number, line in enumerate(text.split("\n"), 1):  # noqa: B007
            keyword, rest, *_ = *line.split(None, 1), "", ""
            keyword, rest = keyword.upper(), rest.strip()
            if keyword == "WORD" and (not inks or n_owed == 0):
                inks.append(_heading(rest))
                n_owed = None
            elif not inks or not keyword or keyword.startswith("//"):
                continue
            elif keyword == "NUMSTROKES" and n_owed is None and re.fullmatch(r"[1-9]\d{,8}", rest):
                n_owed = int(rest)
            elif keyword == "POINTS" and n_owed:
                inks[-1].strokes.append(_stroke(rest))
                n_owed -= 1
            else:
                due = "NUMSTROKES and a count" if n_owed is None else "POINTS" if n_owed else "WORD"
                raise InputError(f"expected {due}, not {line.strip()[:40]!r}")
        if inks and n_owed != 0:
            raise InputError("the file ends before the last sample's strokes do")
    except InputError as error:
        raise InputError(f"{path}, line {number}: {error}") from None
    return inks


def _heading(text: str) -> Ink:
    if len(words := text.split()) != 2:
        raise InputError("expected a character and a session, as in WORD a trn_UJI_W01-01")
    session = SESSION.fullmatch(words[1])
    return Ink([], words[0], session[1] if session else words[1])


def _stroke(text: str) -> Doubles:
    if not (match := POINTS.fullmatch(text)):
        raise InputError("expected POINTS, their number, # and then x y pairs")
    points = parse_points(match[2], 2)
    if len(points) != int(match[1]) or not len(points):
        raise InputError(f"POINTS announces {match[1]} points, and {len(points)} follow")
    return points * (1, -1)
