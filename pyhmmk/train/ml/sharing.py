"""Keeping isolated training away from Gaussians that other models depend on."""

from __future__ import annotations

from pyhmmk.errors import warn
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.selection import used_by

FLAG_PARTS = {"m": ("means", "u"), "v": ("variances", "vi")}  # with their macro types


def unshared_flags(models: ModelSet, flags: str, is_whole_set: bool) -> str:
    """The update flags, less those of Gaussians that are not the listed models' alone.

    A macro file's states and Gaussians may serve models that were never loaded. So HTK's HRest,
    which trains one model of a set, is seen to leave every Gaussian alone if there is any.
    """
    trained = set(models.logical.values())
    used = used_by(models, trained)
    others = used_by(models, set(range(len(models.hmms))) - trained)
    has_pool = not is_whole_set and any(
        macro.type in "sm" and macro.source in models.sources for macro in models.macros
    )
    kept = {
        flag: name
        for flag, (name, types) in FLAG_PARTS.items()
        if flag in flags and (has_pool or any((used[type] & others[type]).any() for type in types))
    }
    if kept and not models.is_discrete:
        warn(
            f"the {' and '.join(kept.values())} stay as they are, since the set shares them "
            "between models; to train them, give all its models to HRest --all or HERest"
        )
    return "".join(flag for flag in flags if flag not in kept)
