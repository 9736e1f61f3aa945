"""HParse's grammars: extended Backus-Naur rules, read into a tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pyhmmk.errors import InputError, suggestion
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import read_text

DEEPEST = 300  # brackets and variables within each other
CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">", "<<": ">>", "=": ";"}
NAME = r"(?:[^\s{}\[\]<>|=$();\\/*%]|\\.)+"
TOKEN = re.compile(
    rf"(?P<blank>\s+|/\*(?s:.*?)\*/)|\$\s*(?P<variable>{NAME})"
    rf"|(?P<word>{NAME})(?:%(?:%|{NAME}))?|(?P<mark><<|>>|/\*|.)",
    re.ASCII,
)


class Variable(NamedTuple):
    name: str


class Group(NamedTuple):
    bracket: str  # the opening one; "=" for the whole of a definition
    alternatives: list[list[Factor]]
    line: int


Factor = str | Variable | Group


class Grammar(NamedTuple):
    variables: dict[str, Group]  # the last definition of each
    main: Group
    source: str  # for messages


class Lexeme(NamedTuple):
    kind: str  # "word", "variable", "end" or the mark itself
    text: str
    line: int


def read_grammar(path: PathLike) -> Grammar:
    return parse_grammar(read_text(path), str(path))


def parse_grammar(text: str, source: str = "grammar") -> Grammar:
    tokens = _tokens(text, source)
    variables: dict[str, Group] = {}
    while (token := next(tokens)).kind == "variable":
        if (sign := next(tokens)).kind != "=":
            raise _unexpected(source, sign, f"= after ${token.text}, or ( ) round the main rule")
        variables[token.text] = _group(sign, tokens, variables, source)
    if token.kind != "(":
        raise _unexpected(source, token, "a definition ($name = ...;) or the main rule in ( )")
    main = _group(token, tokens, variables, source)
    if (token := next(tokens)).kind != "end":
        raise _unexpected(source, token, "nothing after the main rule, which one ( ) encloses")
    return Grammar(variables, main, source)


def _tokens(text: str, source: str) -> Iterator[Lexeme]:
    line = 1
    for match in TOKEN.finditer(text):
        if match["blank"]:
            line += match[0].count("\n")
        elif match[0] == "/*":
            raise InputError(f"{source}, line {line}: the comment is never closed with */")
        elif match["mark"]:
            yield Lexeme(match[0], match[0], line)
        else:
            kind = "word" if match["word"] else "variable"
            yield Lexeme(kind, re.sub(r"\\(.)", r"\1", match[kind]), line)
    yield Lexeme("end", "", line)


def _unexpected(source: str, token: Lexeme, expected: str) -> InputError:
    found = "the end of the file" if token.kind == "end" else f"'{token.text[:40]}'"
    hint = "; within a word, write \\ before it" if token.kind in ("/", "*", "$", "%") else ""
    return InputError(f"{source}, line {token.line}: expected {expected}, not {found}{hint}")


def _group(
    opening: Lexeme, tokens: Iterator[Lexeme], known: dict[str, Group], source: str, depth: int = 1
) -> Group:
    if depth > DEEPEST:
        raise InputError(f"{source}, line {opening.line}: brackets nest over {DEEPEST} deep")
    closing = CLOSING[opening.kind]
    alternatives: list[list[Factor]] = [[]]
    while True:
        token, sequence = next(tokens), alternatives[-1]
        if token.kind == "word":
            sequence.append(token.text)
        elif token.kind == "variable":
            if token.text not in known:
                raise InputError(
                    f"{source}, line {token.line}: ${token.text} is not defined above"
                    f"{suggestion(token.text, known)}; define it first, and end each rule with ;"
                )
            sequence.append(Variable(token.text))
        elif token.kind in CLOSING and token.kind != "=":
            sequence.append(_group(token, tokens, known, source, depth + 1))
        elif not sequence:
            raise _unexpected(source, token, "a word, a variable or an opening bracket")
        elif token.kind == "|":
            alternatives.append([])
        elif token.kind == closing:
            return Group(opening.kind, alternatives, opening.line)
        else:
            expected = f"'{closing}' to close the '{opening.kind}' of line {opening.line}"
            raise _unexpected(source, token, expected)
