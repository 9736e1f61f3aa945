import re
from pathlib import Path

import pytest

from pyhmmk.formats.labels import Label
from pyhmmk.formats.mlf import write_mlf

SCORE = ("-I", "ref.mlf", "list", "rec.mlf")


def write(references, results, listed="a b c"):
    for path, extension, sentences in (("ref.mlf", "lab", references), ("rec.mlf", "rec", results)):
        entries = (
            f'"*/s{n % 2}_{n}.{extension}"\n' + "\n".join([*text.split(), ".\n"])
            for n, text in enumerate(sentences)
        )
        Path(path).write_text("#!MLF!#\n" + "".join(entries))
    Path("list").write_text("\n".join(listed.split()) + "\n")


def undated(text):
    return re.sub(r"\w{3} \w{3} +\d+ [\d:]{8} \d{4}", "DATE", text)


def test_report(run):
    write(["a b c", "a"], ["a c c b", "a"])
    assert undated(run("HResults", "-t", "-p", *SCORE).out).split("\n") == [
        "Aligned transcription: s0_0.lab vs s0_0.rec",
        " LAB: a b c   ",
        " REC: a c c b ",
        "====================== HTK Results Analysis =======================",
        "  Date: DATE",
        "  Ref : ref.mlf",
        "  Rec : rec.mlf",
        "------------------------ Overall Results --------------------------",
        "SENT: %Correct=50.00 [H=1, S=1, N=2]",
        "WORD: %Corr=75.00, Acc=50.00 [H=3, D=0, S=1, I=1, N=4]",
        "------------------------ Confusion Matrix -------------------------",
        "       a   b   c  Del [ %c / %e]",
        "   a   2   0   0    0",
        "   b   0   0   1    0 [ 0.0/25.0]",
        "   c   0   0   1    0",
        "Ins    0   1   0",
        "===================================================================",
        "",
    ]


def test_digits_are_labels_and_the_list_may_tie_models(run):
    write(["0", "7"], ["0", "0"])
    Path("list").write_text("0\n7 0")
    assert "\n   7   1    0 [ 0.0/50.0]\n" in run("HResults", "-p", *SCORE).out


def test_empty_results_count_as_deletions(run):
    write(["a b", "a"], ["", "a"])
    done = run("HResults", *SCORE)
    assert "[H=1, D=2, S=0, I=0, N=3]" in done.out
    assert "s0_0.rec" in done.err


def test_speakers_and_words_from_a_config(run):
    write(["a", "a b"], ["A", "a"])
    Path("config").write_text("IGNORECASE = T\nSPEAKERMASK = %%_*\nPHRASELABEL = UTT\n")
    out = run("HResults", "-C", "config", *SCORE).out
    assert "s1:  50.00( 50.00)  [H=   1, D=  1, S=  0, I=  0, N=   2]   0.00 [N=  1]" in out
    assert "UTT: %Correct=50.00" in out


def test_label_files_and_levels(run):
    Path("list").write_text("")
    Path("x.lab").write_text("a one\nb\nc two")
    Path("x.rec").write_text("one\ntwo")
    Path("config").write_text("REFLEVEL = 1")
    assert "Acc=100.00" in run("HResults", "-C", "config", "list", "x.rec").out
    assert "against itself" in run("HResults", "list", "x.lab", status=1).err


def test_results_may_be_found_through_an_mlf(run):
    write(["a", "b"], ["a", "c"])
    assert "[H=0, D=0, S=1," in run("HResults", "-I", "rec.mlf", *SCORE[:3], "s1_1.rec").out


def test_errors_name_everything_that_is_missing(run):
    write(["a"], ["a", "b", "c"])
    assert "s1_1.lab, s0_2.lab" in run("HResults", *SCORE, status=1).err
    write(["x"], ["y"])
    assert "lacks x, y" in run("HResults", "-p", *SCORE, status=1).err
    assert (
        "needs start and end times" in run("HResults", "-w", "-e", "a", "x", *SCORE, status=1).err
    )
    write(["a"], [])
    assert "no results" in run("HResults", *SCORE, status=1).err


@pytest.mark.parametrize(
    "options",
    [
        "-f -t -p",
        "-n -f -t",
        "-h -f -p -m 150",
        "-d 3 -T 2 -t",
        "-k %%_* -p",
        "-k %%_* -h",
        "-s -c -t -a S -b W",
        "-z N -e N b -e a c -e c B -t -p",
    ],
)
def test_random_sentences_score_as_in_htk(run, htk, rng, options):
    def sentence():
        return " ".join(["a", *rng.choice(["a", "b", "c", "B", "x-b+y"], rng.integers(9))])

    results = [f"{sentence()} /// {sentence()}" for _ in range(200)]
    write([sentence() for _ in results], results, "a b c B x-b+y")
    words = [*options.split(), *SCORE]
    assert undated(run("HResults", *words).out) == undated(htk("HResults", *words))


@pytest.mark.parametrize("options", ["-f", "-f -u 0.37", "-T 8 -m 5"])
def test_word_spotting_as_in_htk(run, htk, rng, options):
    def labels():
        return [
            Label(
                str(rng.choice(["a", "b", "z"])), n * 10**8 + 1, (n + 1) * 10**8, -rng.integers(40)
            )
            for n in range(20)
        ]

    for path, extension in (("ref.mlf", "lab"), ("rec.mlf", "rec")):
        write_mlf(path, ((f"*/{n}.{extension}", [labels()]) for n in range(20)))
    Path("list").write_text("a\nb\n")
    words = ["-w", *options.split(), *SCORE]
    assert undated(run("HResults", *words).out) == undated(htk("HResults", *words))


def test_references_without_a_result_are_counted_on_stderr(run):
    entries = [f'"*/{name}.lab"\nword\n.\n' for name in "abc"]
    Path("ref.mlf").write_text("#!MLF!#\n" + "".join(entries))
    Path("rec.mlf").write_text("#!MLF!#\n" + entries[1].replace(".lab", ".rec"))
    Path("words").write_text("word\n")
    result = run("HResults", "-I", "ref.mlf", "words", "rec.mlf")
    assert "2 of the 3 references have no result" in result.err
    assert "N=1]" in result.out
