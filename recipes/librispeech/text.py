"""USAGE: text.py nltk_data/corpora LIBRISPEECH OUT

Write the language model's text.txt and dictionary.txt of docs/corpora.md into OUT. LIBRISPEECH is
the output of `lay_out.py librispeech`. It needs `pip install pocketsphinx==5.1.1`.
"""

import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

AUTHORS = ("austen", "bryant", "burgess", "chesterton", "edgeworth", "melville", "whitman")
SOURCES = (*(f"gutenberg/{name}-*.txt" for name in AUTHORS), "inaugural/*.txt", "state_union/*.txt")


def sentences(text: str) -> Iterator[list[str]]:
    """Those of two words or more, and with no digits."""
    text = re.sub(r"\bmrs\.", "missus", re.sub(r"\bmr\.", "mister", text.lower()))
    for sentence in re.split(r"[.!?;]", text):
        words = re.findall(r"[a-z]+(?:'[a-z]+)*", sentence)
        if len(words) > 1 and not re.search(r"\d", sentence):
            yield words


def main(nltk: Path, speech: Path, out: Path) -> None:
    cmudict = Path(import_module("pocketsphinx").get_model_path(), "en-us/cmudict-en-us.dict")
    entries = re.sub(r"\(\d+\)", "", cmudict.read_text().lower()).splitlines()
    known, lines = {entry.split()[0] for entry in entries}, list[list[str]]()
    for pattern in SOURCES:
        if not (paths := sorted(nltk.glob(pattern))):
            sys.exit(f"{nltk} has no {pattern}")
        lines += (words for path in paths for words in sentences(path.read_text("latin-1")))
    lines += (path.read_text().split() for path in sorted(speech.glob("train/*/*.txt")))
    seen = {word for words in lines for word in words}
    spoken = {word for path in speech.glob("*/*/*.txt") for word in path.read_text().split()}
    lines += ([word] for word in sorted(spoken - seen))
    vocabulary = (seen | spoken) & known
    out.mkdir(parents=True, exist_ok=True)
    text = (" ".join(word if word in known else "<unk>" for word in words) for words in lines)
    (out / "text.txt").write_text("\n".join(text) + "\n")
    kept = sorted({entry for entry in entries if entry.split()[0] in vocabulary})
    (out / "dictionary.txt").write_text("\n".join(kept) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
