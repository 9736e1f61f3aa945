"""Small changes to a good file: by byte, by word, or to the structure that it holds."""

import gzip
import io
import json
import lzma
import re
import zipfile
from functools import cache

import numpy as np
from safetensors.numpy import load, save

NUMBERS = (
    "0 1 2 3 -1 -0 0.0 .5 1e-45 1e38 1e39 1e308 1e999 -1e999 nan inf -inf 255 32767 32768 65536 "
    "2000000000 2147483648 9223372036854775808 0x10 010 1_0 1,5 \u0661 \xb2 " + "9" * 5000
).encode().split()  # fmt: skip
MARKS = [bytes([mark]) for mark in b"\"'\\\n\r\t \0*?%=,;:.[]{}()<>|#$~-+\xff"] + [b"\xef\xbb\xbf"]
INTEGERS = (0, 1, -1, 2, 255, 32767, -32768, 65535, 2_000_000_000, 2**31 - 1, -(2**31))
VALUES = (None, True, 0, -1, 1, 2, 10**9, 10**30, 0.5, 1e308, "", "x", [], [0], [[]], {}, {"x": 1})
TOKEN = re.compile(rb"[-+]?\d[\d.]*(?:e[-+]?\d+)?|\w+|\s+|.", re.DOTALL)
_parsed = cache(json.loads)


@cache
def _tokens(data):
    return TOKEN.findall(data)


@cache
def _numeric(data):
    return [n for n, token in enumerate(_tokens(data)) if token[-1:].isdigit()]


def mutated_text(data, rng, others):
    tokens = list(_tokens(data))
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 6))):
        if not tokens:
            break
        at, length = rng.randrange(len(tokens)), rng.choice((1, 1, 2, 3, 8, 20))
        other = _tokens(rng.choice(others))
        start = rng.randrange(len(other))
        match rng.randrange(12):
            case 0 | 1 | 2 | 3:
                at = rng.choice(_numeric(data) or [at])
                later = (n for n in range(at, len(tokens)) if tokens[n][-1:].isdigit())
                tokens[next(later, -1)] = rng.choice(NUMBERS)  # earlier changes may have moved it
            case 4:
                tokens[at : at + rng.randrange(2)] = [rng.choice(MARKS)]
            case 5 | 6:
                del tokens[at : at + length]
            case 7:
                tokens[at:at] = tokens[at : at + length] * rng.choice(
                    (1, 1, 1, 1, 2, 3, 5, 40, 400)
                )
            case 8 | 9:
                tokens[at : at + rng.choice((0, length))] = other[start : start + length]
            case 10:
                lines = b"".join(tokens).splitlines(keepends=True) or [b""]
                line = lines.pop(rng.randrange(len(lines)))
                for _ in range(rng.randrange(3)):
                    lines.insert(rng.randrange(len(lines) + 1), line)
                tokens = TOKEN.findall(b"".join(lines))
            case _:
                tokens[at:] = [tokens[at].swapcase(), *tokens[at + 1 :]] if length < 3 else []
    return b"".join(tokens)


def mutated_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = rng.randrange(min(len(data), rng.choice((16, 64, len(data)))) or 1)
        match rng.randrange(6):
            case 0 | 1:
                data[at : at + 1] = bytes([rng.randrange(256)])
            case 2 | 3:
                size, at = rng.choice((2, 4)), at - at % rng.choice((1, 2, 4))
                value = rng.choice(INTEGERS) % (1 << 8 * size)
                data[at : at + size] = value.to_bytes(size, rng.choice(("big", "little")))
            case 4:
                data[at : at + rng.randrange(9)] = rng.randbytes(rng.randrange(9))
            case _:
                del data[at:]
    return bytes(data)


def mutated_value(value, rng):
    """Of what JSON can hold."""
    if type(value) in (int, float) and rng.random() < 0.5:  # a number that still has its type
        return value * rng.choice((0, -1, 2, 1000, 10**9, 10**30)) + rng.randrange(-3, 4)
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = mutated_value(value[key], rng)
    return value


def mutated_json(data, rng):
    value = _parsed(data)
    for _ in range(rng.choice((1, 1, 1, 2))):
        value = mutated_value(value, rng)
    return json.dumps(value).encode()


