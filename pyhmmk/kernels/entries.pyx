"""Passes over all of a dictionary's entries, to find the few that need more work.

A plain entry holds nothing to quote, escape or interpret. formats/dictionary.py sees to the rest.
"""

from cpython.unicode cimport PyUnicode_Compare, PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef Py_UCS4 LAST_ASCII = 0x7E, LAST_UNICODE = 0x10FFFF


cdef struct Line:
    int kind
    void* data
    Py_ssize_t end
    Py_UCS4 last_plain


cdef inline Line line_of(str text, Py_UCS4 last_plain):
    return Line(PyUnicode_KIND(text), PyUnicode_DATA(text), len(text), last_plain)


cdef inline Py_UCS4 letter(Line line, Py_ssize_t at) noexcept:
    return PyUnicode_READ(line.kind, line.data, at) if at < line.end else 0


cdef inline bint is_plain(Line line, Py_ssize_t at, bint has_blanks) noexcept:
    """Whether the rest is a plain name, or several with one blank between."""
    cdef Py_UCS4 before = " ", now
    cdef bint is_odd = False
    for at in range(at, line.end):  # no branches, since names are too short to predict
        now = PyUnicode_READ(line.kind, line.data, at)
        is_odd |= (<int>now < 33 - has_blanks) | (now > line.last_plain) | (now == "\\")
        is_odd |= (before == " ") & ((now == " ") | (now == '"') | (now == "'") | (now == ";"))
        before = now
    return not is_odd and before != " "


cdef inline bint are_phones(Line line, Py_ssize_t at) noexcept:
    """Whether they are plain, and the first is no probability or output symbol."""
    return letter(line, at) not in "0123456789.+-[" and is_plain(line, at, True)


def split_entries(str text not None, str comment_marks not None):
    """The word and the packed phones of each line that is not empty.

    Lines that are not plain get placeholders, and are listed too: (row, line number, line).
    """
    cdef list words = [], phones = [], others = []
    cdef Line line = line_of(text, LAST_UNICODE), word
    cdef Py_ssize_t start = 0, number = 0, at
    while start < len(text):
        number += 1
        line.end = text.find("\n", start)
        line.end = len(text) if line.end < 0 else line.end
        word, at = line, start
        while letter(line, at) > " ":
            at += 1
        word.end = at
        while letter(line, at) in " \t":
            at += 1
        if is_plain(word, start, False) and text[start] not in comment_marks and are_phones(line, at):
            words.append(text[start : word.end])
            phones.append(text[at - 1 : line.end] if text[at - 1] == " " else " " + text[at : line.end])
        elif start < line.end:
            others.append((len(words), number, text[start : line.end]))
            words.append("")
            phones.append("")
        start = line.end + 1
    return words, phones, others


def words_to_spell(list words not None):
    """The rows of those that cannot be written as they are."""
    cdef str word
    return [
        row for row, word in enumerate(words)
        if word is not None and not is_plain(line_of(word, LAST_ASCII), 0, False)
    ]


def phones_to_spell(list phones not None):
    """The same for packed phones."""
    cdef str text
    return [
        row for row, text in enumerate(phones)
        if text and not are_phones(line_of(text, LAST_ASCII), 1)
    ]


def repeats(list words not None):
    """The rows that have the same word as the row before."""
    return [row for row in range(1, len(words)) if <str?>words[row] == <str?>words[row - 1]]


def is_sorted_ascii(list words not None):
    cdef str word, before = ""
    for word in words:
        if word is None or not PyUnicode_IS_ASCII(word) or PyUnicode_Compare(word, before) < 0:
            return False
        before = word
    return True
