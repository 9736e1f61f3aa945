"""`pyhmmk align` against the boundaries that people placed in TIMIT. Not in `make bench`.

    python benchmarks/boundaries.py TIMIT WORK [english|telephone|corrected|FOLDER]...

TIMIT is NLTK's sample, of which the speakers of dialect regions 1 to 4 are used.

english    with no dictionary or model
telephone  the same at 8 kHz
corrected  given the true boundaries of regions 1 and 2; scored on 3 and 4, before and after
FOLDER     score another aligner's TextGrids of WORK/english, with tiers `words` and `phones`

Both ends of every word count. For phones, TIMIT's labels are first reduced to CMUdict's, and the
two strings are aligned. A boundary counts if the phones on both sides have neighbouring partners.
"""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from pyhmmk import align_corpus
from pyhmmk.formats.praat.textgrid import Span, Tier, read_textgrid, write_textgrid

RATE_HZ = 16000
IN_CMUDICT = {
    "h#": "sil", "pau": "sil", "q": "t", "hv": "hh", "ux": "uw", "ix": "ih", "ax": "ah",
    "ax-h": "ah", "axr": "er", "el": "l", "em": "m", "en": "n", "nx": "n", "eng": "ng",
}  # fmt: skip
MANNERS = {
    "silence": "sil",
    "stop": "[bdgkpt]|dx",
    "fricative": "[fsvz]|[cdhjstz]h",
    "nasal": "m|ng?",
    "glide": "[lrwy]",
}


@cache
def manner(phone: str) -> str:
    return next((name for name, phones in MANNERS.items() if re.fullmatch(phones, phone)), "vowel")


def labels(audio: Path, suffix: str) -> list[Span]:
    rows = map(str.split, audio.with_suffix(suffix).read_text().splitlines())
    return [Span(int(start) / RATE_HZ, int(end) / RATE_HZ, text) for start, end, text in rows]


def true_phones(audio: Path) -> list[Span]:
    """A closure belongs to its release, and a glottal stop or brief gap to a sonorant after it."""
    starts, is_joined = list[tuple[float, str]](), False
    spans = labels(audio, ".phn")
    for (start, _, label), (_, _, after) in pairwise([*spans, spans[-1]]):
        phone = IN_CMUDICT.get(label, label.removesuffix("cl"))
        if is_joined:
            start, _ = starts.pop()
        if label in ("q", "epi"):
            is_sonorant = manner(IN_CMUDICT.get(after, after)) in ("vowel", "glide", "nasal")
            is_joined = is_sonorant and not re.fullmatch("epi|.cl", after)
        else:
            is_joined = label.endswith("cl") and {"ch": "t", "jh": "d"}.get(after, after) == phone
        if is_joined or label != "epi":  # any other gap lengthens the phone before it
            starts.append((start, phone))
    return [Span(a, b, phone) for (a, phone), (b, _) in pairwise([*starts, (spans[-1].end, "")])]


def with_silences(phones: list[Span]) -> Iterator[Span]:
    end = 0.0
    for span in phones:
        if span.start > end + 0.001 or not end:
            yield Span(end, span.start, "sil")
        yield span._replace(text=span.text.lower().rstrip("012"))
        end = span.end
    yield Span(end, end, "sil")


def phone_errors(true: list[Span], found: list[Span]) -> Iterator[float]:
    """Phones of one manner may be partners, at a cost of 2 if they differ. One left out costs 3."""

    @cache
    def best(i: int, j: int) -> tuple[int, tuple[tuple[int, int], ...]]:
        """The cost and the pairs, for the first i true phones and the first j that were found."""
        if not (i and j):
            return 3 * (i + j), ()
        options = [(cost + 3, pairs) for cost, pairs in (best(i - 1, j), best(i, j - 1))]
        if manner(wanted := true[i - 1].text) == manner(got := found[j - 1].text):
            cost, pairs = best(i - 1, j - 1)
            options.insert(0, (cost + 2 * (wanted != got), (*pairs, (i - 1, j - 1))))
        return min(options, key=lambda option: option[0])

    for before, (i, j) in pairwise(best(len(true), len(found))[1]):
        if before == (i - 1, j - 1):
            yield found[j].start - true[i].start


def place(folder: Path, audio: Path, suffix: str) -> Path:
    return folder / audio.parent.name / f"{audio.stem}{suffix}"


def score(title: str, recordings: Iterable[Path], folder: Path) -> None:
    errors: dict[str, list[float]] = {"phones": [], "words": []}
    for audio in recordings:
        tiers, words = dict(read_textgrid(place(folder, audio, ".TextGrid"))), labels(audio, ".wrd")
        if len(words) != len(tiers["words"]):
            print(f"{audio} is not scored: its words were split otherwise")
            continue
        for true, found in zip(words, tiers["words"], strict=True):
            errors["words"] += found.start - true.start, found.end - true.end
        errors["phones"] += phone_errors(true_phones(audio), list(with_silences(tiers["phones"])))
    for name, gaps in errors.items():
        ms = 1000 * np.abs(gaps)
        share = np.mean(ms < 20 + 1e-6)
        print(f"{title}: {len(ms)} boundaries of {name}, {ms.mean():.1f} ms, {share:.1%} within 20")


def lay_out(recordings: Iterable[Path], folder: Path, rate_hz: int) -> None:
    for audio in recordings:
        (target := place(folder, audio, ".wav")).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, resample_poly(soundfile.read(audio)[0], rate_hz, RATE_HZ), rate_hz)
        target.with_suffix(".txt").write_text(" ".join(x.text for x in labels(audio, ".wrd")))


def write_truth(recordings: Iterable[Path], folder: Path) -> None:
    for audio in recordings:
        words, phones = labels(audio, ".wrd"), true_phones(audio)
        ends = accumulate((word.end for word in words), max, initial=0.0)  # words may overlap
        apart = (x._replace(start=max(x.start, at)) for x, at in zip(words, ends, strict=False))
        tiers = [
            Tier("words", [word for word in apart if word.start < word.end]),
            Tier("phones", [x._replace(text=x.text.upper()) for x in phones if x.text != "sil"]),
        ]
        (target := place(folder, audio, ".TextGrid")).parent.mkdir(parents=True, exist_ok=True)
        write_textgrid(target, tiers, phones[-1].end)


def main(timit: Path, work: Path, tests: list[str]) -> None:
    if not (recordings := sorted(timit.glob("dr[1-4]-*/*.wav"))):
        sys.exit(f"{timit} has no speakers' folders such as dr1-fvmh0")
    for test in tests or ["english", "telephone", "corrected"]:
        if test not in ("english", "telephone", "corrected"):
            score(test, recordings, Path(test))
            continue
        corpus, out = work / test, work / f"{test}-out"
        shutil.rmtree(out, ignore_errors=True)  # a failure must not leave an earlier run's TextGrid
        lay_out(recordings, corpus, 8000 if test == "telephone" else RATE_HZ)
        align_corpus(corpus, output=out)
        if test != "corrected":
            score(test, recordings, out)
            continue
        given = [audio for audio in recordings if audio.parent.name < "dr3"]
        score("before correction", rest := recordings[len(given) :], out)
        write_truth(given, work / "truth")
        shutil.rmtree(out)
        align_corpus(corpus, output=out, corrected=work / "truth")
        score("after correction", rest, out)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
