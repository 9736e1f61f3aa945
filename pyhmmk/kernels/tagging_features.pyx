"""Numbering the features in tokens' dictionaries, as python-crfsuite names them."""

from array import array
from collections.abc import Mapping

from cpython cimport array as arrays


cdef class Collector:
    cdef dict numbers
    cdef bint grows
    cdef arrays.array ids, values
    cdef Py_ssize_t size

    cdef int add(self, str name, double value) except -1:
        number = self.numbers.get(name) if value else None
        if number is None:
            if not (self.grows and value):
                return 0
            number = self.numbers[name] = len(self.numbers)
        if self.size == len(self.ids):
            arrays.resize(self.ids, 2 * self.size + 1024)
            arrays.resize(self.values, 2 * self.size + 1024)
        self.ids.data.as_ints[self.size], self.values.data.as_floats[self.size] = number, value
        self.size += 1
        return 0

    cdef int add_all(self, str prefix, features, int depth) except -1:
        if depth > 32:
            raise TypeError("features are nested more than 32 deep")
        if isinstance(features, (list, tuple, set, frozenset)):
            # A set's order changes from run to run.
            for name in features if isinstance(features, (list, tuple)) else sorted(features):
                self.add(prefix + name, 1)
            return 0
        if not (isinstance(features, dict) or isinstance(features, Mapping)):
            raise TypeError(f"a token is {type(features).__name__}")
        for key, value in features.items():
            name = prefix + key if depth else key
            if isinstance(value, str):
                self.add(f"{name}:{value}", 1)
            elif isinstance(value, (float, int)):
                self.add(f"{name}", value)
            elif isinstance(value, (list, tuple, set, frozenset, Mapping)):
                self.add_all(f"{name}:", value, depth + 1)
            else:
                self.add(f"{name}", value)
        return 0


def number_features(sentences, dict numbers not None, bint grows):
    """Starts, ids and values for `Tokens`. New names are left out unless `numbers` grows."""
    cdef Collector collector = Collector()
    collector.numbers, collector.grows = numbers, grows
    collector.ids, collector.values = array("i"), array("f")
    starts = [0]
    for sentence in sentences:
        for token in sentence:
            collector.add_all("", token, 0)
            starts.append(collector.size)
    return starts, collector.ids[: collector.size], collector.values[: collector.size]
