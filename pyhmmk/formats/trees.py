"""HHEd's file of questions and decision trees."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pyhmmk.errors import InputError, suggestion
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import quote, read_lines, unquote, write_lines

Questions = dict[str, tuple[str, ...]]  # by name: patterns, one of which a model's name must match
Branch = int | str  # the index of a later split, or a leaf's macro name

TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{},()]|[^\s{},()]+""", re.ASCII)
SYNTAX = re.compile(r"[{},()]|\AQS\Z")
STATE_TREE = re.compile(r"(.+)\[([0-9]{1,5})\]")
NODE_NUMBER = re.compile(r"-?[0-9]{1,9}")


class Split(NamedTuple):
    question: str
    no: Branch
    yes: Branch


class Tree(NamedTuple):
    phone: str
    position: int | None  # among the emitting states, from 0; None if the leaves are whole models
    root: Branch
    splits: tuple[Split, ...]

    @property
    def title(self) -> str:
        return self.phone if self.position is None else f"{self.phone}[{self.position + 2}]"


@dataclass
class Forest:
    questions: Questions = field(default_factory=dict)
    trees: list[Tree] = field(default_factory=list)


def write_trees(path: PathLike, forest: Forest) -> None:
    def spell(branch: Branch) -> str:
        return f"  {-branch:5d}    " if isinstance(branch, int) else f" {_quoted(branch):>9} "

    lines = []
    for name, patterns in forest.questions.items():
        spelled = ",".join(map(_quoted, reversed(patterns)))  # HTK's order
        lines.append(f"QS {_question_name(name)} {{ {spelled} }}")
    lines.append("")
    for tree in forest.trees:
        lines.append(quote(tree.title, always=bool(SYNTAX.search(tree.title))))
        if isinstance(tree.root, str):
            lines += f"   {_quoted(tree.root)}", ""
            continue
        lines.append("{")
        for index, (question, no, yes) in enumerate(tree.splits):
            lines.append(f" {-index:3d} {_question_name(question):>24} {spell(no)}{spell(yes)}")
        lines += "}", ""
    write_lines(path, lines)


def _quoted(name: str) -> str:
    return quote(name, always=True)


def _question_name(name: str) -> str:
    return quote(name, always=True, mark="'")


def read_trees(path: PathLike) -> Forest:
    reader = _Reader(read_lines(path))
    try:
        return reader.forest()
    except InputError as error:
        raise InputError(f"{path}, line {reader.line}: {error}") from None


class _Reader:
    def __init__(self, lines: Sequence[str]) -> None:
        self.line = 1
        self._tokens = self._scan(lines)
        self._questions: Questions = {}

    def _scan(self, lines: Sequence[str]) -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            for token in TOKEN.findall(line):
                self.line = number
                yield token

    def _take(self, wanted: str) -> str:
        if (token := next(self._tokens, None)) is None:
            raise InputError(f"the file ends where {wanted} should follow")
        return token

    def forest(self) -> Forest:
        trees = []
        for token in self._tokens:
            if token == "QS":
                self._question()
            else:
                trees.append(self._tree(unquote(token)))
        if not trees and not self._questions:
            raise InputError("there are no questions or trees; write them with HHEd's ST")
        return Forest(self._questions, trees)

    def _question(self) -> None:
        name = unquote(self._take("a question's name"))
        if name in self._questions:
            raise InputError(f"the question {name} is defined twice")
        if (token := self._take("{")) != "{":
            raise InputError(f"expected {{ after QS {name}, but found {token}")
        patterns = []
        while (token := self._take("}")) != "}":
            if token == "{":
                raise InputError(f"the question {name} lacks its closing }}")
            if token not in (",", "(", ")"):
                patterns.append(unquote(token))
        self._questions[name] = tuple(reversed(patterns))

    def _tree(self, title: str) -> Tree:
        phone, position = title, None
        if match := STATE_TREE.fullmatch(title):
            phone, position = match[1], int(match[2]) - 2
            if position < 0:
                raise InputError(f"{title}: emitting states are numbered from 2")
        if (token := self._take(f"the tree {title}")) != "{":
            return Tree(phone, position, unquote(token), ())
        nodes: dict[int, Split] = {}
        while (token := self._take("}")) != "}":
            if not NODE_NUMBER.fullmatch(token) or int(token) in nodes:
                raise InputError(f"expected a new node's number or }}, but found {token}")
            question = unquote(self._take("a question's name"))
            if question not in self._questions:
                hint = suggestion(question, self._questions)
                raise InputError(f"the question {question} is not defined{hint}")
            nodes[int(token)] = Split(question, self._branch(), self._branch())
        return Tree(phone, position, 0, _renumbered(nodes, title))

    def _branch(self) -> Branch:
        if (token := self._take("a branch")) in ("{", "}"):
            raise InputError("a node needs two branches")
        return int(token) if NODE_NUMBER.fullmatch(token) else unquote(token)


def _renumbered(nodes: dict[int, Split], title: str) -> tuple[Split, ...]:
    """Number the nodes by their order in the file, in which each must follow its one parent."""
    index = {number: at for at, number in enumerate(nodes)}
    awaited = {0}
    for number, (_, *branches) in nodes.items():
        if number not in awaited:
            raise InputError(f"in the tree {title}, no earlier node leads to node {number}")
        awaited.remove(number)
        for branch in branches:
            if isinstance(branch, int):
                if branch in awaited or index.get(branch, len(nodes)) <= index[number]:
                    raise InputError(f"in the tree {title}, node {branch} is reached twice")
                awaited.add(branch)
    if awaited:
        raise InputError(f"the tree {title} lacks node {max(awaited)}")
    return tuple(
        Split(question, *(index[b] if isinstance(b, int) else b for b in branches))
        for question, *branches in nodes.values()
    )
