"""Training on made-up handwriting, and reading, scoring and aligning it."""

import csv
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from writing_support import (
    AWKWARD,
    HEBREW,
    WORDS,
    page,
    pen_words,
    picture,
    scanned_lines,
    sentence,
    strokes_of,
)

from pyhmmk import HandwritingReader, InputError, Recogniser, train_handwriting
from pyhmmk.corpus.writing.lines import find_lines
from pyhmmk.evaluate.transcripts import Compared, TranscriptScores
from pyhmmk.hybrid.settings import SCANS
from pyhmmk.systems import stages
from pyhmmk.systems.handwriting import training
from pyhmmk.systems.handwriting.language import read_word_list

pytestmark = [
    pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning"),
    pytest.mark.usefixtures("run"),  # for its working folder
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("handwriting"), np.random.default_rng(0)
    scanned_lines(root / "lines", AWKWARD, 40, rng)
    scanned_lines(root / "new", AWKWARD, 5, rng)
    train_handwriting(root / "lines", root / "model")
    return root


def texts_in(folder):
    return [path.read_text().strip() for path in sorted(Path(folder).glob("*.gt.txt"))]


def printed_texts(output):
    return [row.split("\t")[1] for row in output.splitlines()]


def test_awkward_characters_survive_every_file(root, run):
    found = run("transcribe", root / "model", root / "new", "--boxes", "boxes.csv").out
    assert printed_texts(found) == texts_in(root / "new")
    with open("boxes.csv", encoding="utf-8-sig") as stream:
        words = [row["text"] for row in csv.DictReader(stream) if row["kind"] == "word"]
    assert words == " ".join(texts_in(root / "new")).split()


def test_a_blank_line_is_left_out_with_status_3(root, run, monkeypatch):
    every = training.handwriting_stages
    monkeypatch.setattr(training, "handwriting_stages", lambda *sizes: every(*sizes)[:1])
    shutil.copytree(root / "lines", "in")
    Image.new("L", (400, 40), 220).save("in/00.png")
    done = run("train", "in", "--task", "transcribe", "-o", "model", status=3)
    assert "it is blank" in done.err


def test_case_and_spaces_count():
    scores = TranscriptScores([Compared("", "", ["Ab", "c."], ["abc."])], as_written=True)
    assert (scores.character_error, scores.word_error) == (2 / 5, 1)


def test_the_report_shows_a_wrong_line_above_its_text(root, run):
    shutil.copytree(root / "new", "in")
    Path("in/00.gt.txt").write_text("<b> " + texts_in("in")[0])
    Path("in/01.png").write_bytes(b"\x89PNG")
    done = run("evaluate", root / "model", "in", "--report", "r.html", status=3)
    assert "01.png: not a PNG" in done.err
    n_wrong, n_all = 4 + len(texts_in("in")[1]), sum(map(len, texts_in("in")))
    assert f"character error: {n_wrong / n_all:.1%}" in done.out
    assert re.search(r"image/jpeg[^<]*<p[^>]*><del>&lt;b&gt;</del>", Path("r.html").read_text())


@pytest.mark.parametrize("unit", [1, 3])
def test_pages_come_back_with_words_in_their_places(root, run, rng, unit):
    page("in", texts := [sentence(AWKWARD, rng) for _ in range(3)], rng, unit)
    found = run("transcribe", root / "model", "in", "--xml", "out").out
    assert found.startswith("in/alto.xml#l0\t") and printed_texts(found) == 2 * texts
    alto, pcgts = (ElementTree.parse(f"out/{name}.xml") for name in ("alto", "page/lines"))
    for number, line in enumerate(alto.iterfind(".//{*}TextLine")):
        lefts, text = strokes_of(texts[number], rng)[1], texts[number]
        for word, match in zip(line.iterfind("{*}String"), re.finditer(r"\S+", text), strict=True):
            x, y, width, height = (
                int(word.get(n)) / unit for n in ("HPOS", "VPOS", "WIDTH", "HEIGHT")
            )
            assert word.get("CONTENT") == match[0] == "".join(x.get("CONTENT") for x in word)
            assert (x - 50, x + width - 50) == pytest.approx(
                [lefts[at] for at in match.span()], abs=12
            )
            assert (y - 80 * number, height) == pytest.approx((46, 25), abs=6)
    tags = [child.tag.split("}")[1] for child in pcgts.find(".//{*}TextLine")]
    assert tags == ["Coords", *["Word"] * 4, "TextEquiv", "TextStyle"]
    assert pcgts.findtext(".//{*}TextRegion/{*}TextEquiv/{*}Unicode") == "\n".join(texts)
    ids = [element.get("id") for element in pcgts.iterfind(".//*[@id]")]
    assert len(set(ids)) == len(ids)
    assert "would be lost" in run("transcribe", root / "model", "in", "--xml", "out", status=1).err
    before = Path("in/alto.xml").read_bytes()
    run("transcribe", root / "model", "in", "--xml", "in", "--overwrite", status=1)
    assert Path("in/alto.xml").read_bytes() == before


def test_a_page_in_both_formats_is_one_page_to_learn_from(rng):
    page("in", texts := ["ab 1b", "", "B."], rng)
    assert [line.text for line in find_lines(["in"], True)[0]] == list(filter(None, texts))
    Image.new("L", (500, 100)).save("in/page.png")
    Path("in/alto.xml").unlink()
    Path("in/page.png").rename("elsewhere.png")
    with pytest.raises(InputError, match=r"its image page\.png is not beside it"):
        find_lines(["in"], True)


def test_our_own_output_is_not_taken_for_the_truth(root, run, rng):
    page("in", ["ab 1b"], rng)
    Path("in/alto.xml").unlink()
    Path("in/page/lines.xml").write_text(Path("in/page/lines.xml").read_text().replace("1b", "B."))
    run("transcribe", root / "model", "in", "--xml", "in/filled")
    done = run("evaluate", root / "model", "in")
    assert "word error: 50.0%" in done.out and "passed over in/filled/lines.xml" in done.err


def test_a_wrong_transcript_gets_no_boxes(root, rng):
    picture(sentence(AWKWARD, rng, 9), rng).save("a.png")
    Path("a.txt").write_text("ab")
    assert (
        "does not fit its transcript" in HandwritingReader(root / "model").align("a.png")[0].cause
    )


@pytest.mark.parametrize("text", ["ab, a-B,b\\", "ab a-B b\\", '"ab",3\r\na-B;2\r\n\r\nb\\\t0.5'])
def test_word_lists_in_any_layout(text):
    Path("words").write_text(text)
    assert read_word_list(["words"]) == ["ab", "a-B", "b\\"]


def test_a_known_text_gets_its_characters_boxes(root, run, rng):
    Path("in").mkdir()
    picture(text := "ab Z1 B.", rng).save("in/a.PNG")
    Path("in/a.TXT").write_bytes(f"\ufeff\r\n{text}\r\n\r\n".encode())
    assert "lacks 'Z'" in run("align", "in", "--model", root / "model", "-o", "out").err
    rows = [row.split("\t") for row in Path("out/boxes.tsv").read_text().splitlines()]
    middles = [
        (row[2], (float(row[3]) + float(row[5])) / 2) for row in rows if row[1] == "character"
    ]
    true = [
        (x, left + 10) for x, left in zip(text, strokes_of(text, rng)[1], strict=False) if x != " "
    ]
    assert middles == [(x, pytest.approx(middle, abs=8)) for x, middle in true]


def test_a_word_list_and_another_language_model(root, run):
    Path("words").write_text("ab 12\na-B\n")
    picture("ab a-B ab", np.random.default_rng(1)).save("line.png")
    start = "transcribe", root / "model", "line.png"
    assert run(*start, "--dictionary", "words").out == "line.png\tab a-B ab\n"
    Path("text").write_text("ab ab\n")
    run("lm", "text", "--characters", "-o", "few.arpa")
    assert set(printed_texts(run(*start, "--lm", "few.arpa").out)[0]) == set("ab ")
    run("lm", "text", "-o", "words.arpa")
    assert "not a model of characters" in run(*start, "--lm", "words.arpa", status=1).err
    assert "to handwriting" in run(*start, "--srt", "x", status=2).err


def test_the_model_runs_in_the_separate_tools(root, run):
    model = root / "model"
    run("features", root / "new", "--like", model, "-o", "made")
    shared = "-s", 12, "-w", model / "lm.arpa", "-H", model / "hmmdefs", "-o", "ST", "-i", "out.mlf"
    for data in (root / "new/00.png", "made/features/00.htk"):
        run("HDecode", *shared, model / "dict", model / "hmmlist", data)
        assert len(Path("out.mlf").read_text().splitlines()[2:-1]) == len(texts_in(root / "new")[0])
        Path("out.mlf").unlink()
    recogniser = Recogniser.load(model)
    found = recogniser.recognise(root / "new/00.png", recogniser.compile(model / "lm.arpa"))
    assert "".join(word.output for word in found.words) == texts_in(root / "new")[0]


def test_a_script_that_runs_from_the_right(rng):
    def shown(text):
        return " ".join(x if x.isdigit() else x[::-1] for x in reversed(text.split()))

    scanned_lines("lines", HEBREW, 30, rng, shown)
    texts = scanned_lines("new", HEBREW, 4, rng, shown)
    found = train_handwriting("lines").transcribe("new")
    assert [each.text for each in found] == texts
    assert (np.diff([word.x_min for word in found[0].words]) < 0).all()


def test_pen_words_of_new_writers(root, run, rng):
    for writer in range(5):
        pen_words(f"ink/w{writer}.dat", 3 * WORDS, rng, 1 + 3 * writer, 0.1 * writer - 0.2)
    pen_words("new.dat", new := ["dac", "cad", *WORDS], rng, 40, 0.3)
    Path("words").write_text("\n".join(new))
    printed = run("train", "ink", "--task", "transcribe", "--dictionary", "words", "-o", "m").out
    assert "writer-adaptive" in printed
    found = run("transcribe", "m", "new.dat").out
    assert found.startswith("new.dat#1\t") and printed_texts(found) == new
    assert "for pen traces" in run("transcribe", "m", root / "new", status=1).err
    pen_words("wrong.dat", ["dcb"], rng)
    run("evaluate", "m", "wrong.dat", "--report", "r.html")
    assert "image/jpeg" in Path("r.html").read_text()


def test_a_net_sees_the_pixels_and_is_stored(root, torch, monkeypatch):
    small = SCANS._replace(n_layers=2, n_units=32, convolutions=((8, 2), (8, 2)))
    monkeypatch.setattr(stages, "SCANS", small._replace(batch_frames=768, n_passes=16))
    monkeypatch.setattr(training, "MOST_COPIES", 1)
    monkeypatch.setattr(training, "MOST_HELD_CHARACTERS", 0)  # or the net might not be kept
    train_handwriting(root / "lines", "net", net=True)
    reader = HandwritingReader("net")
    assert len(reader.system.scorer.net.convolutions) == 2
    assert reader.evaluate(root / "new")[0].character_error < 0.05
    assert [each.text for each in reader.align(root / "new")] == texts_in(root / "new")


@pytest.mark.parametrize("n_frames", [1, 30, 31, 2051])
def test_the_convolutions_in_numpy_equal_pytorchs(torch, rng, n_frames):
    from pyhmmk.hybrid.module import Module

    settings = SCANS._replace(n_layers=3, n_units=8, convolutions=((3, 2), (4, 1), (5, 2)))
    module, frames = Module(9, 7, settings), rng.normal(size=(n_frames, 9)).astype(np.float32)
    module(torch.randn(4, 60, 9) + 1)  # so that the batch norms have learnt something
    net = module.eval().as_net(np.zeros(9, np.float32), np.ones(9, np.float32))
    padded = np.pad(frames, ((settings.reach, settings.reach + n_frames % 2), (0, 0)), "edge")
    expected = module(torch.from_numpy(padded)[None])[0].log_softmax(1).detach().numpy()
    np.testing.assert_allclose(net.log_posteriors(frames), expected, atol=1e-4)
