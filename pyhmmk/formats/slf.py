"""HTK's standard lattice format (SLF), for networks of words and for lattices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyhmmk.errors import InputError, listing
from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.formats.htk_text import encode, number_or_nan, quote, unquote
from pyhmmk.formats.labels import LOG_ZERO
from pyhmmk.formats.slf_fields import LARGEST_NUMBER, Header, Table, read_sections
from pyhmmk.kernels.slf import Column, spelled
from pyhmmk.model.arrays import Doubles, Indices, Integers
from pyhmmk.model.words import WordNetwork

NULL = "!NULL"
LARGEST_EXPANSION = 5_000_000  # nodes and arcs that sub-lattices may add, in all
LARGEST_VARIANT = 2**31 - 1


def read_network(path: PathLike) -> WordNetwork:
    """The file's main lattice, with sub-lattices expanded and every word on a node."""
    return read_with_header(path)[0]


def read_with_header(path: PathLike) -> tuple[WordNetwork, dict[str, str]]:
    parts: dict[str, WordNetwork] = {}
    main, n_added = None, 0
    inherited: Header = {}
    for stated, nodes, arcs in read_sections(path):
        if main is not None:
            raise InputError(f"{path}: more follows the main lattice; SUBLAT= must name the others")
        header = inherited | stated
        inherited = {name: header[name] for name in ("base", "tscale") if name in header}
        network = _network(path, header, nodes, arcs)
        calls = _calls(nodes, len(network.words), parts)
        n_added += sum(len(part.words) + len(part.sources) for part in calls.values())
        if n_added > LARGEST_EXPANSION:
            raise InputError(
                f"{path}: the sub-lattices expand to over {LARGEST_EXPANSION:,} nodes and arcs; "
                "nest them less deeply"
            )
        network = _expanded(_words_on_nodes(network, arcs), calls)
        if "SUBLAT" in header:
            parts[header["SUBLAT"][0]] = network
        else:
            main = network
    if main is None:
        raise InputError(f"{path}: no main lattice (one without SUBLAT=) in the file")
    return main, {name: value for name, (value, _) in header.items()}


def _setting(header: Header, name: str, default: float, limit: float | None = None) -> float:
    """A header's number. With a limit, it is a whole number below that."""
    if name not in header:
        return default
    text, place = header[name]
    value = number_or_nan(text)
    if not 0 <= value < (limit or math.inf) or (limit and value % 1):
        expected = f"a whole number below {limit}" if limit else "a number, at least 0"
        raise InputError(f"{place}: {name}= needs {expected}, not '{text}'")
    return value


def _numbering(table: Table, field: str, header: Header, size: str) -> Integers | slice:
    """The rows in the order of their numbers."""
    if _setting(header, size, 0) != len(table):
        text, place = header[size]
        raise InputError(
            f"{place}: {size}={text}, but {len(table)} lines with {field}= follow; "
            "mend the count, or see whether the file was cut short"
        )
    if (table.numbers(field, -1) == np.arange(len(table))).all():
        return slice(None)
    numbers = table.indices(field, len(table))
    table.require(np.bincount(numbers)[numbers] == 1, field, "a number that no other line has")
    return np.argsort(numbers)


def _scores(arcs: Table, field: str, header: Header) -> Doubles:
    base = _setting(header, "base", math.e)
    if base == 1:
        raise InputError(f"{header['base'][1]}: 1 cannot be the base of logarithms")
    if base:
        return arcs.numbers(field) * math.log(base)
    values = arcs.numbers(field, 1.0)
    arcs.require(values >= 0, field, "a probability, as base=0")
    with np.errstate(divide="ignore"):
        return np.log(values)


def _terminal(header: Header, name: str, linked: Indices, n_nodes: int) -> int:
    if name in header:
        return int(_setting(header, name, 0, n_nodes))
    found = np.flatnonzero(np.bincount(linked, minlength=n_nodes) == 0)
    if len(found) != 1:
        raise InputError(
            f"{header['N'][1]}: a network needs one {name} node, which no arc "
            f"{'enters' if name == 'start' else 'leaves'}, but this has {len(found)}"
            + (f" ({listing(map(str, found))})" if len(found) else "")
            + f"; add a {NULL} node as its {name}"
        )
    return int(found[0])


