from pyhmmk.model.arrays import Floats

class Tokeniser:
    """A cursor over a model file. Numbers are binary if the keyword before them was.

    Bad input raises InputError with the cause alone; `mark` gives the place.
    """

    mark: int  # the offset of the latest symbol, name or faulty number
    binary: bool  # whether the latest keyword was

    def __init__(self, data: bytes, keywords: dict[int, str]) -> None:
        """`keywords` spells out the binary codes."""

    def peek(self) -> str:
        """The next symbol: "<MEAN>", "~h", "" at the end, or a description of anything else."""

    def take(self) -> str: ...
    def accept(self, symbol: str) -> bool:
        """Take the next symbol if it is this one."""

    def name(self) -> bytes:
        """A name, still quoted and escaped."""

    def braced(self) -> bytes:
        """An item list, with its braces."""

    def count(self, what: str, low: int = 1, high: int = 32767) -> int: ...
    def floats(self, n: int) -> Floats:
        """So many finite numbers."""

    def repeated(self, n: int, whole: bool) -> Floats:
        """So many values from a list with repeat counts: shorts if `whole`, else floats."""

    def number_or_nan(self) -> float:
        """One number, or NaN if it is not finite."""

    def plain_components(
        self, size: int, width: int
    ) -> tuple[list[int], list[float], Floats, Floats, list[float]] | None:
        """Numbers (1 to `size`), weights, means, variances and <GCONST>s of <MIXTURE> blocks.

        A missing <GCONST> is NaN.
        Stops before a block that uses a macro or a full covariance, or has a fault.
        """

def spell_line(numbers: Floats) -> bytes:
    """A line of finite numbers, each as " %.8e"."""

def spell_components(weights: Floats, means: Floats, variances: Floats, constants: Floats) -> bytes:
    """The text of <MIXTURE> blocks 1 to n, from arrays of shape (n,) and (n, width)."""
