"""Reading the global options, which follow ~o or <BEGINHMM>."""

from __future__ import annotations

from pyhmmk.errors import InputError, suggestion
from pyhmmk.formats.models.keywords import (
    BINARY_CODES,
    LARGEST_VECTOR,
    SET_ID,
    UNSUPPORTED,
    unexpected,
)
from pyhmmk.formats.models.spelling import read_name
from pyhmmk.formats.models.transforms import TransformReader
from pyhmmk.kernels.tokens import Tokeniser
from pyhmmk.model.kinds import BASE_KINDS, ParameterKind
from pyhmmk.model.transforms import InputTransform


class GlobalOptions:
    """They may be repeated, but never changed."""

    def __init__(self) -> None:
        self.kind: ParameterKind | None = None
        self.stream_widths: tuple[int, ...] = ()
        self.file_options: dict[str, str] = {}
        self.input_transform: InputTransform | str | None = None
        self.parent_transform = ""

    def read(self, tokens: Tokeniser) -> None:
        size, widths, mark = 0, self.stream_widths, tokens.mark
        while (symbol := tokens.peek()).startswith("<"):
            if symbol in ("<BEGINHMM>", "<NUMSTATES>"):
                break
            tokens.take()
            if symbol == "<VECSIZE>":
                size, mark = tokens.count("the vector size", 1, LARGEST_VECTOR), tokens.mark
            elif symbol == "<STREAMINFO>":
                n_streams = tokens.count("the number of streams", 1, LARGEST_VECTOR)
                widths = tuple(
                    tokens.count("a stream's width", 1, LARGEST_VECTOR) for _ in range(n_streams)
                )
                if self.stream_widths not in ((), widths):
                    raise InputError(
                        f"the stream widths {list(widths)} differ from the earlier "
                        f"{list(self.stream_widths)}"
                    )
            elif symbol == "<HMMSETID>":
                self.file_options[SET_ID] = read_name(tokens)
            elif symbol == "<INPUTXFORM>":
                reader, is_named = TransformReader(tokens), tokens.peek() == "~j"
                self.input_transform = (
                    reader.reference("j") if is_named else reader.input_transform()
                )
            elif symbol == "<PARENTXFORM>":
                self.parent_transform = TransformReader(tokens).reference("a")
            # Each Gaussian shows its own kind of covariance.
            elif symbol not in ("<NULLD>", "<DIAGC>", "<FULLC>"):
                self._set_kind(symbol)
        if size and widths and sum(widths) != size:
            tokens.mark = mark
            raise InputError(f"<VECSIZE> is {size}, but the other options make it {sum(widths)}")
        self.stream_widths = widths or ((size,) if size else ())

    def _set_kind(self, symbol: str) -> None:
        name = symbol[1:-1]
        if name.split("_")[0] not in BASE_KINDS:
            error = unexpected(symbol, "a global option or <NUMSTATES>")
            if symbol in BINARY_CODES or symbol in UNSUPPORTED:
                raise error
            known = [*BINARY_CODES, *(f"<{base}>" for base in BASE_KINDS)]
            raise InputError(f"{error}{suggestion(symbol, known)}")
        kind = ParameterKind.parse(name)
        if self.kind not in (None, kind):
            raise InputError(f"the parameter kind {kind} differs from the earlier {self.kind}")
        self.kind = kind

    def require(self) -> tuple[ParameterKind, tuple[int, ...]]:
        if self.kind is None or not self.stream_widths:
            missing = "parameter kind" if self.stream_widths else "vector size"
            raise InputError(
                f"no {missing} has been given; load the file with the ~o macro first, "
                "or begin with a line such as: ~o <VECSIZE> 39 <MFCC_0_D_A>"
            )
        return self.kind, self.stream_widths