def _network(path: PathLike, header: Header, nodes: Table, arcs: Table) -> WordNetwork:
    if "N" not in header or "L" not in header:
        raise InputError(f"{path}: no line gives the numbers of nodes and arcs, as in 'N=5 L=7'")
    _numbering(arcs, "J", header, "L")
    if len(nodes) or "W" not in arcs.columns:
        order, spellings = (
            _numbering(nodes, "I", header, "N"),
            nodes.columns.get("W", [""] * len(nodes)),
        )
        names = {x: None if (name := unquote(x)) in ("", NULL) else name for x in set(spellings)}
        words = list(map(names.__getitem__, spellings))
        words = words if isinstance(order, slice) else [words[row] for row in order.tolist()]
    else:  # node lines are optional where the arcs have the words
        words = [None] * int(_setting(header, "N", 0, len(arcs) + 2))
    if not words:
        raise InputError(f"{header['N'][1]}: the network has no nodes")
    sources, targets = arcs.indices("S", len(words)), arcs.indices("E", len(words))
    time_scale = min(_setting(header, "tscale", 1.0), LARGEST_NUMBER)
    return WordNetwork(
        words,
        sources,
        targets,
        _scores(arcs, "l", header),
        _terminal(header, "start", targets, len(words)),
        _terminal(header, "end", sources, len(words)),
        nodes.numbers("t")[order] * time_scale if "t" in nodes.columns else None,
        nodes.indices("v", LARGEST_VARIANT, 0)[order] if "v" in nodes.columns else None,
        _scores(arcs, "a", header) if "a" in arcs.columns else None,
        _alignments(arcs, time_scale) if "d" in arcs.columns else None,
        _scores(arcs, "r", header) if "r" in arcs.columns else None,
    )


def _alignments(arcs: Table, time_scale: float) -> list[list[tuple[str, float, float]]]:
    alignments = []
    for row, text in enumerate(arcs.names("d")):
        phones = []
        for segment in filter(None, text.split(":")):
            name, *rest = segment.split(",")
            seconds, score, *_ = [*map(number_or_nan, rest), 0.0, 0.0]
            if math.isnan(seconds + score):
                raise InputError(f"{arcs.place(row)}: d= needs :name,seconds,score: not '{text}'")
            phones.append((name, seconds * time_scale, score))
        alignments.append(phones)
    return alignments


def _words_on_nodes(network: WordNetwork, arcs: Table) -> WordNetwork:
    """Give each node its arcs' word or, where they differ, a new node before it for each."""
    if "W" not in arcs.columns and "v" not in arcs.columns:
        return network
    words, targets = list(network.words), network.targets.copy()
    variants = [0] * len(words) if network.variants is None else network.variants.tolist()
    entering: dict[int, dict[tuple[str | None, int], list[int]]] = {}
    arc_variants = arcs.indices("v", LARGEST_VARIANT, 0).tolist()
    for row, (node, name) in enumerate(zip(targets.tolist(), arcs.names("W"), strict=True)):
        word = words[node] if name in ("", NULL) else name
        if words[node] not in (None, word):
            raise InputError(f"{arcs.place(row)}: the arc has {word}, its end node {words[node]}")
        label = word, (arc_variants[row] or variants[node]) if word else 0
        entering.setdefault(node, {}).setdefault(label, []).append(row)
    joined = []
    for node, rows_by_label in entering.items():
        words[node], variants[node] = None, 0
        for (word, variant), rows in rows_by_label.items():
            if len(rows_by_label) == 1 and node != network.start:
                words[node], variants[node] = word, variant
            elif word:
                targets[rows] = len(words)
                words.append(word)
                variants.append(variant)
                joined.append(node)
    joins, free = np.array(joined, np.int32), np.zeros(len(joined))
    added = np.arange(len(network.words), len(words), dtype=np.int32)
    times, acoustic, spoken = network.times, network.acoustic_scores, network.pronunciation_scores
    return network._replace(
        words=words,
        sources=np.append(network.sources, added),
        targets=np.append(targets, joins),
        log_probabilities=np.append(network.log_probabilities, free),
        times=None if times is None else np.append(times, times[joins]),
        variants=np.array(variants, np.int32) if any(variants) else None,
        acoustic_scores=None if acoustic is None else np.append(acoustic, free),
        alignments=network.alignments and [*network.alignments, *[()] * len(joined)],
        pronunciation_scores=None if spoken is None else np.append(spoken, free),
    )


def _calls(nodes: Table, n_nodes: int, parts: dict[str, WordNetwork]) -> dict[int, WordNetwork]:
    """The sub-lattice of each node that stands for one."""
    if "L" not in nodes.columns:
        return {}
    names = nodes.names("L")
    is_known = np.array([not name or name in parts for name in names])
    nodes.require(is_known, "L", "the name of a sub-lattice defined above")
    numbers = nodes.indices("I", n_nodes).tolist()
    return {node: parts[name] for node, name in zip(numbers, names, strict=True) if name}


