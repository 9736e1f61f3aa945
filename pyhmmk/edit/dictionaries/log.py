"""The log of a merge, in the layout that users of HTK search."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress

from pyhmmk.edit.dictionaries.merging import Merged, SourceDictionary, n_words
from pyhmmk.formats.labels import strip_context


def log_lines(
    path: str, merged: Merged, sources: Sequence[SourceDictionary], listed_phones: Collection[str]
) -> Iterator[str]:
    if merged.missing:
        yield from _heading("Missing Words")
        yield from merged.missing
    yield ""
    yield from _heading("Dictionary Usage Statistics")
    yield "  Dictionary    TotalWords WordsUsed  TotalProns PronsUsed"
    words = merged.entries.words
    for source in sources:
        yield _usage(source, [*compress(words, map(source.name.__eq__, merged.entries.sources))])
    yield _usage(SourceDictionary(os.path.basename(path), merged.entries), words)
    yield from ("", f"{merged.n_required} words required, {len(merged.missing)} missing", "")
    counts: Counter[str] = Counter()
    for phone, n_uses in merged.phone_counts().items():
        counts[strip_context(phone)] += n_uses
    for kind, phones in (
        ("Def", listed_phones),
        ("New", [p for p in counts if p not in listed_phones]),
    ):
        if phones:
            yield from _heading(f"{kind} Phone Usage Counts", 21)
            yield from (f"{n:3}. {p:5} : {counts[p]:5}" for n, p in enumerate(phones, 1))
    yield from ("", f"Dictionary {path} created")


def _heading(title: str, width: int = 0) -> Iterable[str]:
    return title, "-" * (width or len(title))


def _usage(source: SourceDictionary, used: list[str]) -> str:
    words = source.entries.words
    numbers = (n_words(words), n_words(used), len(words), len(used))
    return f"{source.name:>12}" + " ".join(f"{number:10}" for number in numbers)
