import gzip
import lzma
import os
import threading

import pytest
from guard_support import recording_inputs

from pyhmmk.errors import InputError
from pyhmmk.files import reading as inputs
from pyhmmk.files.reading import open_input, read_input


def feed(fifo, data):
    threading.Thread(target=fifo.write_bytes, args=[data], daemon=True).start()


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_contents_are_unpacked_and_seekable_whatever_the_name(tmp_path, fifo, pack):
    (file := tmp_path / "a.gz").write_bytes(pack(b"one two"))
    feed(fifo, pack(b"one two"))
    for path in (file, fifo):
        with open_input(path) as stream:
            assert (stream.read(), stream.seek(4), stream.read()) == (b"one two", 4, b"two")


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_damage_and_bombs_are_refused(tmp_path, monkeypatch, pack):
    (path := tmp_path / "a").write_bytes(pack(bytes(99))[:-9])
    with pytest.raises(InputError, match="a: cannot be unpacked"):
        read_input(path)
    path.write_bytes(pack(bytes(99)))
    monkeypatch.setattr(inputs, "LARGEST_HELD_BYTES", 98)
    for endless in (path, "/dev/zero"):
        with pytest.raises(InputError, match="over 98 bytes"):
            read_input(endless)


def test_a_pipe_is_kept_for_one_command_and_no_longer(fifo):
    with recording_inputs() as record:
        feed(fifo, b"first")
        with recording_inputs():
            assert read_input(fifo) == b"first"
        assert read_input(fifo) == b"first"
    assert record == {str(fifo)}
    for data in (b"second", b"third"):
        feed(fifo, data)
        assert read_input(fifo) == data
