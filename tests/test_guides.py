"""The guides' own commands, run on made-up data that is laid out as each page says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import writing_support

from pyhmmk_tools.dispatch import COMMANDS, load

ROOT = Path(__file__).parents[1]
PITCHES = {"sil": 0.0, "aa": 0.3, "b": 0.7, "s": 1.9, "iy": 1.2}
WORDS = {"BA": "b aa", "SEE": "s iy", "ABS": "aa b s"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(page, until=None, languages="sh|python", since=""):
    """Run its blocks in order, and return all that they print."""
    text = (ROOT / "docs" / page).read_text()
    part = text[text.index(since) : until and text.index(until)]
    blocks = re.findall(rf"(?ms)^```({languages})\n(.*?)^```", part)
    assert blocks
    printed = ""
    for language, code in blocks:
        runner = ["bash", "-e"] if language == "sh" else [sys.executable]
        done = subprocess.run([*runner, "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, code + done.stderr
        printed += done.stdout
    return printed


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def record(path, words, rng):
    phones = ["sil", *" ".join(WORDS[word] for word in words).split(), "sil"]
    tones = [0.1 * np.sin(np.arange(rng.integers(1200, 2400)) * PITCHES[p]) for p in phones]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, (clean := np.concatenate(tones)) + rng.normal(0, 0.003, len(clean)), 16000
    )


def htk_corpus(rng, n_words, mlfs):
    said = {f"take{n}": rng.choice(list(WORDS), n_words) for n in range(40)}
    for name, words in said.items():
        record(f"wav/{name}.wav", words, rng)
    write("code.scp", (f"wav/{name}.wav mfc/{name}.mfc" for name in said))
    write("train.scp", [f"mfc/{name}.mfc" for name in said][:30])
    write("test.scp", [f"mfc/{name}.mfc" for name in said][30:])
    for mlf in mlfs:
        write(
            mlf, ["#!MLF!#", *(x for n, own in said.items() for x in (f'"*/{n}.lab"', *own, "."))]
        )
    write("lexicon", (f"{word} {phones}" for word, phones in WORDS.items()))


def accuracies(printed):
    return list(map(float, re.findall(r"Acc=([\d.]+)", printed)))


def test_classify_your_data(rng):
    for name, word in (("yes", "SEE"), ("no", "BA")):
        for number in (*range(1, 11), 101, 102):
            record(f"{'test' if number > 100 else 'train'}/{name}/{number:03}.wav", [word], rng)
    assert "101.wav\tyes" in follow("your-data.md")


def test_classifiers_from_the_shell(rng):
    htk_corpus(rng, 1, ["train.mlf", "test.mlf"])
    write("code.cfg", re.findall(r"(?m)^[A-Z]+ = .*", (ROOT / "docs/classifiers.md").read_text()))
    assert accuracies(follow("classifiers.md")) == [100]


def test_align_a_corpus(rng):
    for number in range(24):
        record(f"corpus/speaker1/take{number}.wav", words := rng.choice(list(WORDS), 4), rng)
        write(f"corpus/speaker1/take{number}.txt", [" ".join(words).capitalize() + "."])
    shutil.copytree("corpus", "more-recordings")
    write("my.dict", (f"{word.lower()} {phones.upper()}" for word, phones in WORDS.items()))
    subprocess.run(["pyhmmk", "align", "corpus", "-o", "aligned"], check=True)
    for path in Path("aligned").glob("*/*.TextGrid"):
        path.write_text(path.read_text() + "\n")  # as if corrected
    assert "24 of 24 aligned" in follow("align.md", "## Reuse", since="## 4.")
    shutil.rmtree("aligned")
    subprocess.run(["pyhmmk", "align", "corpus", "my.dict", "-o", "aligned"], check=True)
    assert "24 of 24 aligned" in follow("align.md", "## 3.")
    assert "24 of 24 aligned" in follow("align.md", since="## Reuse")


def test_train_a_recogniser_in_one_command(rng):
    for name, n_takes in (("corpus", 40), ("test", 4), ("new", 1)):
        for number in range(n_takes):
            path = Path(name, f"speaker{number % 8}", f"take{number}.wav")
            record(path, words := rng.choice(list(WORDS), 4), rng)
            write(path.with_suffix(".txt"), [" ".join(words)])
    write("words.dict", (f"{word} {phones}" for word, phones in WORDS.items()))
    printed = follow("recogniser.md")
    assert f"{path}\t{' '.join(words)}\n" in printed
    assert "word error: 0.0%" in printed
    assert re.findall("[A-Z]{2,3}(?= -?[0-9])", Path("new.mlf").read_text()) == list(words)


def test_read_handwriting(rng):
    words = writing_support.WORDS
    writing_support.scanned_lines("lines", words, 20, rng)
    writing_support.scanned_lines("test", words, 2, rng)
    writing_support.page("pages", ["bad cab"], rng)
    printed = follow("handwriting.md")
    assert "pages/alto.xml#l0\tbad cab\n" in printed and "character error: 0.0%" in printed
    assert Path("filled/alto.xml").exists() and Path("boxed/boxes.tsv").exists()


def test_train_a_recogniser_and_then_a_hybrid(torch, rng):
    htk_corpus(rng, 4, ["words.mlf"])
    found = accuracies(follow("speech.md", until="## A complete recipe"))
    assert len(found) == 3 and min(found) > 90


def test_move_from_htk(rng):
    shutil.copy(ROOT / "tests/samples/typed/models.mmf", "hmmdefs")
    shutil.copy(ROOT / "tests/samples/typed/models.list", "hmmlist")
    assert "pyhmmk" in follow("htk-compatibility.md")
    assert Path("copy/hmmdefs").exists()


def test_language_models():
    for name in ("text", "held-out", "lines", "ours"):
        write(f"{name}.txt", [f"the {name} is short", "the end"])
    assert follow("language-models.md").count("perplexity") == 3


def test_tag_text(rng):
    sentence = ["Ana B-PER", "canta O", "en O", "Lugo B-LOC", ""]
    for name in ("esp.train", "esp.testa", "esp.testb"):
        write(name, sentence * 3)
    write("new.txt", ["Ana", "canta"])
    assert "F1 100.00" in follow("tagging.md", until="## Input")
    assert Path("tagged.txt").read_text() == "Ana B-PER\ncanta O\n"


def test_one_model_and_moving_from_hmmlearn():
    assert follow("hmm.md") == "2\n4 changes of state\n"
    assert Path("regimes.png").read_bytes().startswith(b"\x89PNG")


def test_the_readmes_python():
    assert float(follow("../README.md", languages="python").split()[-1]) > 0.9


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_and_has_an_example(command):
    tool = load(command)
    assert f"`{tool.name}`" in (ROOT / "docs/tools.md").read_text()
    assert tool.name in tool.help().partition("Example:")[2]


def test_links_lead_to_pages_and_their_headings():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], page
