"""The tokens of HTK's model files, text or binary, and the spelling of their numbers.

Numbers are converted without the C library, whose routines are slow and follow the locale.
"""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport NAN, fabs, isfinite, signbit
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, strlen

import numpy as np

from pyhmmk.errors import InputError

cdef enum:
    MIXTURE_CODE = 17
    MEAN_CODE = 20
    VARIANCE_CODE = 21
    GCONST_CODE = 24
    LARGEST_SHORT = 32767
    LONGEST_SYMBOL = 40
    LONGEST_NUMBER = 400
    NUMBER_WIDTH = 16  # of " -1.23456789e+00"
    KEYWORDS_WIDTH = 160  # room for all of a component but its two vectors
    EXACT_POWER = 22  # the largest power of ten that a double holds exactly
    LARGEST_POWER = 60

cdef double POWERS[2 * LARGEST_POWER + 1]
for _power in range(-LARGEST_POWER, LARGEST_POWER + 1):
    POWERS[_power + LARGEST_POWER] = float(f"1e{_power}")

cdef char DIGIT_PAIRS[200]
_pairs = "".join([f"{_n:02}" for _n in range(100)]).encode()
memcpy(DIGIT_PAIRS, PyBytes_AS_STRING(_pairs), 200)


cdef inline bint is_blank(unsigned char c) noexcept:
    return c == 32 or 9 <= c <= 13


cdef inline bint is_digit(unsigned char c) noexcept:
    return 48 <= c <= 57


cdef inline double power_of_ten(int exponent) noexcept:
    return POWERS[exponent + LARGEST_POWER]


