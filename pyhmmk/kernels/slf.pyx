"""Reading and spelling the lines of a lattice, which are most of the time that rescoring takes."""

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport fabs, signbit
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcpy

import numpy as np

from pyhmmk.kernels.checks import indices, own, require

cdef enum:
    MOST_DIGITS = 15  # so many are exact in a double, and one division then rounds correctly
    LONGEST_NUMBER = 330
    SKIPPED = 0
    NUMBER = 1
    NAME = 2

cdef double POWERS[MOST_DIGITS + 1]
POWERS[:] = [float(10 ** <object>n) for n in range(MOST_DIGITS + 1)]
cdef char KINDS[256]
KINDS[:] = [NUMBER if n in b"IJSEtvalr" else NAME if n in b"WLd" else SKIPPED for n in range(256)]


def scan(bytes data not None, Py_ssize_t first):
    """The node lines and the arc lines from byte `first`, each as (line numbers, columns).

    A number that a line lacks is NaN, and a name "". Returns None for all but the plainest
    spelling: fields of one letter, numbers without exponents, and names without blanks.
    """
    require(0 <= first <= len(data), "the start is outside the data")
    # Each loop over characters stops at the NUL that ends every bytes object.
    cdef const unsigned char *at = <const unsigned char *>PyBytes_AS_STRING(data) + first
    cdef const unsigned char *end = at + (len(data) - first)
    cdef const unsigned char *token = at
    cdef Py_ssize_t n_lines = 1, line, row, n_digits, n_decimals, last
    while (token := <const unsigned char *>memchr(token, 10, end - token)) != NULL:
        token, n_lines = token + 1, n_lines + 1
    places, columns = np.empty((2, n_lines), np.intp), ({}, {})
    cdef Py_ssize_t[:, ::1] place = places
    cdef Py_ssize_t[2] n_rows = [0, 0]
    cdef double[::1] column
    cdef double *numbers[2][64]
    cdef uint64_t seen, digits, bit
    cdef unsigned char letter
    cdef int table, code
    cdef bint is_negative
    cdef double divisor
    for code in range(64):
        numbers[0][code] = numbers[1][code] = NULL
    for line in range(n_lines):
        if at[0] == b"#":
            while at[0] and at[0] != 10 and at[0] != 13:
                at += 1
        elif at[0] == b"I" or at[0] == b"J":
            table, seen = at[0] == b"J", 0
            row = n_rows[table]
            place[table, row], n_rows[table] = line, row + 1
            while at[0] > 32:
                letter, code = at[0], at[0] & 63
                bit = <uint64_t>1 << code
                if not 64 < letter < 123 or at[1] != b"=" or at[2] <= 32 or seen & bit:
                    return None
                seen, token = seen | bit, at + 2
                if KINDS[letter] == NUMBER:
                    is_negative, digits, n_decimals = token[0] == b"-", 0, 0
                    at = token = token + is_negative
                    while 48 <= at[0] <= 57:
                        digits, at = 10 * digits + (at[0] - 48), at + 1
                    n_digits = at - token
                    if at[0] == b".":
                        at = token = at + 1
                        while 48 <= at[0] <= 57:
                            digits, at = 10 * digits + (at[0] - 48), at + 1
                        n_decimals = at - token
                    if at[0] > 32 or not 0 < n_digits + n_decimals <= MOST_DIGITS:
                        return None
                    if not numbers[table][code]:
                        column = columns[table][chr(letter)] = np.full(n_lines, np.nan)
                        numbers[table][code] = &column[0]
                    divisor = -POWERS[n_decimals] if is_negative else POWERS[n_decimals]
                    numbers[table][code][row] = <long long>digits / divisor
                else:
                    while at[0] > 32:
                        at += 1
                    last = at - token - 1
                    if token[last] == b"\\" or (token[0] == b'"' or token[0] == b"'") and (
                        not last or token[last] != token[0] or token[last - 1] == b"\\"
                    ):
                        return None
                    if KINDS[letter] == NAME:
                        names = columns[table].get(key := chr(letter))
                        if names is None:
                            names = columns[table][key] = []
                        while len(<list>names) < row:
                            (<list>names).append("")
                        (<list>names).append(
                            PyUnicode_DecodeUTF8(<const char *>token, at - token, "surrogateescape")
                        )
                while at[0] == 32 or at[0] == 9:
                    at += 1
        at += at[0] == 13
        if at != end and at[0] != 10:
            return None
        at += at != end
    for table in range(2):
        row = n_rows[table]
        for key, values in columns[table].items():
            is_names = isinstance(values, list)
            columns[table][key] = values + [""] * (row - len(values)) if is_names else values[:row]
    return (places[0, : n_rows[0]], columns[0]), (places[1, : n_rows[1]], columns[1])


