import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyhmmk.corpus.label_finder import LabelFinder, MissingLabelsError
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.config import Config
from pyhmmk.formats.labels import Label, write_labels
from pyhmmk.formats.masks import matches


@pytest.fixture
def finder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def finder(text, **options):
        (tmp_path / "a.mlf").write_text(f"#!MLF!#\n{text}")
        return LabelFinder(["a.mlf"], **options)

    return finder


@settings(max_examples=200)
@given(st.lists(st.text("ab/.*?", max_size=4), max_size=12), st.text("ab/", min_size=1, max_size=4))
def test_the_index_finds_the_first_match(tmp_path_factory, patterns, name):
    path = tmp_path_factory.getbasetemp() / "patterns.mlf"
    entries = (f'"{pattern}"\n{index}\n.\n' for index, pattern in enumerate([*patterns, "*"]))
    path.write_text("#!MLF!#\n" + "".join(entries))
    first = next(
        index
        for index, pattern in enumerate([*patterns, "*"])
        if matches(pattern, name) or (pattern.startswith("*/") and matches(pattern[2:], name))
    )
    assert LabelFinder([path]).load(name) == [[Label(str(first))]]


def test_folder_extension_and_no_folder(finder):
    text = '"labs/x.phn"\na\n.\n"*/x.lab"\nb\n.\n'
    assert finder(text, folder="labs", extension="phn").find("d/x.mfc") == [Label("a")]
    assert finder(text).find("x.mfc") == [Label("b")]


def test_redirections_then_files(finder):
    for path in ("flat/x.lab", "flat/d/y.lab", "tree/d/y.lab", "top/d/z.lab"):
        write_labels(path, [[Label(path)]])
    found = finder('"*" -> "flat"\n"*" => "tree"\n')
    names = [found.find(f"top/d/{stem}.wav")[0].name for stem in "xyz"]
    assert names == ["flat/x.lab", "tree/d/y.lab", "top/d/z.lab"]


def test_all_misses_are_reported_with_the_nearest_pattern(finder):
    found = finder('"*/other.lab"\na\n.\n"*/utt1.rec"\na\n.\n"*" -> "labs"\n')
    with pytest.raises(MissingLabelsError) as caught:
        found.check(["d/utt1.mfc", "d/other.mfc", "d/utt2.mfc"])
    assert caught.value.names == ["d/utt1.lab", "d/utt2.lab"]
    assert 'a.mlf, labs, d; the nearest pattern is "*/utt1.rec" (a.mlf, line 5)' in str(
        caught.value
    )


def test_filters(finder):
    text = '"*"\nz\n///\n0 1 a-b+c x-w\n1 2 -\n.\n'

    def find(**settings):
        return finder(text, config=Config().overridden(**settings)).find("x")

    assert [label.name for label in find(TRANSALT=2, STRIPTRIPHONES="T")] == ["b", "-"]
    assert find(TRANSALT=2, TRANSLEV=2) == [Label("x-w", 0, 2)]
    for name in ("TRANSALT", "TRANSLEV"):
        with pytest.raises(InputError, match=name):
            find(**{name: 3})


def finder_of(tmp_path, *entries):
    text = "".join(f'"{pattern}"\n{label}\n.\n' for pattern, label in entries)
    (tmp_path / "mlf").write_text("#!MLF!#\n" + text)
    return LabelFinder([tmp_path / "mlf"])


def test_files_of_one_name_cannot_take_each_others_labels(tmp_path):
    names = ["zero/1.mfc", "one/1.mfc"]
    twice = finder_of(tmp_path, ("*/1.lab", "ZERO"), ("*/1.lab", "ONE"))
    with pytest.raises(InputError, match=r"zero/1\.mfc and one/1\.mfc .* lines 2 and 5"):
        twice.check(names)
    with pytest.warns(InputWarning, match="lines 2 and 5"):
        twice.check(names[1:])
    with pytest.warns(InputWarning, match="share the labels"):
        finder_of(tmp_path, ("*/1.lab", "ZERO")).check(names)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("entries", "labels"),
    [
        ([("*/zero/1.lab", "ZERO"), ("*/one/1.lab", "ONE")], ["ZERO", "ONE"]),
        ([("*/1.lab", "PROMPT"), ("*/1.lab", "PROMPT")], ["PROMPT", "PROMPT"]),
        ([("*/1*.lab", "ANY")], ["ANY", "ANY"]),
    ],
)
def test_sharing_that_is_plainly_meant(tmp_path, entries, labels):
    found = finder_of(tmp_path, *entries).find_all(["zero/1.mfc", "one/1.mfc"])
    assert [first.name for first, *_ in found] == labels