cdef class Tokeniser:
    """Scans rely on the NUL that ends every bytes object: it stops each loop over characters."""

    cdef bytes data
    cdef dict keywords
    cdef const unsigned char* text
    cdef Py_ssize_t size, position, peeked_at, peeked_end
    cdef str peeked
    cdef readonly bint binary
    cdef public Py_ssize_t mark

    def __cinit__(self, bytes data not None, dict keywords not None):
        self.data, self.keywords = data, keywords
        self.text, self.size = <const unsigned char*>PyBytes_AS_STRING(data), len(data)
        self.peeked_at = -1

    cdef inline void skip_blanks(self) noexcept:
        while is_blank(self.text[self.position]):
            self.position += 1

    cdef str word_at(self, Py_ssize_t start):
        cdef Py_ssize_t end = start
        while end < min(self.size, start + LONGEST_SYMBOL) and not is_blank(self.text[end]):
            end += 1
        return repr(self.data[start:end].decode("utf-8", "replace"))

    cdef object refusal(self, str wanted):
        if not self.binary:
            self.skip_blanks()
        self.mark = self.position
        if self.position == self.size or (self.binary and self.size - self.position < 4):
            return InputError(f"the file ends where {wanted} should follow; was it cut short?")
        found = "" if self.binary else f", found {self.word_at(self.position)}"
        return InputError(f"expected {wanted}{found}")

    cpdef str peek(self):
        self.skip_blanks()
        while self.size - self.position >= 3 and not memcmp(
            self.text + self.position, b"\xef\xbb\xbf", 3
        ):  # files joined with cat have byte order marks inside
            self.position += 3
            self.skip_blanks()
        cdef Py_ssize_t start = self.position, end = start + 2
        self.mark = start
        if self.peeked_at == start:
            return self.peeked
        cdef unsigned char first = self.text[start]
        symbol = None
        if start == self.size:
            symbol, end = "", start
        elif first == b"~" and 97 <= (self.text[start + 1] | 32) <= 122:
            symbol = "~" + chr(self.text[start + 1] | 32)
        elif first == b":" and end <= self.size:
            symbol = self.keywords.get(self.text[start + 1])
            symbol = symbol or f"binary keyword {self.text[start + 1]}"
        elif first == b"<":
            end = start + 1
            while 32 < self.text[end] < 127 and self.text[end] != b">":
                end += 1
            if self.text[end] == b">" and end - start < LONGEST_SYMBOL:
                end += 1
                symbol = self.data[start:end].decode("ascii").upper()
        if symbol is None:
            symbol, end = self.word_at(start), start
        self.peeked, self.peeked_at, self.peeked_end = symbol, start, end
        return symbol

    cpdef str take(self):
        symbol = self.peek()
        self.binary = self.text[self.position] == b":"
        self.position = self.peeked_end
        return symbol

    def accept(self, str symbol):
        if self.peek() != symbol:
            return False
        self.take()
        return True

    def name(self):
        self.skip_blanks()
        cdef Py_ssize_t start = self.position, end = start
        cdef unsigned char quote = self.text[start], c
        cdef bint quoted = quote == b'"' or quote == b"'"
        self.mark = start
        end += quoted
        while True:
            c = self.text[end]
            if c == 0 or c == 10 or c == 13 or (c == quote if quoted else is_blank(c)):
                break
            end += 2 if c == b"\\" and self.text[end + 1] else 1
        if end == start or (quoted and c != quote):
            raise self.refusal("a name with its closing quote" if quoted else "a name")
        self.position = end + quoted
        return self.data[start : self.position]

    def braced(self):
        self.skip_blanks()
        cdef Py_ssize_t start = self.position, end = self.data.find(b"}", start) + 1
        self.mark = start
        if self.text[start] != b"{" or not end:
            raise self.refusal("an item list in braces")
        self.position = end
        return self.data[start:end]

    cdef inline bint ends_number(self, Py_ssize_t at) noexcept:
        cdef unsigned char c = self.text[at]
        return is_blank(c) or at == self.size or c == b"<" or c == b"~" or c == b"*" or c == b":"

    cdef int scan_short(self) noexcept:
        """0 to 65535, or -1 with the position unchanged."""
        cdef Py_ssize_t at = self.position
        cdef int value = 0
        if self.binary:
            if self.size - at < 2:
                return -1
            self.position += 2
            return self.text[at] << 8 | self.text[at + 1]
        self.skip_blanks()
        at = self.position
        while is_digit(self.text[at]) and value <= LARGEST_SHORT:
            value = 10 * value + self.text[at] - 48
            at += 1
        if at == self.position or value > LARGEST_SHORT or not self.ends_number(at):
            return -1
        self.position = at
        return value

    cdef int scan_float(self, float* out) except -1:
        """Whether there was a finite number. If not, the position stays before it."""
        cdef const unsigned char* p = self.text + self.position
        cdef uint32_t bits
        if self.binary:
            if self.size - self.position < 4:
                return False
            bits = <uint32_t>p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3]
            memcpy(out, &bits, 4)
            if not isfinite(out[0]):
                return False
            self.position += 4
            return True

        while is_blank(p[0]):
            p += 1
        cdef const unsigned char* start = p
        cdef bint negative = p[0] == b"-", negative_exponent
        p += negative | (p[0] == b"+")
        cdef const unsigned char* digits = p
        cdef uint64_t mantissa = 0
        cdef Py_ssize_t n_digits, exponent = 0, stated = 0
        while is_digit(p[0]):
            mantissa = 10 * mantissa + (p[0] - 48)
            p += 1
        n_digits = p - digits
        if p[0] == b".":
            p += 1
            digits = p
            while is_digit(p[0]):
                mantissa = 10 * mantissa + (p[0] - 48)
                p += 1
            n_digits += p - digits
            exponent = digits - p
        if (p[0] | 32) == b"e":
            negative_exponent = p[1] == b"-"
            p += 1 + (negative_exponent | (p[1] == b"+"))
            if not is_digit(p[0]):
                return False
            while is_digit(p[0]):
                stated = min(10 * stated + p[0] - 48, 100000)
                p += 1
            exponent += -stated if negative_exponent else stated
        if not n_digits or p - start > LONGEST_NUMBER or not self.ends_number(p - self.text):
            return False

        cdef double value
        if n_digits > 15 or not -EXACT_POWER <= exponent <= EXACT_POWER:
            value = fabs(float(self.data[start - self.text : p - self.text]))
        elif exponent < 0:  # both operands are exact, so the result is correctly rounded
            value = <double><long long>mantissa / power_of_ten(-exponent)
        else:
            value = <double><long long>mantissa * power_of_ten(exponent)
        out[0] = <float>(value * (1 - 2 * negative))
        if not isfinite(out[0]):
            return False
        self.position = p - self.text
        return True

    def count(self, str what, int low=1, int high=LARGEST_SHORT):
        cdef Py_ssize_t start = self.position
        cdef int value = self.scan_short()
        if value < 0 or not low <= value <= high:
            self.position = start
            raise self.refusal(f"{what} ({low})" if low == high else f"{what} ({low} to {high})")
        return value

    def floats(self, Py_ssize_t n):
        cdef Py_ssize_t index
        if not 0 <= n <= self.size - self.position:
            raise InputError(f"the file ends before the {n} numbers that should follow")
        values = np.empty(n, np.float32)
        cdef float[::1] out = values
        for index in range(n):
            if not self.scan_float(&out[index]):
                raise self.refusal(f"a finite number ({index + 1} of {n})")
        return values

    def repeated(self, Py_ssize_t n, bint whole):
        values = np.empty(n, np.float32)
        cdef float[::1] out = values
        cdef Py_ssize_t filled = 0, n_repeats
        cdef float value = 0
        while filled < n:
            if whole:
                value = self.scan_short()
            if value < 0 if whole else not self.scan_float(&value):
                wanted = f"a whole number up to {LARGEST_SHORT}" if whole else "a finite number"
                raise self.refusal(f"{wanted} ({filled + 1} of {n})")
            n_repeats = 1
            if not self.binary:
                self.skip_blanks()
                if self.text[self.position] == b"*":
                    self.position += 1
                    n_repeats = self.count("a repeat count", 1, min(n - filled, LARGEST_SHORT))
            elif value > LARGEST_SHORT if whole else value < 0:
                value = value - (LARGEST_SHORT + 1) if whole else value + 2
                n_repeats = self.text[self.position] or 256
                if self.position == self.size or n_repeats > n - filled:
                    raise self.refusal(f"a repeat count (1 to {n - filled})")
                self.position += 1
            out[filled : filled + n_repeats] = value
            filled += n_repeats
        return values

    cdef bint scan_keyword(self, const char* keyword, int code) noexcept:
        self.skip_blanks()
        cdef const unsigned char* p = self.text + self.position
        cdef Py_ssize_t index = 0
        if p[0] == b":" and p[1] == code:
            self.position += 2
            self.binary = True
            return True
        while keyword[index]:
            if keyword[index] != (p[index] - 32 if 97 <= p[index] <= 122 else p[index]):
                return False
            index += 1
        self.position += index
        self.binary = False
        return True

    cdef int scan_vector(
        self, const char* keyword, int code, int width, bytearray rows, Py_ssize_t row
    ) except -1:
        cdef int index
        if not self.scan_keyword(keyword, code) or self.scan_short() != width:
            return False
        PyByteArray_Resize(rows, (row + 1) * width * sizeof(float))
        cdef float* out = <float*>PyByteArray_AS_STRING(rows) + row * width
        for index in range(width):
            if not self.scan_float(out + index):
                return False
        if code == VARIANCE_CODE:
            for index in range(width):
                if out[index] <= 0:
                    return False
        return True

    def plain_components(self, int size, int width):
        if width < 1:
            raise ValueError("the width must be positive")
        cdef bytearray means = bytearray(), variances = bytearray()
        cdef list numbers = [], weights = [], constants = []
        cdef int number
        cdef Py_ssize_t start, n = 0
        cdef float weight = 0, constant
        while True:
            start, constant = self.position, NAN
            number = self.scan_short() if self.scan_keyword(b"<MIXTURE>", MIXTURE_CODE) else 0
            if not (
                1 <= number <= size
                and self.scan_float(&weight)
                and weight >= 0
                and self.scan_vector(b"<MEAN>", MEAN_CODE, width, means, n)
                and self.scan_vector(b"<VARIANCE>", VARIANCE_CODE, width, variances, n)
                and (not self.scan_keyword(b"<GCONST>", GCONST_CODE) or self.scan_float(&constant))
            ):
                self.position = start
                break
            numbers.append(number)
            weights.append(weight)
            constants.append(constant)
            n += 1
        if not n:
            return None
        return (
            numbers,
            weights,
            np.ndarray((n, width), np.float32, means),
            np.ndarray((n, width), np.float32, variances),
            constants,
        )

    def number_or_nan(self):
        cdef float value
        if self.scan_float(&value):
            return value
        if self.binary:
            self.position = min(self.position + 4, self.size)
            return NAN
        self.skip_blanks()
        cdef Py_ssize_t end = self.position
        while not self.ends_number(end):
            end += 1
        if self.data[self.position : end].lower().lstrip(b"+-") not in (b"inf", b"nan"):
            raise self.refusal("a number")
        self.position = end
        return NAN


