"""The workbook reader, in a process that is kept for the next input, since starting one is slow."""

import atexit
import pickle
import select
import subprocess
import sys
from contextlib import suppress
from functools import cache
from unittest.mock import patch

from pyhmmk.formats.tables import workbooks
from pyhmmk.formats.tables.cells import read_rows

SERVE = """
import pickle, runpy, sys
reader = runpy.run_path(sys.argv[1])
reader["cap_memory"]()
while True:
    print(reader["answer"](pickle.load(sys.stdin.buffer)), flush=True)
"""


@cache
def _reader():
    command, pipe = [sys.executable, "-c", SERVE, workbooks.READER], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


@atexit.register
def _end_reader():
    if _reader.cache_info().currsize:
        _reader().communicate()
        _reader.cache_clear()


def _answer(data):
    reader = _reader()
    with suppress(BrokenPipeError):
        reader.stdin.write(pickle.dumps(data))
        reader.stdin.flush()
    if not select.select([reader.stdout], [], [], workbooks.MOST_SECONDS)[0]:
        reader.kill()
    if not (answer := reader.stdout.readline()):
        _end_reader()
    return answer


def use_workbook(path):
    with patch.object(workbooks, "_answer", _answer):
        read_rows(path, len)
