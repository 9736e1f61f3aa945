"""The lines of an ARPA file's sections. Files hold logs to base 10, and arrays natural logs."""

import numpy as np

from pyhmmk.kernels.checks import indices, require

cimport cython
from cpython cimport array
from libc.math cimport M_LN10, fabs, llrint, pow
from libc.string cimport memcmp, memcpy

cdef double NEVER = -99.999  # how ARPA files spell the log of 0
cdef double[19] TENS = [10.0**power for power in range(19)]
cdef enum:
    NUMBER_BYTES = 24  # with the blank before it


@cython.final
@cython.auto_pickle(False)
cdef class Spellings:
    """The words as a file spells them, in a hash table that is at most a quarter full."""

    cdef bytes text
    cdef const long long[::1] starts
    cdef int[::1] slots
    cdef size_t mask

    def __cinit__(self, list spellings not None):
        self.text = b"".join(spellings)
        self.starts = np.cumsum([0, *map(len, spellings)], dtype=np.longlong)
        self.mask = (4 << len(spellings).bit_length()) - 1
        self.slots = np.full(self.mask + 1, -1, np.int32)
        cdef const char* text = self.text
        cdef int word
        for word in range(len(spellings)):
            self.slots[self.slot(text + self.starts[word], text + self.starts[word + 1])] = word

    cdef inline bint spells(self, int word, const char* begin, Py_ssize_t size) noexcept:
        cdef const char* text = self.text
        cdef long long start = self.starts[word]
        return self.starts[word + 1] - start == size and not memcmp(text + start, begin, size)

    cdef inline size_t slot(self, const char* begin, const char* end) noexcept:
        cdef Py_ssize_t at, size = end - begin
        cdef unsigned long long code = 0
        for at in range(size):
            code = (code + <unsigned char>begin[at]) * 0x9E3779B97F4A7C15ULL
        code = code >> 32 & self.mask
        cdef int word
        while (word := self.slots[code]) >= 0 and not self.spells(word, begin, size):
            code = (code + 1) & self.mask
        return code


cdef inline const char* past_blanks(const char* at) noexcept nogil:
    while at[0] == c" " or at[0] == c"\t":
        at += 1
    return at


cdef inline const char* past_number(const char* at, double* value) noexcept nogil:
    """NULL unless a short decimal number stands here alone."""
    cdef bint is_negative = at[0] == c"-"
    cdef unsigned long long digits = 0
    cdef int n_digits = 0, point = -1, exponent = 0
    at += is_negative or at[0] == c"+"
    while n_digits < 18:
        if c"0" <= at[0] <= c"9":
            digits, n_digits = 10 * digits + (at[0] - c"0"), n_digits + 1
        elif at[0] == c"." and point < 0:
            point = n_digits
        else:
            break
        at += 1
    value[0] = digits / TENS[n_digits - point if point >= 0 else 0] * (-1 if is_negative else 1)
    if at[0] | 32 == c"e" and at[1] == c"-" and c"0" <= at[2] <= c"9":
        at += 2
        while c"0" <= at[0] <= c"9" and exponent < 100:
            exponent, at = 10 * exponent + (at[0] - c"0"), at + 1
        value[0] *= pow(10, -exponent)
    return at if n_digits and <unsigned char>at[0] <= 32 else NULL


def scan(bytes data not None, Py_ssize_t start, int order, Spellings known, list new not None,
         array.array words not None, array.array scores not None):
    """Take lines from `start` until one is unusual in any way, and return where that one starts.

    Each adds its words' numbers to `words`, and its log probability and back-off weight to
    `scores`. If no words are `known`, their spellings are added to `new` instead.
    """
    require(0 <= start <= len(data) and 0 < order < 1000, "the start or the order is out of range")
    require((words.typecode, scores.typecode) == ("i", "f"), "expected arrays of int and float")
    require(known is not None or order == 1, "only unigrams bring new words")
    cdef const char* text = data  # its closing zero stops every loop
    cdef const char* line = text + start
    cdef const char* at
    cdef const char* begin = NULL
    cdef const char* end = NULL
    cdef int[::1] row = np.zeros(order, np.int32)
    cdef double score, backoff
    cdef float[2] pair
    cdef int column
    while (at := past_number(past_blanks(line), &score)) != NULL:
        for column in range(order):
            begin = at = past_blanks(at)
            while <unsigned char>at[0] > 32:
                at += 1
            end = at
            # In a sorted file, most words are those of the line above.
            if known is not None and (
                line == text + start or not known.spells(row[column], begin, end - begin)
            ):
                row[column] = known.slots[known.slot(begin, end)]
            if begin == end or row[column] < 0:
                return line - text
        at, backoff = past_blanks(at), 0
        if at[0] != c"\n" and (at := past_number(at, &backoff)) == NULL:
            break
        at = past_blanks(at)
        if at[0] != c"\n" or score > 1e-3 or backoff > -NEVER:
            break
        if known is None:
            new.append(begin[: end - begin])
        else:
            array.extend_buffer(words, <char*>&row[0], order)
        pair[0], pair[1] = max(score, NEVER) * M_LN10, max(backoff, NEVER) * M_LN10
        array.extend_buffer(scores, <char*>pair, 2)
        line = at + 1
    return line - text


cdef inline char* put_number(char* at, double score, int decimals, bint plus) noexcept nogil:
    score /= M_LN10
    if not score > NEVER + 1e-5:
        score, decimals = NEVER, 3
    cdef long long digits = llrint(min(fabs(score), -NEVER) * TENS[decimals])
    if plus or (score < 0 and digits):
        at[0] = c"-" if score < 0 and digits else c"+"
        at += 1
    cdef int place, point = 1 + (digits >= TENS[decimals + 1]) + (digits >= TENS[decimals + 2])
    for place in range(point + decimals, -1, -1):
        if place == point:
            at[place] = c"."
        else:
            at[place], digits = c"0" + digits % 10, digits // 10
    return at + point + decimals + 1


def spell(Spellings known not None, rows, const float[::1] log_probabilities not None,
          const float[::1] backoffs not None, const unsigned char[::1] has_backoff not None,
          int decimals, bint plus):
    """The lines for rows of words. With `plus`, every back-off weight has a sign."""
    cdef Py_ssize_t row, size, n_rows = len(rows)
    require(n_rows == len(log_probabilities) == len(backoffs) == len(has_backoff),
            "the arrays must have an element for each row")
    require(0 < decimals < 10, "there can be 1 to 9 decimals")
    flat = indices(np.ravel(rows), -1, 0, len(known.starts) - 1, "words")
    cdef const int[:, ::1] words = flat.reshape(n_rows, -1)
    lines = bytearray(int((np.diff(known.starts) + 1)[flat].sum()) + 2 * NUMBER_BYTES * n_rows)
    cdef const char* text = known.text
    cdef char* begin = lines
    cdef char* at = begin
    cdef int column, word
    for row in range(n_rows):
        at = put_number(at, log_probabilities[row], decimals, False)
        for column in range(words.shape[1]):
            word = words[row, column]
            size = known.starts[word + 1] - known.starts[word]
            at[0] = c" " if column else c"\t"
            memcpy(at + 1, text + known.starts[word], size)
            at += size + 1
        if has_backoff[row]:
            at[0] = c"\t"
            at = put_number(at + 1, backoffs[row], decimals, plus)
        at[0] = c"\n"
        at += 1
    return begin[: at - begin]
