"""XML as a tree of elements whose names have lost their namespaces."""

from __future__ import annotations

import re
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pyhmmk.errors import InputError
from pyhmmk.files.reading import read_input
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike

DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)""")


def read_xml_text(path: PathLike) -> str:
    """In the encoding that it declares. expat knows few of them.

    Unicode tells itself, and editors that change it seldom change the declaration.
    """
    data = read_input(path)
    name = declared[1].decode() if (declared := DECLARATION.match(data)) else "utf"
    if name.lower().startswith("utf"):
        return read_text(path)
    try:
        return data.decode(name)
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}: not in {name} as it declares ({error}); correct that") from None


def parse_xml(text: str) -> Element:
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def local(name: str) -> str:
        return name.rpartition(":")[2]

    def refuse(*_: object) -> NoReturn:
        raise InputError("XML entities are not read, as they can expand without limit; remove them")

    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        local(tag), {local(name): value for name, value in attributes.items()}
    )
    parser.EndElementHandler = lambda tag: builder.end(local(tag))
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text.lstrip(), True)
    except (expat.ExpatError, UnicodeError) as error:
        raise InputError(f"damaged XML: {error}") from None
    return builder.close()
