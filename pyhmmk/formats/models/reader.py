"""The grammar of HTK's model definitions, by recursive descent."""

from __future__ import annotations

import math
import os
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from pyhmmk.errors import InputError, blaming, listing, suggestion, warn
from pyhmmk.files.reading import plain_name
from pyhmmk.files.text import read_bytes
from pyhmmk.formats.models.keywords import (
    DPROB_SCALE,
    DPROB_ZERO,
    KEYWORDS,
    LARGEST_VECTOR,
    MOST_COMPONENTS,
    SUM_TOLERANCE,
    TIED_MIXTURES,
    unexpected,
)
from pyhmmk.formats.models.options import GlobalOptions
from pyhmmk.formats.models.spelling import read_name
from pyhmmk.formats.models.transforms import TransformReader
from pyhmmk.kernels.tokens import Tokeniser
from pyhmmk.model.arrays import Floats
from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.model_set import ABSENT, Macro, ModelSet
from pyhmmk.model.transforms import Definition, InputTransform

Mixture = tuple[list[int], list[float]]


def _place(path: str, data: bytes, offset: int) -> str:
    if data.find(b"\0", 0, offset) >= 0:  # only binary files hold NULs
        return f"{path}, byte {offset}"
    if offset == len(data):
        offset = len(data.rstrip())
    n_breaks = data.count(b"\n", 0, offset) or data.count(b"\r", 0, offset)
    return f"{path}, line {n_breaks + 1}"