cdef inline char* put_text(char* out, const char* text) noexcept:
    memcpy(out, text, strlen(text))
    return out + strlen(text)


cdef char* put_count(char* out, Py_ssize_t value) noexcept:
    if value >= 10:
        out = put_count(out, value // 10)
    out[0] = 48 + value % 10
    return out + 1


cdef inline char* put_number(char* out, float number) except NULL:
    """As printf's " %.8e": nine digits tell any two floats apart."""
    if not isfinite(number):
        raise ValueError("a number is not finite")
    cdef double size = fabs(number)
    cdef int exponent = 0
    cdef uint64_t bits
    cdef uint32_t digits = 0
    if size:
        memcpy(&bits, &size, 8)
        # 1233 / 4096 is log10(2); the offset of 4096 keeps the shifted value positive.
        exponent = (((<int>(bits >> 52) - 1023 + 4096) * 1233) >> 12) - 1233
        exponent += size >= power_of_ten(exponent + 1)
        exponent -= size < power_of_ten(exponent)
        digits = <uint32_t>(size * power_of_ten(8 - exponent) + 0.5)
        if digits == 1000000000:
            digits, exponent = 100000000, exponent + 1
    out[0], out[1] = b" ", b"-"
    out += 1 + (signbit(number) != 0)
    out[0], out[1] = 48 + digits // 100000000, b"."
    memcpy(out + 2, DIGIT_PAIRS + 2 * (digits // 1000000 % 100), 2)
    memcpy(out + 4, DIGIT_PAIRS + 2 * (digits // 10000 % 100), 2)
    memcpy(out + 6, DIGIT_PAIRS + 2 * (digits // 100 % 100), 2)
    memcpy(out + 8, DIGIT_PAIRS + 2 * (digits % 100), 2)
    out[10], out[11] = b"e", 45 if exponent < 0 else 43
    memcpy(out + 12, DIGIT_PAIRS + 2 * abs(exponent), 2)
    return out + 14


cdef char* put_line(char* out, const float* numbers, Py_ssize_t n) except NULL:
    cdef Py_ssize_t index
    for index in range(n):
        out = put_number(out, numbers[index])
    return put_text(out, b"\n")


def spell_line(const float[::1] numbers not None):
    cdef bytearray room = bytearray(NUMBER_WIDTH * numbers.shape[0] + 1)
    cdef char* start = PyByteArray_AS_STRING(room)
    cdef char* out = put_line(start, &numbers[0] if numbers.shape[0] else NULL, numbers.shape[0])
    return PyBytes_FromStringAndSize(start, out - start)


def spell_components(
    const float[::1] weights not None,
    const float[:, ::1] means not None,
    const float[:, ::1] variances not None,
    const float[::1] constants not None,
):
    cdef Py_ssize_t row, n = means.shape[0], width = means.shape[1]
    if not (
        width
        and variances.shape[1] == width
        and weights.shape[0] == variances.shape[0] == constants.shape[0] == n
    ):
        raise ValueError("the components' arrays differ in shape")
    cdef bytearray room = bytearray(n * (2 * NUMBER_WIDTH * width + KEYWORDS_WIDTH))
    cdef char* start = PyByteArray_AS_STRING(room)
    cdef char* out = start
    for row in range(n):
        out = put_line(put_count(put_text(out, b"<MIXTURE> "), row + 1), &weights[row], 1)
        out = put_text(put_count(put_text(out, b"<MEAN> "), width), b"\n")
        out = put_line(out, &means[row, 0], width)
        out = put_text(put_count(put_text(out, b"<VARIANCE> "), width), b"\n")
        out = put_line(out, &variances[row, 0], width)
        out = put_line(put_text(out, b"<GCONST>"), &constants[row], 1)
    return PyBytes_FromStringAndSize(start, out - start)
