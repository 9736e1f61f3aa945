"""Pickling objects that hold compiled kernels."""

from __future__ import annotations

from functools import partial
from typing import Any, Self


class PickledAsArguments:
    """Pickled as the arguments that made it, so it must not change afterwards."""

    _made_from: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        made = super().__new__(cls)
        made._made_from = arguments, keywords
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        arguments, keywords = self._made_from
        return partial(type(self), **keywords), arguments
