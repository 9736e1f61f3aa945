"""Spelling out a model set in HTK's definition language."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import encode, quote
from pyhmmk.formats.models.keywords import (
    DPROB_SCALE,
    DPROB_ZERO,
    LARGEST_COUNT,
    SET_ID,
    TIED_MIXTURES,
)
from pyhmmk.formats.models.spelling import BinarySpelling, TextSpelling
from pyhmmk.formats.models.transforms import TransformWriter
from pyhmmk.model.arrays import Doubles, Floats, Mask
from pyhmmk.model.model_set import ABSENT, MIN_WEIGHT, Macro, ModelSet

MACRO_ORDER = "vuiwtmsh"  # a macro refers only to types before its own
ROUNDING = 1e-6  # a row of transitions that misses 1 by more is scaled, as HTK does on saving


class ModelWriter:
    """Makes the contents of a set's files, in the order in which they will be loaded."""

    def __init__(self, models: ModelSet, *, binary: bool = False) -> None:
        _check_writable(models)
        self.models = models
        self.spell = BinarySpelling() if binary else TextSpelling()
        self._transforms, self._is_first = TransformWriter(binary), True
        self._macro_of = {(macro.type, macro.entry): macro for macro in reversed(models.macros)}
        self._references: dict[Macro, bytes] = {}  # of the macros written so far
        self._sections: dict[str, list[bytes]] = {}
        self._weights = models.component_weight.astype(np.float32)
        self._is_kept = self._weights >= np.float32(MIN_WEIGHT)
        self._constants = models.gaussian_constants().astype(np.float32)
        self._is_plain = self._plain_mixtures()
        self._codebooks, self._written_codebooks = self._tied_codebooks(), set[int]()
        self._bodies: dict[str, Callable[[int], bytes]] = {
            "u": self._mean,
            "v": self._variance,
            "i": self._precision,
            "m": self._gaussian,
            "w": lambda entry: self._vector("<SWEIGHTS>", models.stream_weights[entry]),
            "s": self._state,
            "t": self._transition,
            "h": self._hmm,
        }

    def file(self, macros: Iterable[Macro], is_last: bool = True) -> list[bytes]:
        """The pieces of a file with these macros, and any they need that no earlier file had."""
        self._sections = {type: [] for type in MACRO_ORDER}
        for macro in sorted(macros, key=lambda macro: MACRO_ORDER.index(macro.type)):
            self._define(macro)
        pieces = [self._options(), *(piece for part in self._sections.values() for piece in part)]
        # Base classes name the models, so they come after all of them.
        return [*pieces, self._transforms.file(self.models.transform_macros if is_last else {})]

    def _options(self) -> bytes:
        models, spell = self.models, self.spell
        text = b"~o\n"
        if set_id := models.file_options.get(SET_ID):
            text += spell.keyword("<HMMSETID>") + encode(f" {quote(set_id)}\n")
        text += spell.line("<STREAMINFO>", models.n_streams, *models.stream_widths)
        text += spell.keyword("<VECSIZE>", models.vector_size) + spell.keyword("<NULLD>")
        text += f"<{models.kind}>".encode()
        if not models.has_full_covariances:
            text += b"" if models.is_discrete else b"<DIAGC>"
        elif (models.gaussian_variance == ABSENT).all():
            text += b"<FULLC>"
        text += spell.line_end
        if models.parent_transform:
            text += spell.keyword("<PARENTXFORM>") + spell.macro("a", models.parent_transform)
        if given := models.input_transform:
            named = spell.macro("j", given.name) if given.name else b""
            text += spell.keyword("<INPUTXFORM>") + (named or self._transforms.body(given))
            if named and self._is_first:
                text = named + self._transforms.body(given) + text
        self._is_first = False
        return text

    def _define(self, macro: Macro) -> bytes:
        """Write the macro unless that has been done, and return a reference to it."""
        if macro not in self._references:
            reference = self._references[macro] = self.spell.macro(macro.type, macro.name)
            self._sections[macro.type] += reference, self._bodies[macro.type](macro.entry)
        return self._references[macro]

    def _entry(self, type: str, entry: int) -> bytes:
        macro = self._macro_of.get((type, entry))
        return self._define(macro) if macro else self._bodies[type](entry)

    def _vector(self, keyword: str, values: Floats) -> bytes:
        return self.spell.line(keyword, len(values)) + self.spell.numbers(values)

    def _mean(self, entry: int) -> bytes:
        return self._vector("<MEAN>", self.models.means[entry, : self.models.mean_widths[entry]])

    def _variance(self, entry: int) -> bytes:
        width = self.models.variance_widths[entry]
        return self._vector("<VARIANCE>", self.models.variances[entry, :width])

    def _precision(self, entry: int) -> bytes:
        matrix, width = self.models.precisions[entry], self.models.precision_widths[entry]
        rows = (self.spell.numbers(matrix[row, row:width]) for row in range(width))
        return self.spell.line("<INVCOVAR>", width) + b"".join(rows)

    def _gaussian(self, entry: int) -> bytes:
        models = self.models
        text = self._entry("u", int(models.gaussian_mean[entry]))
        if (variance := int(models.gaussian_variance[entry])) != ABSENT:
            text += self._entry("v", variance)
        else:
            text += self._entry("i", int(models.gaussian_precision[entry]))
        constant = self.spell.numbers(self._constants[entry : entry + 1])
        return text + self.spell.keyword("<GCONST>") + constant

    def _transition(self, entry: int) -> bytes:
        matrix = self.models.transitions[entry]
        totals = matrix.sum(axis=1, keepdims=True)
        matrix = matrix / np.where((totals > 0) & (abs(totals - 1) > ROUNDING), totals, 1)
        return self.spell.line("<TRANSP>", len(matrix)) + b"".join(map(self.spell.numbers, matrix))

    def _hmm(self, entry: int) -> bytes:
        hmm, line = self.models.hmms[entry], self.spell.line
        pieces = [line("<BEGINHMM>"), line("<NUMSTATES>", len(hmm.states) + 2)]
        for number, state in enumerate(hmm.states, 2):
            pieces += line("<STATE>", number), self._entry("s", state)
        return b"".join([*pieces, self._entry("t", hmm.transition), line("<ENDHMM>")])

    def _state(self, entry: int) -> bytes:
        models, spell, n_streams = self.models, self.spell, self.models.n_streams
        first = entry * n_streams
        starts = models.mixture_start[first : first + n_streams + 1].tolist()
        sizes = [starts[stream + 1] - starts[stream] for stream in range(n_streams)]
        pieces = [spell.line("<NUMMIXES>", *sizes)] if max(sizes) > 1 else []
        if (stream_weights := int(models.state_stream_weights[entry])) != ABSENT:
            pieces.append(self._entry("w", stream_weights))
        elif n_streams > 1:
            pieces.append(self._vector("<SWEIGHTS>", np.ones(n_streams, np.float32)))
        for stream in range(n_streams):
            if n_streams > 1:
                pieces.append(spell.line("<STREAM>", stream + 1))
            pieces.append(self._mixture(first + stream, slice(starts[stream], starts[stream + 1])))
        return b"".join(pieces)

    def _mixture(self, mixture: int, components: slice) -> bytes:
        models, spell = self.models, self.spell
        stream = mixture % models.n_streams
        gaussians, weights = models.component_gaussian[components], self._weights[components]
        if models.is_discrete:
            with np.errstate(divide="ignore"):
                costs = np.rint(-DPROB_SCALE * np.log(models.component_weight[components]))
            shorts = costs.clip(0, DPROB_ZERO).astype(int).tolist()
            return spell.line("<DPROB>") + spell.repeated(shorts, whole=True)
        if self._codebooks:
            for gaussian in () if stream in self._written_codebooks else gaussians.tolist():
                self._entry("m", gaussian)
            self._written_codebooks.add(stream)
            name = encode(" " + quote(self._codebooks[stream], always=True)) + spell.line_end
            return spell.keyword("<TMIX>") + name + spell.repeated(weights.tolist(), whole=False)
        if len(gaussians) == 1:
            return self._entry("m", int(gaussians[0]))
        if self._is_plain[mixture]:
            width = models.stream_widths[stream]
            means = models.means[models.gaussian_mean[gaussians], :width]
            variances = models.variances[models.gaussian_variance[gaussians], :width]
            return spell.components(
                weights,
                np.ascontiguousarray(means, np.float32),
                np.ascontiguousarray(variances, np.float32),
                self._constants[gaussians],
            )
        return b"".join(
            spell.keyword("<MIXTURE>", at + 1)
            + spell.numbers(weights[at : at + 1])
            + self._entry("m", int(gaussians[at]))
            for at in np.flatnonzero(self._is_kept[components]).tolist()
        )

    def _plain_mixtures(self) -> Mask:
        """Those with only diagonal Gaussians, none left out and no macros: written in one go."""
        models = self.models
        is_plain = np.full(len(models.mixture_start) - 1, not models.is_discrete)
        if not models.is_discrete:
            named = {t: [m.entry for m in models.macros if m.type == t] for t in "uvm"}
            is_special = np.isin(models.gaussian_variance, [ABSENT, *named["v"]])
            is_special |= np.isin(models.gaussian_mean, named["u"])
            is_special[named["m"]] = True
            spoilers = is_special[models.component_gaussian] | ~self._is_kept
            is_plain[models.component_mixture[spoilers]] = False
        return is_plain

    def _tied_codebooks(self) -> list[str]:
        """Each stream's <TMIX> name, if the set was read in that form and still fits it."""
        models = self.models
        if TIED_MIXTURES not in models.file_options or not models.n_states:
            return []
        starts = models.mixture_start
        mixtures = np.split(models.component_gaussian, starts[1:-1])
        codebooks = []
        for stream, gaussians in enumerate(mixtures[: models.n_streams]):
            macros = [self._macro_of.get(("m", gaussian)) for gaussian in gaussians.tolist()]
            names = [macro.name if macro else "" for macro in macros]
            stem = names[0][:-1]
            if not stem or names != [f"{stem}{number + 1}" for number in range(len(names))]:
                return []
            if not all(np.array_equal(m, gaussians) for m in mixtures[stream :: models.n_streams]):
                return []
            codebooks.append(stem)
        return codebooks


def _check_writable(models: ModelSet) -> None:
    """Refuse before any file is replaced by one that could not be loaded."""
    if models.maps and not models.parent_transform:
        raise InputError("models that see transformed features cannot be saved without them")
    parameters: dict[str, Iterable[Floats | Doubles]] = {
        "mean": [models.means],
        "variance": [models.variances, models.precisions],
        "weight": [models.component_weight, models.stream_weights],
        "transition probability": models.transitions,
    }
    for what, arrays in parameters.items():
        if not all(np.isfinite(values).all() for values in arrays):
            raise InputError(f"the models cannot be saved: a {what} is not a finite number")
    is_heavy = models.component_weight > MIN_WEIGHT
    if len(set(models.component_mixture[is_heavy].tolist())) < len(models.mixture_start) - 1:
        raise InputError("the models cannot be saved: all weights of a mixture are 0")
    counts = [np.diff(models.mixture_start).max(initial=0), *map(len, models.transitions)]
    if max(counts) > LARGEST_COUNT:
        raise InputError(f"a model file allows only {LARGEST_COUNT} states or components")
