import lzma
from itertools import product

import numpy as np
from scipy.io import savemat
from writing_support import AWKWARD, scanned_lines

from pyhmmk.formats.feature_file import read_features


def stroke(rng, angle):
    line = np.outer(np.arange(12), [np.cos(angle), np.sin(angle)])
    return (500 + 30 * line + rng.normal(0, 3, line.shape)).astype(int)


def unipen(rng, level, samples):
    """From (label, angle, comment)."""
    text = ""
    for number, (label, angle, comment) in enumerate(samples):
        points = "".join(f"{x} {y}\n" for x, y in stroke(rng, angle))
        text += f'.SEGMENT {level} {number} ? "{label}"\n.COMMENT {comment}\n'
        text += f".PEN_DOWN\n{points}.PEN_UP\n"
    return text


def lines(path):
    return path.read_text().splitlines()


def test_the_grid_trains_every_system_and_only_what_is_missing(experiment, tmp_path, rng):
    def digits(writers):
        cases = product((1, 2), writers, range(2))
        return unipen(rng, "DIGIT", [(d, d, f"{d} {writer} {n}") for d, writer, n in cases])

    (tmp_path / "pendigits-orig.tra.xz").write_bytes(lzma.compress(digits((1, 2, 3)).encode()))
    (tmp_path / "pendigits-orig.tes").write_text(digits((1,)))
    assert experiment("pendigits", ".").results["ml-2x1", "samples"] == 4

    extras = ["--extras-at", "2x1", "--extras", "cll-thesis-F7-forward margin-cv sizes"]
    done = experiment("pendigits", ".", *extras)
    assert done.stdout.count("training ") == 3
    for system in ("cll-thesis-F7-forward", "margin-cv", "ml-equal", "margin-perclass"):
        assert done.results[f"{system}-2x1", "accuracy"] == 100
    assert 0 < done.results["margin-cv-2x1", "lambda"] < 1
    assert sum(metric.startswith("cv_accuracy@") for _, metric in done.results) == 5
    log = (done.work / "test/2x1/cll-thesis-F7-forward/log").read_text()
    assert "--criterion cll --scores forward --update thesis --F 7 " in log
    assert (done.work / "convergence.png").read_bytes().startswith(b"\x89PNG")

    done = experiment("pendigits", ".", "--split", "dev")
    held_out, training = (lines(done.work / "dev" / f"{name}.scp") for name in ("test", "train"))
    writers = {row.split("\t")[0]: row.split("\t")[2] for row in lines(done.work / "samples.tsv")}
    assert [{writers[file] for file in files} for files in (held_out, training)] == [
        {"1"},
        {"2", "3"},
    ]
    assert all("train" in file for file in held_out + training)


def test_uji_2_has_its_official_split_and_only_williams_letters(experiment, tmp_path, rng):
    text = ""
    for writer, letter in product(("trn_UJI_W01", "trn_UPV_W12", "tst_UJI_W02"), "abAf"):
        points = " ".join(map(str, stroke(rng, ord(letter)).ravel()))
        text += f"WORD {letter} {writer}-01\n  NUMSTROKES 1\n  POINTS 12 # {points}\n"
    (tmp_path / "ujipenchars2.txt").write_text(text)
    done = experiment("uji", "ujipenchars2.txt")
    assert len(lines(done.work / "official/train.scp")) == 4
    assert (done.results["ml-2x1", "samples"], done.results["ml-2x1", "errors"]) == (2, 0)


def test_uji_1_tests_every_writer_once(experiment, tmp_path, rng):
    for writer in (1, 2, 3):
        samples = [(letter, ord(letter), f"Class [{letter.upper()}]") for letter in "abA"]
        (tmp_path / f"UJIpenchars-w0{writer}").write_text(unipen(rng, "CHARACTER", samples))
    done = experiment("uji", ".")
    tested = [file for n in (1, 2, 3) for file in lines(done.work / f"fold{n}/test.scp")]
    assert len(set(tested)) == done.results["ml-2x1", "samples"] == 6


def test_williams_tests_a_fifth_of_each_letter_at_ten_frames(experiment, tmp_path, rng):
    labels = [1, 2] * 10
    samples = np.empty((1, 20), object)
    for number, label in enumerate(labels):
        samples[0, number] = rng.normal(5 * label, 1, (3, 25))
    constants = {"charlabels": labels, "key": np.array(["a", "b"], object)}
    savemat(tmp_path / "mixoutALL_shifted.mat", {"mixout": samples, "consts": constants})
    done = experiment("williams", ".")
    assert (done.results["ml-2x1", "samples"], done.results["ml-2x1", "errors"]) == (4, 0)
    first = done.work / lines(done.work / "fold1/test.scp")[0]
    assert read_features(first).frames.shape == (10, 3)


def test_the_margin_can_be_trained_without_widening(experiment, tmp_path, rng):
    for suffix in ("tra", "tes"):
        samples = [(d, d, f"{d} {writer} 0") for d, writer in product((1, 2), range(6))]
        (tmp_path / f"pendigits-orig.{suffix}").write_text(unipen(rng, "DIGIT", samples))
    folder = experiment("pendigits", ".", "--systems", "margin margin-unwidened").work / "test/2x1"
    assert lines(folder / "margin/hmmdefs") != lines(folder / "margin-unwidened/hmmdefs")


def test_the_separate_tools_read_scanned_lines(experiment, tmp_path, rng):
    scanned_lines(tmp_path / "in/train", AWKWARD, 40, rng)
    scanned_lines(tmp_path / "in/test", AWKWARD, 5, rng)
    done = experiment("handwriting", "in", grid=("--mixtures", "2"))
    assert len(done.results) == 2 and max(done.results.values()) < 5