class ModelReader:
    """Reads any number of files into one set.

    A prototype gives only a shape. Its variances may be 0, and the components that <NUMMIXES>
    counts but the file leaves out are added with weight 0, for HInit to fill.
    """

    tokens: Tokeniser

    def __init__(self, *, prototype: bool = False) -> None:
        self.prototype = prototype
        self.transforms: dict[tuple[str, str], Definition] = {}
        self.builder = ModelSetBuilder()
        self.options = GlobalOptions()
        self.defined: dict[tuple[str, str], Macro] = {}
        self._paths: list[str] = []
        self._data = b""
        self._zero_variances: set[int] = set()  # good as floors, but not in a Gaussian
        self._widest = (0, "", b"", 0)  # the widest vector, and its path, file and offset
        self._gconsts = array("d")  # one for each Gaussian
        self._codebooks: dict[tuple[str, int, int], list[int]] = {}
        self._n_spare_values = 0
        self._is_discrete: bool | None = None
        self._bodies: dict[str, Callable[[], int]] = {
            "u": self._mean,
            "v": self._variance,
            "i": self._precision,
            "m": self._gaussian,
            "w": self._stream_weights,
            "s": self._state,
            "t": self._transition,
        }

    def read(self, path: str, own_names: Sequence[str] = ()) -> list[Macro]:
        """The macros that a file adds. An HMM with no ~h is named after the file.

        The only HMM of a file takes the first of `own_names`, unless it has one of them.
        """
        self._data = read_bytes(path)
        self._paths.append(path)
        self.tokens = Tokeniser(self._data, KEYWORDS)
        first = len(self.builder.macros)
        try:
            self._definitions(path, own_names)
        except InputError as error:
            raise InputError(f"{_place(path, self._data, self.tokens.mark)}: {error}") from None
        return self.builder.macros[first:]

    def finish(self, transform_folders: Sequence[str] = ()) -> ModelSet:
        with blaming(listing(self._paths)):
            if not self.defined and self.options.kind is None:
                raise InputError("there are no model definitions; is the file empty?")
            kind, widths = self.options.require()
            if self._widest[0] <= max(widths):
                models = self.builder.build(kind, widths)
                options, gconsts = self.options.file_options, np.array(self._gconsts)
                return replace(
                    models,
                    file_options=options,
                    stored_gconsts=gconsts,
                    input_transform=self._input_transform(transform_folders),
                    parent_transform=self.options.parent_transform,
                    transform_macros={k: x for k, x in self.transforms.items() if k[0] != "j"},
                )
        width, place = self._widest[0], _place(*self._widest[1:])
        raise InputError(f"{place}: a vector of size {width}, but no stream is over {max(widths)}")

    def _input_transform(self, folders: Sequence[str]) -> InputTransform | None:
        if not isinstance(name := self.options.input_transform, str):
            return name
        if isinstance(found := self.transforms.get(("j", name)), InputTransform):
            return found
        return read_input_transform(name, [*folders, *map(os.path.dirname, self._paths)])

    def _expect(self, symbol: str) -> None:
        if not self.tokens.accept(symbol):
            raise unexpected(self.tokens.peek(), symbol)

    def _check_size(self, what: str, size: int, expected: int) -> None:
        if size != expected:
            raise InputError(f"{what} has size {size}, but {expected} is needed here")

    def _definitions(self, path: str, own_names: Sequence[str]) -> None:
        tokens, n_hmms = self.tokens, 0
        stem = os.path.splitext(os.path.basename(plain_name(path)))[0]
        while symbol := tokens.peek():
            if symbol == "<BEGINHMM>":
                type, name = "h", own_names[0] if own_names else stem
            elif tokens.accept("~o"):
                self.options.read(tokens)
                continue
            elif symbol in ("~a", "~b", "~j", "~r"):
                key = tokens.take()[1], read_name(tokens)
                self.transforms[key] = TransformReader(tokens).definition(*key)
                continue
            elif symbol == "~h" or (symbol[0] == "~" and symbol[1] in self._bodies):
                type, name = tokens.take()[1], read_name(tokens)
            else:
                raise unexpected(symbol, "a macro such as ~o or ~h")
            mark = tokens.mark
            if type == "h":
                states, transition = self._hmm()
                n_hmms += 1
                is_alone = n_hmms == 1 and not tokens.peek()
                if is_alone and own_names and name not in own_names:
                    warn(f'{path} defines ~h "{name}", which is loaded as {own_names[0]}')
                    name = own_names[0]
                self.builder.add_hmm(name, states, transition, path)
            else:
                self.builder.add_macro(type, name, self._bodies[type](), path)
            earlier = self.defined.get((type, name))
            if earlier and type == "h" and earlier.source == path:  # recipes append a new sp
                warn(f'{path} defines ~h "{name}" twice; as in HTK, the later one counts')
                self.builder.replace_with_last_hmm(earlier.entry)
                continue
            if earlier:
                tokens.mark = mark
                raise InputError(
                    f'~{type} "{name}" is already defined in {earlier.source}; remove one of them'
                )
            self.defined[type, name] = self.builder.macros[-1]

    def _named(self, type: str, name: str) -> int:
        if macro := self.defined.get((type, name)):
            return macro.entry
        hint = suggestion(name, (known for kind, known in self.defined if kind == type))
        raise InputError(
            f'~{type} "{name}" is not defined{hint}; a macro must be loaded before it is used'
        )

    def _entry(self, type: str, size: int = 0) -> int:
        """A reference to a macro of that type, or the thing itself."""
        is_named = self.tokens.accept("~" + type)
        mark = self.tokens.mark
        entry = self._named(type, read_name(self.tokens)) if is_named else self._bodies[type]()
        if size and (found := self.builder.size_of(type, entry)) != size:
            self.tokens.mark = mark
            what = {"t": "transition matrix", "w": "vector of stream weights", "m": "Gaussian"}
            self._check_size(f"the {what.get(type, 'covariance')}", found, size)
        return entry

    def _width(self, keyword: str) -> int:
        self._expect(keyword)
        width = self.tokens.count(f"the size of {keyword}", 1, LARGEST_VECTOR)
        if width > self._widest[0]:
            self._widest = width, self._paths[-1], self._data, self.tokens.mark
        return width

    def _mean(self) -> int:
        return self.builder.add_mean(self.tokens.floats(self._width("<MEAN>")))

    def _variance(self) -> int:
        values = self.tokens.floats(self._width("<VARIANCE>"))
        entry, least = self.builder.add_variance(values), values.min()
        if least < 0:
            raise InputError(f"variance {values.argmin() + 1} is negative ({least:g})")
        if least == 0 and not self.prototype:
            self._zero_variances.add(entry)
        return entry

    def _precision(self) -> int:
        width = self._width("<INVCOVAR>")
        values = self.tokens.floats(width * (width + 1) // 2)
        upper = ~np.tri(width, k=-1, dtype=bool)
        matrix = np.empty((width, width))
        matrix[upper] = matrix.T[upper] = values
        try:
            if not self.prototype:
                np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise InputError("the <INVCOVAR> matrix is not positive definite") from None
        return self.builder.add_precision(matrix)

    def _gaussian(self) -> int:
        mean = self._entry("u")
        width = self.builder.size_of("u", mean)
        variance = precision = ABSENT
        if self.tokens.peek() in ("~i", "<INVCOVAR>"):
            precision = self._entry("i", width)
        elif (variance := self._entry("v", width)) in self._zero_variances:
            raise InputError("a variance is 0; retrain with a variance floor")
        is_stored = self.tokens.accept("<GCONST>")
        self._gconsts.append(self.tokens.number_or_nan() if is_stored else math.nan)
        return self.builder.add_gaussian(mean, variance, precision)

    def _weights(self, n: int, *, repeated: bool = False) -> Floats:
        weights = self.tokens.repeated(n, False) if repeated else self.tokens.floats(n)
        if (least := min(weights.tolist())) < 0:
            raise InputError(f"a weight or probability is negative ({least:g})")
        return weights

    def _stream_weight_values(self) -> Floats:
        self._expect("<SWEIGHTS>")
        n_streams = len(self.options.require()[1])
        return self._weights(self.tokens.count("the number of streams", n_streams, n_streams))

    def _stream_weights(self) -> int:
        return self.builder.add_stream_weights(self._stream_weight_values())

    def _transition(self) -> int:
        self._expect("<TRANSP>")
        n = self.tokens.count("the number of states", 3)
        matrix = self._weights(n * n).reshape(n, n)
        matrix[-1] = 0  # nothing leaves the exit state, whatever its row says
        for row, total in enumerate(matrix[:-1].sum(axis=1, dtype=np.float64).tolist(), 1):
            if abs(total - 1) > SUM_TOLERANCE:
                raise InputError(f"row {row} of the transition matrix sums to {total:g}, not 1")
        return self.builder.add_transition(matrix)

    def _hmm(self) -> tuple[list[int], int]:
        tokens = self.tokens
        self._expect("<BEGINHMM>")
        self.options.read(tokens)
        self._expect("<NUMSTATES>")
        n_states = tokens.count("the number of states, entry and exit included", 3)
        states: dict[int, int] = {}
        while tokens.accept("<STATE>"):
            if (number := tokens.count("a state number", 2, n_states - 1)) in states:
                raise InputError(f"state {number} is defined twice")
            states[number] = self._entry("s")
        if len(states) < n_states - 2:
            missing = next(number for number in range(2, n_states) if number not in states)
            raise unexpected(tokens.peek(), f"<STATE> {missing}")
        transition = self._entry("t", n_states)
        self._expect("<ENDHMM>")
        return [states[number] for number in range(2, n_states)], transition

    def _state(self) -> int:
        tokens = self.tokens
        _, widths = self.options.require()
        sizes, stream_weights = [1] * len(widths), ABSENT
        while (symbol := tokens.peek()) in ("<NUMMIXES>", "<SWEIGHTS>", "~w"):
            if tokens.accept("<NUMMIXES>"):
                sizes = [tokens.count("a number of components") for _ in widths]
            elif symbol == "~w":
                stream_weights = self._entry("w")
            elif ((values := self._stream_weight_values()) != 1).any():
                stream_weights = self.builder.add_stream_weights(values)
        if self.builder.n_components + sum(sizes) > MOST_COMPONENTS:
            raise InputError(f"the models have over {MOST_COMPONENTS:,} components")
        mixtures: dict[int, Mixture] = {}
        for _ in widths:
            stream = 0
            if tokens.accept("<STREAM>"):
                stream = tokens.count("a stream number", 1, len(widths)) - 1
            elif mixtures:
                raise unexpected(tokens.peek(), "<STREAM>")
            if stream in mixtures:
                raise InputError(f"stream {stream + 1} is defined twice")
            mixtures[stream] = self._mixture(sizes[stream], widths[stream])
        return self.builder.add_state([mixtures[s] for s in range(len(widths))], stream_weights)

    def _mixture(self, size: int, width: int) -> Mixture:
        tokens = self.tokens
        symbol, mark = tokens.peek(), tokens.mark
        is_discrete = symbol == "<DPROB>"
        mixture: Mixture
        if tokens.accept("<DPROB>"):
            costs = tokens.repeated(size, True).astype(np.float64)
            probabilities = np.where(costs == DPROB_ZERO, 0, np.exp(-costs / DPROB_SCALE))
            mixture = [ABSENT] * size, probabilities.tolist()
        elif tokens.accept("<TMIX>"):
            mixture = self._tied_mixture(size, width)
        elif symbol == "<MIXTURE>":
            mixture = self._components(size, width)
        else:
            mixture = [self._entry("m", width)], [1.0]
        tokens.mark = mark
        if self._is_discrete not in (None, is_discrete):
            raise InputError("discrete (<DPROB>) and Gaussian states cannot be in one set")
        self._is_discrete = is_discrete
        if abs((total := sum(mixture[1])) - 1) > SUM_TOLERANCE:
            what = "symbols' probabilities" if is_discrete else "mixture weights"
            raise InputError(f"the {what} sum to {total:g}, not 1")
        if self.prototype and (n_spare := size - len(mixture[0])):
            spare = self._spare_gaussians(n_spare, width, like=mixture[0][0])
            return mixture[0] + spare, mixture[1] + [0.0] * n_spare
        return mixture

    def _spare_gaussians(self, n: int, width: int, like: int) -> list[int]:
        builder, is_full = self.builder, self.builder.is_full(like)
        self._n_spare_values += n * width * (width if is_full else 1)
        if self._n_spare_values > MOST_COMPONENTS:
            raise InputError(f"<NUMMIXES> asks for over {MOST_COMPONENTS:,} values not in the file")
        self._gconsts.extend([math.nan] * n)
        means = np.zeros((n, width), np.float32)
        if not is_full:
            return list(builder.add_diagonal_gaussians(means, means + 1))
        return [
            builder.add_gaussian(builder.add_mean(m), ABSENT, builder.add_precision(np.eye(width)))
            for m in means
        ]

    def _tied_mixture(self, size: int, width: int) -> Mixture:
        key = (codebook := read_name(self.tokens)), size, width
        if (gaussians := self._codebooks.get(key)) is None:
            gaussians = [self._named("m", f"{codebook}{number + 1}") for number in range(size)]
            for gaussian in gaussians:
                found = self.builder.size_of("m", gaussian)
                self._check_size(f"a Gaussian of {codebook}", found, width)
            self._codebooks[key] = gaussians
        self.options.file_options[TIED_MIXTURES] = "T"
        return gaussians, self._weights(size, repeated=True).tolist()

    def _components(self, size: int, width: int) -> Mixture:
        tokens, mark = self.tokens, self.tokens.mark
        numbers: list[int] = []
        gaussians: list[int] = []
        weights: list[float] = []
        while tokens.peek() == "<MIXTURE>":
            if run := tokens.plain_components(size, width):
                numbers += run[0]
                weights += run[1]
                self._gconsts.extend(run[4])
                gaussians += self.builder.add_diagonal_gaussians(run[2], run[3])
            else:
                tokens.take()
                numbers.append(tokens.count("a component number within <NUMMIXES>", 1, size))
                weights.append(float(self._weights(1)[0]))
                gaussians.append(self._entry("m", width))
        if len(set(numbers)) < len(numbers):
            tokens.mark = mark
            raise InputError("two components of this mixture have the same number")
        if numbers == sorted(numbers):
            return gaussians, weights
        order = np.argsort(numbers)
        return [gaussians[at] for at in order], [weights[at] for at in order]


def read_input_transform(name: str, folders: Sequence[str] = ()) -> InputTransform:
    return cast(InputTransform, find_definition("j", name, folders))


def definition_path(name: str, folders: Sequence[str]) -> str | None:
    """As in HTK, a transform, tree or set of classes lies in a file named after its macro."""
    paths = (os.path.join(folder, name) for folder in (*folders, ""))
    return next(filter(os.path.isfile, paths), None)


def find_definition(type: str, name: str, folders: Sequence[str]) -> Definition:
    if not (path := definition_path(name, folders)):
        where = listing(dict.fromkeys(folder or os.curdir for folder in (*folders, "")))
        raise InputError(
            f'there is no file for ~{type} "{name}" in {where}; name its folder with -J'
        )
    (reader := ModelReader()).read(path)
    found = [each for (kind, _), each in reader.transforms.items() if kind == type]
    if len(found) != 1 and (type, name) not in reader.transforms:
        raise InputError(f'{path} does not define ~{type} "{name}"')
    return reader.transforms.get((type, name)) or found[0]