cdef class Column:
    """Numbers as in f"{letter}={value:<{width}.{decimals}f} ", or texts chosen by their numbers."""

    cdef const double[::1] values
    cdef const int[::1] chosen
    cdef tuple texts
    cdef char letter
    cdef int width, decimals
    cdef Py_ssize_t n_rows, n_bytes  # the most that it may take

    @staticmethod
    def numbers(str letter, values, int width, int decimals):
        require(0 <= width <= 20 and 0 <= decimals <= 6, "the width or decimals are out of range")
        cdef Column self = Column()
        self.values = values = own(values, np.float64, (-1,), "values")
        self.letter, self.width, self.decimals = ord(letter), width, decimals
        self.n_rows = len(values)
        self.n_bytes = 24 * self.n_rows + LONGEST_NUMBER * np.count_nonzero(abs(values) >= 1e9)
        return self

    @staticmethod
    def of_texts(texts, chosen):
        cdef Column self = Column()
        self.texts = tuple([<bytes?>text for text in texts])
        self.chosen = chosen = indices(chosen, -1, 0, len(self.texts), "the texts' numbers")
        self.n_rows = len(chosen)
        self.n_bytes = np.array([len(text) for text in self.texts], np.intp)[chosen].sum()
        return self

    cdef char *put(self, char *at, Py_ssize_t row) except NULL:
        cdef bytes text
        if self.texts is not None:
            text = <bytes>self.texts[self.chosen[row]]
            memcpy(at, PyBytes_AS_STRING(text), len(text))
            return at + len(text)
        at[0], at[1] = self.letter, b"="
        at += 2
        cdef char *padded = at + self.width
        cdef double value = self.values[row], scaled = fabs(value) * POWERS[self.decimals]
        cdef uint64_t digits = <long long>(scaled + 0.5) if scaled < 1e9 else 0
        cdef char[24] backwards
        cdef int n = 0
        if not fabs(scaled - digits) < 0.49999:  # too near a tie to round here, or too large
            text = ("%.*f" % (self.decimals, value)).encode()
            memcpy(at, PyBytes_AS_STRING(text), len(text))
            at += len(text)
        else:
            while digits or n <= self.decimals:
                backwards[n], digits, n = 48 + digits % 10, digits // 10, n + 1
            if signbit(value):
                at[0], at = b"-", at + 1
            while n:
                if n == self.decimals:
                    at[0], at = b".", at + 1
                n -= 1
                at[0], at = backwards[n], at + 1
        while at < padded:
            at[0], at = b" ", at + 1
        at[0] = b" "
        return at + 1


def spelled(columns):
    """A line for each row of these columns."""
    cdef tuple every = tuple([<Column?>each for each in columns])
    cdef Column column
    require(len({column.n_rows for column in every}) == 1, "the columns must have one length")
    cdef Py_ssize_t n_rows = (<Column>every[0]).n_rows, row, index
    cdef unsigned char[::1] room = np.empty(
        sum([column.n_bytes for column in every]) + n_rows + 1, np.uint8
    )
    cdef char *first = <char *>&room[0]
    cdef char *at = first
    for row in range(n_rows):
        for index in range(len(every)):
            at = (<Column>every[index]).put(at, row)
        at[0], at = 10, at + 1
    return first[: at - first]
