import os

import numpy as np
import pytest

from pyhmmk.files.reading import read_input
from pyhmmk.files.writing import write_bytes
from pyhmmk.formats.arrays.kaldi import write_archive
from pyhmmk.formats.tables.writing import table_text, write_table


def test_standard_output_keeps_the_file_that_it_is_redirected_to(capfd):
    os.write(1, b"before ")
    write_bytes("/dev/stdout", b"result ")
    os.write(1, b"after")
    assert capfd.readouterr().out == "before result after"


def test_a_descriptor_is_written_where_it_stands(tmp_path):
    (tmp_path / "log").write_text("before ")
    with open(tmp_path / "log", "ab") as log:
        write_bytes(f"/dev/fd/{log.fileno()}", b"result ")
        log.write(b"after")
    assert (tmp_path / "log").read_text() == "before result after"


def test_an_archive_stays_as_it_was_if_its_script_cannot_be_written(tmp_path):
    (tmp_path / "ark").write_text("old")
    with pytest.raises(IsADirectoryError):
        write_archive(tmp_path / "ark", [("a", np.ones((1, 1), np.float32))], script=tmp_path)
    assert (tmp_path / "ark").read_text() == "old"


def test_numpy_counts_keep_all_their_digits():
    assert table_text([[np.int64(12345678), 0.12345678]]) == "12345678\t0.123457\n"


@pytest.mark.parametrize(("name", "text"), [("a.CSV.gz", b"a,b\n"), ("a.tsv.xz", b"a\tb\n")])
def test_a_compressed_table_has_the_separator_of_its_name(tmp_path, name, text):
    write_table(tmp_path / name, [["a", "b"]])
    assert read_input(tmp_path / name) == text