def mutated_json_lines(data, rng):
    lines = data.splitlines()
    at = rng.randrange(len(lines))
    return b"\n".join([*lines[:at], mutated_json(lines[at], rng), *lines[at + 1 :]])


def mutated_array(array, rng):
    array = np.array(array)
    with np.errstate(all="ignore"):
        match rng.randrange(9):
            case 0:
                return array.astype(
                    rng.choice(("f2", "f4", "f8", "i1", "i4", "i8", "u1", "u8", "?"))
                )
            case 1:
                return rng.choice((array.ravel(), array[None], array.T, array.ravel()[:1].sum()))
            case 2 | 3 if array.ndim:
                axis = rng.randrange(array.ndim)
                size = array.shape[axis]
                new_size = rng.choice((0, 1, max(size - 1, 0), size + 1, 2 * size))
                return array.take(range(new_size), axis, mode="wrap") if size else array
            case _ if array.size:
                odd = (np.nan, np.inf, -np.inf, 1e38, 1e-42) if array.dtype.kind == "f" else ()
                value = np.array(rng.choice((*INTEGERS, 3, 4, 5, *odd))).astype(array.dtype)
                array.flat[rng.choice((rng.randrange(array.size), slice(None)))] = value
    return array


def _mutated_member(arrays, rng):
    name = rng.choice(sorted(arrays))
    if rng.random() < 0.05:
        del arrays[name]
    elif arrays[name].tobytes().startswith(b'{"'):
        arrays[name] = np.frombuffer(mutated_json(arrays[name].tobytes(), rng), np.uint8)
    else:
        arrays[name] = np.array(mutated_array(arrays[name], rng), order="C")


def mutated_tensors(data, rng):
    arrays = load(data)
    marks = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]["pyhmmk"]
    if rng.random() < 0.25:
        marks = mutated_json(marks, rng).decode()
    else:
        _mutated_member(arrays, rng)
    return save(arrays, {"pyhmmk": marks})


@cache
def _members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def mutated_workbook(data, rng):
    members = _members(data)
    name = rng.choice([*members, *[next(iter(members))] * 8])  # the first holds the cells
    return _zipped(members | {name: mutated_text(members[name], rng, [members[name]])})


def mutated_packed(data, rng):
    is_gzip = data.startswith(b"\x1f")
    contents = (gzip if is_gzip else lzma).decompress(data)
    contents = rng.choice((mutated_bytes(contents, rng), mutated_text(contents, rng, [contents])))
    return gzip.compress(contents, 1, mtime=0) if is_gzip else lzma.compress(contents, preset=0)


def mutated_npz(data, rng):
    members = dict(_members(data))
    name = rng.choice([*members, *[next(iter(members))] * 4])
    if rng.random() < 0.3:
        members[name] = mutated_text(members[name], rng, [members[name]])
    else:
        _mutated_member(arrays := {name: np.load(io.BytesIO(members.pop(name)))}, rng)
        if arrays:
            np.save(member := io.BytesIO(), arrays[name])
            members[name] = member.getvalue()
    return _zipped(members)


STRUCTURED = {".json": mutated_json, ".symbols": mutated_json, ".npz": mutated_npz}
STRUCTURED |= dict.fromkeys((".safetensors", ".checkpoint"), mutated_tensors)
STRUCTURED |= dict.fromkeys((".xlsx", ".ods"), mutated_workbook)
STRUCTURED |= {".gz": mutated_packed, ".xz": mutated_packed, ".journal": mutated_json_lines}


def mutated(data, suffix, rng, others):
    choice = rng.random()
    if suffix in STRUCTURED and choice < 0.7:
        return STRUCTURED[suffix](data, rng)
    if suffix == ".xls" and choice < 0.8:  # its records are found by their places
        at = rng.randrange(512, len(data[:-1024].rstrip(b"\0")))
        return data[:at] + mutated_bytes(data[at : at + 8], rng).ljust(8)[:8] + data[at + 8 :]
    if choice > (0.2 if b"\0" in data else 0.9):
        return mutated_bytes(data, rng)
    return mutated_text(data, rng, others)
