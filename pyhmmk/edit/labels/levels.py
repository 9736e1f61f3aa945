"""The levels of a transcription: the basic labels are level 1, words above them level 2."""

from __future__ import annotations

from collections.abc import Sequence

from pyhmmk.formats.labels import BARE_LABELS, HigherLabel, Label, are_bare, at_level, name_of

Names = Sequence[str | None]


def count_levels(labels: Sequence[Label]) -> int:
    return 1 + max((len(label.higher) for label in labels), default=0)


def names_at(labels: Sequence[Label], level: int) -> list[str]:
    if level == 1:
        return [*map(name_of, labels)]
    return [label.higher[level - 2].name for label in labels if len(label.higher) > level - 2]


def rename(labels: list[Label], level: int, names: Names) -> list[Label]:
    """Give a level's labels new names. None deletes one; a basic label takes higher ones along."""
    if are_bare(labels):
        return [BARE_LABELS[name] for name in names if name is not None]
    if level == 1:
        return [
            label if name == label.name else Label(name, *label[1:])
            for label, name in zip(labels, names, strict=True)
            if name is not None
        ]
    renamed, remaining, index = [], iter(names), level - 2
    for label in labels:
        higher = label.higher
        if len(higher) > index:
            if (name := next(remaining)) is None:
                higher = higher[:index] + higher[index + 1 :]
            else:
                higher = (*higher[:index], higher[index]._replace(name=name), *higher[index + 1 :])
        renamed.append(label._replace(higher=higher))
    return renamed


def delete_level(labels: Sequence[Label], level: int) -> list[Label]:
    if level > 1:
        return [
            label._replace(higher=label.higher[: level - 2] + label.higher[level - 1 :])
            for label in labels
        ]
    above = (label.higher[1:] for label in labels if label.higher)
    return [
        label._replace(higher=higher)
        for label, higher in zip(at_level(labels, 2), above, strict=True)
    ]


def with_even_scores(labels: list[Label]) -> list[Label]:
    """At each level every label has a score or, if all are 0, none has."""
    if are_bare(labels) or all(label.score is None and not label.higher for label in labels):
        return labels
    basic = any(label.score for label in labels)
    scored = {n for label in labels for n, higher in enumerate(label.higher) if higher.score}
    return [
        label._replace(
            score=(label.score or 0.0) if basic else None,
            higher=tuple(
                HigherLabel(name, (score or 0.0) if n in scored else None)
                for n, (name, score) in enumerate(label.higher)
            ),
        )
        for label in labels
    ]
