"""USAGE: subset.py LibriSpeech/test-clean OUT

Make the corpus librispeech-phones of docs/corpora.md: the utterances in utterances.txt as Ogg
Vorbis, with word and phone times from PocketSphinx. It needs `pip install pocketsphinx==5.1.1`.
"""

import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import soundfile

RATE_HZ, FRAME_SAMPLES = 16000, 160
Segment = tuple[int, int, str]  # its first sample, the one after its last, and its label


def aligned(decoder: Any, samples: bytes, text: str) -> list[tuple[str, list[Segment]]]:
    """Each word with its phones. A pause has the word ""."""

    def decode() -> None:
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    decoder.set_align_text(text)
    decode()
    decoder.set_alignment()  # a second pass finds the phones
    decode()
    words = []
    for word in decoder.get_alignment():
        name = "" if word.name[0] in "<[" else re.sub(r"\(\d+\)", "", word.name)
        frames = ((x.start, x.start + x.duration, x.name.lower() if name else "sil") for x in word)
        words.append((name, [(FRAME_SAMPLES * a, FRAME_SAMPLES * b, x) for a, b, x in frames]))
    return words


def write_labels(audio: Path, words: list[tuple[str, list[Segment]]], n_samples: int) -> None:
    """In TIMIT's form. The phones cover the whole recording."""
    starts: list[tuple[int, str]] = []
    for start, _, phone in (segment for _, own in words for segment in own):
        if not (starts and phone == starts[-1][1] == "sil"):
            starts.append((start, phone))
    ends = [*(start for start, _ in starts[1:]), n_samples]
    tiers = {
        ".phn": [(start, end, phone) for (start, phone), end in zip(starts, ends, strict=True)],
        ".wrd": [(own[0][0], own[-1][1], word) for word, own in words if word],
    }
    for suffix, segments in tiers.items():
        audio.with_suffix(suffix).write_text("".join(f"{a} {b} {x}\n" for a, b, x in segments))


def main(source: Path, out: Path) -> None:
    decoder = import_module("pocketsphinx").Decoder(lm=None, bestpath=False, loglevel="ERROR")
    _, *rows = map(str.split, Path(__file__).with_name("utterances.txt").read_text().splitlines())
    sets, lexicon = {"speaker": "split"}, set[str]()
    for part, speaker, chapter, *numbers in rows:
        transcripts = Path(speaker, chapter, f"{speaker}-{chapter}.trans.txt")
        texts = dict(line.split(" ", 1) for line in (source / transcripts).read_text().splitlines())
        names = [f"{speaker}-{chapter}-{int(number):04}" for number in numbers]
        (target := out / "test-clean" / transcripts).parent.mkdir(parents=True, exist_ok=True)
        target.write_text("".join(f"{name} {texts[name]}\n" for name in names))
        for name in names:
            samples, _ = soundfile.read(source / speaker / chapter / f"{name}.flac", dtype="int16")
            soundfile.write(audio := target.with_name(f"{name}.ogg"), samples, RATE_HZ)
            words = aligned(decoder, samples.tobytes(), texts[name].lower())
            write_labels(audio, words, len(samples))
            lexicon |= {" ".join([word, *(x for *_, x in own)]) for word, own in words if word}
        sets[speaker] = part
    (out / "speakers.tsv").write_text("".join(f"{name}\t{part}\n" for name, part in sets.items()))
    (out / "lexicon.txt").write_text("".join(f"{entry}\n" for entry in sorted(lexicon)))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
