"""HTK's VQ tables: a linear or tree codebook for each stream."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import write_lines
from pyhmmk.formats.number_file import NumberFile, vector_line
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT

Metric = Literal["euclidean", "diagonal", "full"]
METRICS: dict[int, Metric] = {1: "diagonal", 2: "full", 5: "euclidean"}
MOST_SYMBOLS = 32767  # feature files hold a symbol in two bytes


@dataclass(frozen=True, eq=False)
class Nodes:
    """One stream's codebook. A tree's root comes first."""

    symbols: Indices  # (n_nodes,) from 1; 0 for a tree's inner nodes
    means: Floats  # (n_nodes, width)
    precisions: Floats | None = None  # inverse variances like `means`, or (n_nodes, width, width)
    children: Indices | None = None  # a tree's (n_nodes, 2) rows, left first; ABSENT at a leaf

    @cached_property
    def log_determinants(self) -> Doubles:
        """Of the covariances. HTK adds these to the Mahalanobis distances."""
        if self.precisions is None:
            return np.zeros(len(self.means))
        precisions = self.precisions.astype(np.float64)
        if precisions.ndim == 2:
            return -np.log(precisions).sum(axis=1)
        return -np.linalg.slogdet(precisions).logabsdet


class Codebook(NamedTuple):
    kind: ParameterKind  # of the frames that it was made from
    streams: tuple[Nodes, ...]  # all of one structure and metric

    @property
    def stream_widths(self) -> tuple[int, ...]:
        return tuple(nodes.means.shape[1] for nodes in self.streams)

    @property
    def is_tree(self) -> bool:
        return self.streams[0].children is not None

    @property
    def metric(self) -> Metric:
        precisions = self.streams[0].precisions
        return "euclidean" if precisions is None else "diagonal" if precisions.ndim == 2 else "full"


class _Entry(NamedTuple):
    symbol: int
    links: tuple[int, int]  # node numbers, left and right; 0 for none
    mean: Floats
    precision: Floats | None


def read_codebook(path: PathLike) -> Codebook:
    file = NumberFile(path)
    code = file.whole("a codebook's parameter kind code", -0x8000, 0xFFFF)
    try:
        kind = ParameterKind.from_code(code & 0xFFFF)
    except InputError as error:
        raise file.error(f"{error}; is this a codebook?") from None
    is_tree = bool(file.whole("the type of codebook", 0, 1))
    if (metric := METRICS.get(file.whole("the metric"))) is None:
        raise file.unexpected("the metric 1 (diagonal), 2 (full) or 5 (Euclidean)")
    n_nodes = file.whole("the number of nodes", 1)
    widths = [file.whole("a stream width", 1) for _ in range(file.whole("the stream count", 1))]
    streams: list[dict[int, _Entry]] = [{} for _ in widths]
    for _ in range(n_nodes):
        stream = file.whole("a node's stream", 1, len(widths)) - 1
        symbol = file.whole("a node's symbol", 0 if is_tree else 1, MOST_SYMBOLS)
        if (number := file.whole("a node's number", 1)) in streams[stream]:
            raise file.error(f"stream {stream + 1} has two nodes numbered {number}; renumber one")
        links = file.whole("the left node's number"), file.whole("the right node's number")
        if is_tree and not (all(links) or (symbol and not any(links))):
            raise file.error("a tree's node needs either two children, or none and a symbol")
        mean = file.vector(widths[stream], "a mean")
        precision = _read_precision(file, metric, len(mean))
        streams[stream][number] = _Entry(symbol, links, mean, precision)
    file.finish(f"the {n_nodes} nodes that the header announces")
    return Codebook(
        kind, tuple(_linked(e, is_tree, f"{path}: stream {n}") for n, e in enumerate(streams, 1))
    )


def _read_precision(file: NumberFile, metric: Metric, width: int) -> Floats | None:
    if metric == "euclidean":
        return None
    if metric == "diagonal":
        if (precision := file.vector(width, "inverse variances")).min() <= 0:
            raise file.error("inverse variances must be above 0")
        return precision
    triangle = file.vector(width * (width + 1) // 2, "an inverse covariance")
    matrix = np.empty((width, width), np.float32)
    upper = np.triu_indices(width)
    matrix[upper] = matrix.T[upper] = triangle
    try:
        np.linalg.cholesky(matrix.astype(np.float64))
    except np.linalg.LinAlgError:
        raise file.error("the inverse covariance is not positive definite") from None
    return matrix


def _linked(entries: dict[int, _Entry], is_tree: bool, place: str) -> Nodes:
    """Order the nodes as HTK visits them, from node 1, since ties go to the first."""
    rows: dict[int, int] = {}
    pending = [1]
    while pending:
        number = pending.pop()
        if number not in entries or number in rows:
            fault = "is linked to twice" if number in rows else "is missing"
            raise InputError(f"{place}: node {number} {fault}; check the nodes' numbers")
        rows[number] = len(rows)
        left, right = entries[number].links
        pending += filter(None, (right, left) if is_tree else (right,))
    if unlinked := [number for number in entries if number not in rows]:
        if is_tree:
            raise InputError(f"{place}: node {unlinked[0]} has no parent; check the nodes' links")
        warn(f"{place}: using {len(unlinked)} nodes that HTK would miss, as no link leads to them")
    nodes = [entries[number] for number in (*rows, *unlinked)]
    precisions = [node.precision for node in nodes if node.precision is not None]
    children = [[rows.get(link, ABSENT) for link in node.links] for node in nodes]
    return Nodes(
        np.array([node.symbol for node in nodes], np.int32),
        np.stack([node.mean for node in nodes]),
        np.stack(precisions) if precisions else None,
        np.array(children, np.int32) if is_tree else None,
    )


def write_codebook(path: PathLike, codebook: Codebook) -> None:
    write_lines(path, codebook_lines(codebook))


def codebook_lines(codebook: Codebook) -> list[str]:
    metric = next(code for code, name in METRICS.items() if name == codebook.metric)
    n_nodes = sum(len(nodes.symbols) for nodes in codebook.streams)
    header = [codebook.kind.code, int(codebook.is_tree), metric, n_nodes, len(codebook.streams)]
    lines = ["".join(f"{number} " for number in (*header, *codebook.stream_widths))]
    for stream, nodes in enumerate(codebook.streams, 1):
        for row, symbol in enumerate(nodes.symbols):
            if nodes.children is not None:
                left, right = nodes.children[row] + 1
            else:
                left, right = 0, row + 2 if row + 1 < len(nodes.symbols) else 0
            lines += [f"{stream} {symbol} {row + 1} {left} {right}", vector_line(nodes.means[row])]
            if nodes.precisions is not None:
                matrix = np.atleast_2d(nodes.precisions[row])
                lines += [vector_line(values[first:]) for first, values in enumerate(matrix)]
            lines.append("")
    return lines
