"""A confusion matrix as HTML, so that the browser draws class names in any script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pyhmmk.evaluate.page import Html, note, table, tag

MOST_CLASSES, MOST_WITH_COUNTS, N_LISTED = 100, 36, 8
STYLE = """
.scroll { overflow-x: auto; max-width: 100% }
.confusions { display: flex; flex-wrap: wrap; gap: 0 48px; align-items: flex-start }
.matrix { font-size: 12px }
.matrix td { min-width: 24px; height: 24px; padding: 0; text-align: center; border: 1px solid #eee }
.matrix.roomy { font-size: 14px }
.matrix.roomy td { min-width: 38px; height: 32px }
.matrix.dense { font-size: 9px; line-height: 9px }
.matrix.dense td { min-width: 8px; height: 8px }
.matrix th { font-weight: 600; padding: 0 5px 0 0; text-align: right }
.matrix th div { max-inline-size: 11em; overflow: hidden; text-overflow: ellipsis;
  white-space: pre }
.matrix thead th { padding: 0 0 4px; text-align: center; vertical-align: bottom }
.matrix.turned thead div { writing-mode: vertical-rl; margin: 0 auto }
"""


def confusion_parts(classes: Sequence[str], counts: Counter[tuple[int, int]]) -> list[Html]:
    """`counts[true, predicted]` is indexed by class number."""
    totals, involvement = Counter[int](), Counter[int]()
    for (true, predicted), count in counts.items():
        totals[true] += count
        if true != predicted:
            involvement.update({true: count, predicted: count})
    shown = sorted(sorted(range(len(classes)), key=lambda n: -involvement[n])[:MOST_CLASSES])
    is_dense = len(shown) > MOST_WITH_COUNTS

    def cell(true: int, predicted: int) -> Html:
        if not (count := counts[true, predicted]):
            return tag("td")
        depth = (0.4 if is_dense else 0.15) + 0.55 * (count / totals[true]) ** 0.5
        colour = "66,140,220" if true == predicted else "229,62,62"
        return tag(
            "td",
            "" if is_dense else str(count),
            style=f"background:rgba({colour},{depth:.2f})",
            title=f"{classes[true]} classed as {classes[predicted]}: {count} of {totals[true]}",
        )

    heads = {
        number: tag("th", tag("div", classes[number]), title=classes[number]) for number in shown
    }
    rows = (tag("tr", heads[true], *(cell(true, other) for other in shown)) for true in shown)
    look = "matrix dense" if is_dense else "matrix roomy" if len(shown) <= 15 else "matrix"
    if is_dense or any(len(classes[number]) > 2 for number in shown):
        look += " turned"
    top = tag("thead", tag("tr", tag("th"), *heads.values()))
    parts = [tag("div", tag("table", top, tag("tbody", *rows), class_=look), class_="scroll")]
    if mistakes := [(pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]]:
        listed = (
            (f"{classes[true]} taken for {classes[predicted]}", f"{count} of {totals[true]}")
            for (true, predicted), count in mistakes[:N_LISTED]
        )
        parts.append(table(("Commonest confusions", "Samples"), listed))
    guide = "Rows are true classes, and columns are predictions. Point at a cell for its count."
    if len(shown) < len(classes):
        guide += f" These are the {len(shown)} most confused of the {len(classes)} classes."
    return [note(guide), tag("div", *parts, class_="confusions")]