def _expanded(network: WordNetwork, calls: dict[int, WordNetwork]) -> WordNetwork:
    """A calling node becomes a null node that leads into a copy of its sub-lattice."""
    if not calls:
        return network
    words, exits = list(network.words), np.arange(len(network.words), dtype=np.int32)
    sources, targets, scores = [], [], []
    for node, part in calls.items():
        offset = len(words)
        words[node], exits[node] = None, part.end + offset
        words += part.words
        sources.append(np.append(part.sources + offset, [node]))
        targets.append(np.append(part.targets + offset, [part.start + offset]))
        scores.append(np.append(part.log_probabilities, 0.0))
    variants = [
        np.zeros(len(each.words), np.int32) if each.variants is None else each.variants
        for each in (network, *calls.values())
    ]
    return WordNetwork(
        words,
        np.concatenate([exits[network.sources], *sources], dtype=np.int32),
        np.concatenate([network.targets, *targets], dtype=np.int32),
        np.concatenate([network.log_probabilities, *scores]),
        network.start,
        int(exits[network.end]),
        variants=np.concatenate(variants) if any(map(np.any, variants)) else None,
    )


def write_network(
    path: PathLike,
    network: WordNetwork,
    header: dict[str, str] | None = None,
    fields: str = "tvaldmn",
) -> None:
    """Write those of `fields`, which are HVite's -q letters, that the network has.

    A: words on arcs; t: times; v: variants; a: acoustic scores; l: language scores;
    r: pronunciations' scores; d: phones, with m their durations and n their scores.
    """
    n_nodes, n_arcs = len(network.words), len(network.sources)
    variants = [0] * n_nodes
    if "v" in fields and network.variants is not None:
        variants = network.variants.tolist()
    numbers: dict[tuple[str | None, int], int] = {}
    chosen = np.array(
        [numbers.setdefault(x, len(numbers)) for x in zip(network.words, variants, strict=True)]
    )
    labels = [
        encode(f"W={quote(word or NULL):<19} " + f"v={variant:<2} " * bool(variant))
        for word, variant in numbers
    ]
    nodes = [Column.numbers("I", np.arange(n_nodes), 4, 0)]
    arcs = [Column.numbers("J", np.arange(n_arcs), 5, 0)]
    arcs += Column.numbers("S", network.sources, 4, 0), Column.numbers("E", network.targets, 4, 0)
    if "t" in fields and network.times is not None:
        nodes.append(Column.numbers("t", network.times, 5, 2))
    if "A" in fields and network.words[network.start] is None:  # no arc could hold a first word
        arcs.append(Column.of_texts(labels, chosen[network.targets]))
    else:
        nodes.append(Column.of_texts(labels, chosen))
    if "a" in fields and network.acoustic_scores is not None:
        arcs.append(Column.numbers("a", network.acoustic_scores, 9, 2))
    if "l" in fields:
        layout = (8, 2) if network.acoustic_scores is None else (7, 3)
        arcs.append(Column.numbers("l", np.maximum(network.log_probabilities, LOG_ZERO), *layout))
    if "r" in fields and network.pronunciation_scores is not None:
        arcs.append(Column.numbers("r", np.maximum(network.pronunciation_scores, LOG_ZERO), 6, 2))
    if "d" in fields and network.alignments is not None:
        spellings = (encode(_spell_alignment(phones, fields)) for phones in network.alignments)
        arcs.append(Column.of_texts(spellings, np.arange(n_arcs)))
    lines = ["VERSION=1.0", *_header_lines(header or {})]
    ends = ("start", network.start, network.targets), ("end", network.end, network.sources)
    for name, node, linked in ends:
        if np.flatnonzero(np.bincount(linked, minlength=n_nodes) == 0).tolist() != [node]:
            lines.append(f"{name}={node}")
    lines.append(f"N={n_nodes:<4} L={n_arcs:<5}\n")
    write_bytes(path, b"".join([encode("\n".join(lines)), spelled(nodes), spelled(arcs)]))


def _spell_alignment(phones: Sequence[tuple[str, float, float]], fields: str) -> str:
    segments = [
        name + f",{seconds:.2f}" * ("m" in fields) + f",{score:.2f}" * ("n" in fields)
        for name, seconds, score in phones
    ]
    return "d=" + quote(f":{':'.join(segments)}:") if segments else ""


def _header_lines(header: dict[str, str]) -> list[str]:
    lines: list[str] = []
    for name, value in header.items():
        is_scale = name in ("lmscale", "wdpenalty", "prscale", "acscale")
        text = f"{name}={value:<6}" if is_scale else f"{name}={quote(value)}"
        if name == "wdpenalty" and lines and lines[-1].startswith("lmscale="):
            lines[-1] += f" {text}"
        else:
            lines.append(text)
    return lines
