import pytest
from openpyxl import Workbook, load_workbook

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.tables.manifests import read_manifest

ROWS = [[], [None, "File", "Label", "Speaker"], [None, "a, b.wav", 7, "007"]]


def saved(folder, **sheets):
    book = Workbook()  # its own first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / "list.xlsx")
    return str(folder / "list.xlsx")


@pytest.mark.filterwarnings("error")
def test_cells_are_read_as_shown_from_the_sheet_that_lists_files(tmp_path):
    rows = [*ROWS, [None, "c.wav", True, 1.5], [None, "d.wav", "да", None]]
    path = saved(tmp_path, notes=[["Recorded in May"]], hidden=ROWS, takes=rows)
    assert [entry[:4] for entry in read_manifest(path)] == [
        (str(tmp_path / "a, b.wav"), "7", "007", 3),
        (str(tmp_path / "c.wav"), "TRUE", "1.5", 4),
        (str(tmp_path / "d.wav"), "да", "", 5),
    ]


def test_a_merged_label_holds_for_each_of_its_rows(tmp_path):
    book = load_workbook(path := saved(tmp_path, takes=[*ROWS, [None, "c.wav", None, "s"]]))
    book["takes"].merge_cells("C3:C4")
    book.save(path)
    assert [entry.label for entry in read_manifest(path)] == ["7", "7"]


def test_other_lists_are_named(tmp_path):
    with pytest.warns(InputWarning, match="the sheet train, and not test"):
        (entry,) = read_manifest(saved(tmp_path, train=ROWS, test=[["e.wav", "x"]]))
    assert entry.label == "7"


def test_empty_and_damaged_workbooks(tmp_path):
    with pytest.raises(InputError, match="no column holds file names"):
        read_manifest(path := saved(tmp_path))
    (tmp_path / "list.xlsx").write_bytes((tmp_path / "list.xlsx").read_bytes()[:500])
    with pytest.raises(InputError, match="not an Excel workbook that can be read"):
        read_manifest(path)
