from pathlib import Path

import pytest

from pyhmmk.formats.dictionary import write_dictionary
from pyhmmk.model.dictionary import Pronunciation


def write(name, text):
    Path(name).write_bytes(text.replace("|", "\n").encode())


def read(name):
    lines = Path(name).read_text(encoding="utf-8").splitlines()
    return "|".join(" ".join(line.split()) for line in lines)


@pytest.mark.parametrize(
    ("script", "source", "expected"),
    [
        ("AS x y", "A a|A b", "A a x|A b x|A b y|A a y"),
        ("DC V a #|CR X V a *", "A a a b a a", "A X a b a X"),
        ("DD A a|DW B", "A a b|A b|B b", "A b"),
        ("DS in", "A a|A b|B b", "A b|B b"),
        ("DP b|SP a p q|RP r q c", "A a b c", "A p r r"),
        ("FW A", "A a|B b", "A A.a|B b"),
        ("RS cmu|LP", "A AH0|A AH1", "A ah"),
        ("UW|UP", "b b|B c|a a", "A A|B C|B B"),
        ("RW Z A", "A a|B b", "B b|Z a"),
        ("AS sp|MP sil sil sp", "S sil", "S sil"),
        ("TC", "A a b c # d|E", "A a+b a-b+c b-c # d|E"),
        ("TC X Y", "A a", "A X-a+Y"),
        ("LC X", "A a b", "A X-a a-b"),
        ("RC", "A a b", "A a+b b"),
        ("IR", '"A" a\\b', '\\"A" a\\\\b'),
    ],
)
def test_commands(run, script, source, expected):
    write("global.ded", script)
    write("in", source)
    run("HDMan", "out", "in")
    assert read("out") == expected


def test_unsorted_sources_with_comments_come_out_in_byte_order(run):
    write("main", "\ufeff;;; main\r\n# too\r\né e\r\nb [] 0.5 b\r\n'EM m")
    write("extra", "Extra words|b x|\\303\\251 f|B b")
    write("extra.ded", "UP")
    run("HDMan", "-h", 1, 2, "-n", "phones", "new/first", "main", "extra")
    assert read("new/first") == "\\'EM m|B B|b b|\\303\\251 e"
    assert read("phones") == "m|B|b|e"
    write("words", "é|b")
    write("config", "NONUMESCAPES = T")
    run(
        "HDMan",
        "-C",
        "config",
        "-h",
        1,
        2,
        "-m",
        "-i",
        "-j",
        "-t",
        "-w",
        "words",
        "all",
        "main",
        "extra",
    )
    assert read("all") == (
        "b [] 0.500000 b [main]|b [] 1.000000 X [extra]|"
        "é [é] 1.000000 e [main]|é [é] 1.000000 F [extra]"
    )


def test_missing_words_are_named_and_logged(run):
    write("in", "'EM m|A a")
    write("words", "Z|EM|A")
    done = run("HDMan", "-w", "words", "-l", "log", "out", "in")
    assert "EM (words, line 2); did you mean 'EM?" in done.err
    assert "Missing Words|-------------|EM|Z|" in read("log")
    assert read("out") == "A a"


def test_monophones_that_the_list_lacks_are_named(run):
    write("in", "A a+b a-b|B b")
    assert "phones lacks b," in run("HDMan", "-n", "phones", "out", "in").err
    assert read("phones") == "a+b|a-b"


def test_refusals(run):
    write("in", "A a")
    assert "one of the inputs" in run("HDMan", "in", "in", status=1).err
    assert "lost.ded" in run("HDMan", "-g", "lost.ded", "out", "in", status=1).err
    assert "source 2" in run("HDMan", "-h", 1, 2, "out", "in", status=2).err
    assert read("in") == "A a"


def test_htk_merges_what_we_write(run, htk):
    write("in", "é e|b 1.0 9|'EM m|B b|A_ a|AB a")
    run("HDMan", "ours", "in")
    htk("HDMan", "theirs", "ours")
    assert read("theirs") == read("ours").replace("1.000000 ", "")


@pytest.mark.parametrize("phone", ["a-b+c", "9", "-1", "[x]", "'a", "é", "a b", "a\\b"])
def test_lines_are_spelled_as_the_format_asks(run, phone):
    spellings = {"A": (phone, "a"), "B2": ("a", phone), "C's": ("a",), "D": (), "É": ("a",)}
    write_dictionary("in", {word: [Pronunciation(own)] for word, own in spellings.items()})
    run("HDMan", "out", "in")
    assert Path("out").read_bytes() == Path("in").read_bytes()


def test_a_comment_after_the_phones_is_pointed_out(run):
    write("in", "aalborg AO1 L # place, danish")
    assert "'# place, danish' counts as phones" in run("HDMan", "out", "in").err
    write("in", "two_words a # b")
    assert not run("HDMan", "out", "in").err


def test_phone_edits_match_whole_names_in_every_block_of_a_long_dictionary(run):
    write("global.ded", "RS cmu|DP b|MP x a a|RP y 'p q'")
    write("in", "|".join(f"W{n:04} a a1 ab b 'p q' p a" for n in range(2500)))
    run("HDMan", "out", "in")
    assert read("out") == "|".join(f"W{n:04} x ab y p a" for n in range(2500))
