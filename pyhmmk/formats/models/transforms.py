"""HTK's transforms (~a, ~j), base classes (~b) and regression trees (~r), text or binary."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import decode, encode, quote
from pyhmmk.formats.models.keywords import LARGEST_COUNT, unexpected
from pyhmmk.formats.models.spelling import BinarySpelling, TextSpelling, read_name
from pyhmmk.kernels.tokens import Tokeniser
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.transforms import (
    KINDS,
    BaseClasses,
    Definition,
    InputTransform,
    Linear,
    RegressionTree,
    Transform,
)

WIDEST, DEEPEST_CASCADE = 2000, 20
MOST_VALUES = 1 << 26  # of one transform's matrices, since small blocks stand for large ones


class TransformReader:
    def __init__(self, tokens: Tokeniser) -> None:
        self.tokens, self._n_values = tokens, 0

    def definition(self, type: str, name: str) -> Definition:
        if type == "j":
            return self.input_transform()._replace(name=name)
        bodies: dict[str, Callable[[], Definition]]
        bodies = {"a": self._transform, "b": self._classes, "r": self._tree}
        return bodies[type]()

    def input_transform(self) -> InputTransform:
        mask = self._word("<MMFIDMASK>")
        kind = ParameterKind.parse(self.tokens.take().strip("<>"))
        is_before_deltas = self.tokens.accept("<PREQUAL>")
        self._expect("<LINXFORM>")
        return InputTransform(self._linear(), kind, is_before_deltas, mask)

    def reference(self, type: str) -> str:
        self._expect(f"~{type}")
        return read_name(self.tokens)

    def _expect(self, *spellings: str) -> None:
        if not any(map(self.tokens.accept, spellings)):
            raise unexpected(self.tokens.peek(), spellings[0])

    def _word(self, keyword: str, *choices: str) -> str:
        self._expect(keyword)
        word = read_name(self.tokens)
        if choices and word.upper() not in choices:
            raise InputError(f"{keyword} must be {' or '.join(choices)}, not {word}")
        return word.upper() if choices else word

    def _integer(self, what: str, low: int = 1, high: int = LARGEST_COUNT) -> int:
        if self.tokens.binary:  # these have four bytes
            self.tokens.count(what, 0, 0)
        return self.tokens.count(what, low, high)

    def _vector(self, keyword: str, size: int) -> Doubles:
        self._expect(keyword)
        self.tokens.count(f"the size of {keyword}", size, size)
        return self.tokens.floats(size).astype(np.float64)

    def _linear(self) -> Linear:
        tokens = self.tokens
        self._expect("<VECSIZE>")
        width = self._integer("the vector size", 1, WIDEST)
        self._n_values += width * width
        if self._n_values > MOST_VALUES:
            raise InputError(f"the transform has over {MOST_VALUES:,} values")
        bias = None
        if tokens.accept("<OFFSET>"):
            self._expect("<BIAS>")
            bias = tokens.floats(tokens.count("the size of <BIAS>", 1, WIDEST)).astype(np.float64)
        log_det = float(tokens.floats(1)[0]) if tokens.accept("<LOGDET>") else None
        self._expect("<BLOCKINFO>")
        n_blocks = self._integer("the number of blocks", 1, width)
        blocks = tuple(self._integer("a block's size", 1, width) for _ in range(n_blocks))
        if sum(blocks) != width:
            raise InputError(f"the blocks' sizes sum to {sum(blocks)}, but <VECSIZE> is {width}")
        rows, first = [], 0
        for number, size in enumerate(blocks, 1):
            self._expect("<BLOCK>")
            self._integer("the block's number", number, number)
            self._expect("<XFORM>")
            n_rows = tokens.count("the number of rows", 1, WIDEST if n_blocks == 1 else size)
            values = tokens.floats(n_rows * tokens.count("the number of columns", size, size))
            rows.append(np.zeros((n_rows, width)))
            rows[-1][:, first : (first := first + size)] = values.reshape(n_rows, size)
        matrix = np.concatenate(rows)
        if bias is not None and len(bias) != len(matrix):
            raise InputError(f"the bias has {len(bias)} values, but the matrix {len(matrix)} rows")
        floor = self._vector("<VARIANCE>", width) if tokens.peek() == "<VARIANCE>" else None
        return Linear(matrix, blocks, bias, log_det, floor)

    def _transform(self, depth: int = 0) -> Transform:
        tokens = self.tokens
        if depth > DEEPEST_CASCADE:
            raise InputError(f"the transform has over {DEEPEST_CASCADE} parents")
        is_from_tree = self._word("<ADAPTKIND>", "TREE", "BASE") == "TREE"
        self._expect("<BASECLASS>", "<BASECLASSES>")
        classes = self.reference("b")
        parent: Transform | str | None = None
        if tokens.accept("<PARENTXFORM>"):
            parent = self.reference("a") if tokens.peek() == "~a" else self._transform(depth + 1)
        self._expect("<XFORMSET>")
        kind = self._word("<XFORMKIND>", *KINDS)
        self._expect("<NUMXFORMS>")
        linears = []
        for number in range(1, self._integer("the number of transforms", 0) + 1):
            self._expect("<LINXFORM>")
            self._integer("the transform's number", number, number)
            linears.append(self._linear())
        self._expect("<XFORMWGTSET>")
        numbers = {}
        while tokens.accept("<CLASSXFORM>"):
            base = self._integer("a class's number") - 1
            numbers[base] = self._integer("a transform's number", 0, len(linears)) - 1
        if not numbers or len(numbers) <= max(numbers):
            raise unexpected(tokens.peek(), "a <CLASSXFORM> for each class")
        chosen = {base: number for base, number in numbers.items() if number >= 0}
        return Transform(kind, classes, tuple(linears), chosen, is_from_tree, parent, len(numbers))

    def _classes(self) -> BaseClasses:
        mask = self._word("<MMFIDMASK>")
        self._word("<PARAMETERS>", "MIXBASE")
        self._expect("<NUMCLASSES>")
        item_lists = []
        for number in range(1, self._integer("the number of classes") + 1):
            self._expect("<CLASS>")
            self._integer("the class's number", number, number)
            item_lists.append(decode(self.tokens.braced()))
        return BaseClasses(tuple(item_lists), mask)

    def _tree(self) -> RegressionTree:
        self._expect("<BASECLASS>", "<BASECLASSES>")
        classes, children, leaves = self.reference("b"), {}, {}
        while (symbol := self.tokens.peek()) in ("<NODE>", "<TNODE>"):
            self.tokens.take()
            node, n_members = self._integer("a node's number"), self._integer("a count")
            members = tuple(self._integer("a node or a class") for _ in range(n_members))
            if symbol == "<NODE>":
                children[node] = members
            else:
                leaves[node] = tuple(number - 1 for number in members)
        reached = [1]
        for node in reached:
            if len(reached) <= len(children) + len(leaves):  # or a loop would never end
                reached += children.get(node, ())
        if sorted(reached) != sorted([*children, *leaves]) or len(set(reached)) < len(reached):
            raise InputError("the nodes do not form one tree, with node 1 as its root")
        return RegressionTree(classes, children, leaves)


class TransformWriter:
    def __init__(self, binary: bool = False) -> None:
        self.binary, self.spell = binary, BinarySpelling() if binary else TextSpelling()

    def file(self, definitions: Mapping[tuple[str, str], Definition]) -> bytes:
        """By their macros' types and names."""
        pieces: list[bytes] = []
        for (type, name), definition in definitions.items():
            is_list = isinstance(definition, BaseClasses | RegressionTree)
            writer = TransformWriter() if is_list else self  # HTK has these only as text
            pieces += writer.spell.macro(type, name), writer.body(definition)
        return b"".join(pieces)

    def body(self, definition: Definition) -> bytes:
        if isinstance(definition, Transform):
            return self._transform(definition)
        if isinstance(definition, InputTransform):
            head = self.spell.keyword("<MMFIDMASK>")
            head += encode(f" {quote(definition.mask)} <{definition.kind}>")
            head += self.spell.line("<PREQUAL>") * definition.is_before_deltas
            return head + self.spell.line("<LINXFORM>") + self._linear(definition.linear)
        if isinstance(definition, BaseClasses):
            lines = [f"<MMFIDMASK> {quote(definition.mask)}", "<PARAMETERS> MIXBASE"]
            lines += [f"<NUMCLASSES> {len(definition.item_lists)}"]
            lines += (f"<CLASS> {n} {items}" for n, items in enumerate(definition.item_lists, 1))
            return encode("".join(f"{line}\n" for line in lines))
        text, waiting = b"<BASECLASS>" + self.spell.macro("b", definition.classes), [1]
        while waiting:
            node = waiting.pop()
            waiting += reversed(children := definition.children.get(node, ()))
            members = children or [number + 1 for number in definition.leaves[node]]
            text += self._line("<NODE>" if children else "<TNODE>", node, len(members), *members)
        return text

    def _line(self, keyword: str, *numbers: int) -> bytes:
        if self.binary:
            return self.spell.keyword(keyword) + struct.pack(f">{len(numbers)}i", *numbers)
        return self.spell.line(keyword, *numbers)

    def _vector(self, keyword: str, values: Doubles) -> bytes:
        return self.spell.line(keyword, len(values)) + self.spell.numbers(values)

    def _linear(self, linear: Linear) -> bytes:
        spell, first = self.spell, 0
        pieces = [self._line("<VECSIZE>", linear.matrix.shape[1])]
        if linear.bias is not None:
            pieces += spell.line("<OFFSET>"), self._vector("<BIAS>", linear.bias)
        if linear.log_det is not None:
            pieces += spell.keyword("<LOGDET>"), spell.numbers([linear.log_det])
        is_square = len(linear.matrix) == sum(linear.blocks)
        blocks = linear.blocks if is_square else (sum(linear.blocks),)
        pieces.append(self._line("<BLOCKINFO>", len(blocks), *blocks))
        for number, size in enumerate(blocks, 1):
            block = linear.matrix[:, first : (first := first + size)]
            block = block[first - size : first] if is_square else block
            pieces += self._line("<BLOCK>", number), spell.line("<XFORM>", *block.shape)
            pieces += map(spell.numbers, block)
        if linear.floor is not None:
            pieces.append(self._vector("<VARIANCE>", linear.floor))
        return b"".join(pieces)

    def _transform(self, transform: Transform) -> bytes:
        keyword, macro, parent = self.spell.keyword, self.spell.macro, transform.parent
        pieces = [keyword("<ADAPTKIND>"), b"TREE\n" if transform.is_from_tree else b"BASE\n"]
        pieces += keyword("<BASECLASS>"), macro("b", transform.classes)
        if parent:
            pieces.append(keyword("<PARENTXFORM>"))
            pieces.append(macro("a", parent) if isinstance(parent, str) else self.body(parent))
        pieces += self._line("<XFORMSET>"), keyword("<XFORMKIND>"), f"{transform.kind}\n".encode()
        pieces.append(self._line("<NUMXFORMS>", len(transform.linears)))
        for number, linear in enumerate(transform.linears, 1):
            pieces += self._line("<LINXFORM>", number), self._linear(linear)
        pieces.append(self._line("<XFORMWGTSET>"))
        for base in range(transform.n_classes):
            number = transform.linear_of.get(base, -1)
            pieces.append(self._line("<CLASSXFORM>", base + 1, number + 1))
        return b"".join(pieces)
