"""`pyhmmk align` against the machine-made word times of librispeech-phones. Not in `make bench`.

    python benchmarks/alignment.py CORPUS WORK [whole|swapped|unknown|speakers|joined|chapters]...

whole      every utterance, from a flat start
swapped    with 20 transcripts swapped at random: how many are among the 25 ranked worst
unknown    with 5% of the dictionary removed
speakers   trained on one long recording for each speaker
joined     everything as one recording, with the model of `whole`, and compared with its times
chapters   each speaker's utterances joined, with 30 s of someone else first, one utterance missing
           from the text, and 40 words of other text put in; with the English model
"""

import csv
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile

from pyhmmk import align_corpus
from pyhmmk.align.records import UNREAD, UNTRANSCRIBED

Starts = dict[str, list[float]]


def word_times(audio: Path) -> list[tuple[float, str]]:
    rows = map(str.split, audio.with_suffix(".wrd").read_text().splitlines())
    return [(int(start) / 16000, word) for start, _, word in rows]


def lay_out(folder: Path, recordings: dict[str, list[Path]], texts: dict[Path, Path]) -> None:
    for name, parts in recordings.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        words = (word for part in parts for _, word in word_times(texts.get(part, part)))
        (folder / f"{name}.txt").write_text(" ".join(words))
        target = folder / (name + (".ogg" if len(parts) == 1 else ".wav"))
        if len(parts) == 1 and not target.exists():
            target.symlink_to(parts[0])
        elif not target.exists():
            with soundfile.SoundFile(target, "w", 16000, 1) as joined:
                for part in parts:
                    joined.write(soundfile.read(part)[0])


def read_starts(ctm: Path, names: Iterable[str]) -> Starts:
    starts: Starts = {}
    by_source = {name.replace("/", "-"): name for name in names}
    for name, _, start, *_ in map(str.split, ctm.read_text().splitlines()):
        starts.setdefault(by_source[name], []).append(float(start))
    return starts


def chapters(files: list[Path], work: Path) -> None:
    speakers = [list(group) for _, group in groupby(files, lambda path: path.parts[-3])]
    places = {}
    for number, parts in enumerate(speakers):
        other = np.concatenate([soundfile.read(part)[0] for part in speakers[number - 1]])
        sounds = [soundfile.read(part)[0] for part in parts]
        texts = [[word for _, word in word_times(part)] for part in parts]
        unread = [word for part in speakers[number - 2] for _, word in word_times(part)][:40]
        lost, gap = len(parts) // 3, 2 * len(parts) // 3
        edited = [*texts[:lost], *texts[lost + 1 : gap], unread, *texts[gap:]]
        for kind, lead_in, said in (("clean", 0, texts), ("faulty", 30 * 16000, edited)):
            (folder := work / kind / str(number)).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / "all.wav", np.concatenate([other[:lead_in], *sounds]), 16000)
            (folder / "all.txt").write_text(" ".join(word for text in said for word in text))
        times = 30 + np.cumsum([0, *map(len, sounds)]) / 16000
        places[f"{number}/all"] = *times[lost : lost + 2], times[gap]
    clean, faulty = (align_corpus(work / kind).alignments for kind in ("clean", "faulty"))
    shares, n_listed = [], 0
    for before, after in zip(clean, faulty, strict=True):
        lost_from, lost_to, gap_at = places[before.name]
        found = [word.interval for word in after.tiers[""]]
        true = (word.interval for word in before.tiers[""])
        near = [
            any(x.label == label and abs(x.start - 30 - start) <= 0.1 for x in found)
            for label, start, *_ in true
            if not lost_from <= 30 + start < lost_to
        ]
        shares.append(np.mean(near))
        wanted = (UNTRANSCRIBED, 5, 25), (UNTRANSCRIBED, lost_from, lost_to)
        n_listed += all(
            any(x.kind == kind and x.start < end and x.end > start for x in after.stretches)
            for kind, start, end in (*wanted, (UNREAD, gap_at - 2, gap_at + 2))
        )
    n_flagged = sum(len(x.text.split()) for each in clean for x in each.stretches)
    print(f"chapters: {np.mean(shares):.1%} of words within 100 ms, {min(shares):.1%} at worst")
    print(f"  all three faults listed in {n_listed} of {len(clean)}")
    print(f"  {n_flagged} of {sum(len(x.tiers['']) for x in clean)} clean words flagged")


def main(corpus: Path, work: Path, tests: list[str]) -> None:
    files = sorted(corpus.glob("test-clean/*/*/*.ogg"))
    names = {path: f"{path.parts[-3]}/{path.stem}" for path in files}
    for test in tests or ["whole", "swapped", "unknown", "speakers", "joined", "chapters"]:
        if test == "chapters":
            chapters(files, work)
            continue
        rng, lexicon = random.Random(0), (corpus / "lexicon.txt").read_text().splitlines()
        recordings: dict[str, list[Path]] = {}
        for path, name in names.items():
            merged = {"speakers": f"{path.parts[-3]}/all", "joined": "all"}.get(test, name)
            recordings.setdefault(merged, []).append(path)
        swapped = rng.sample(files, 20) if test == "swapped" else []
        lay_out(work / test, recordings, dict(zip(swapped, swapped[::-1], strict=True)))
        words = sorted({line.split()[0] for line in lexicon})
        removed = set(rng.sample(words, len(words) // 20) if test == "unknown" else [])
        dictionary, out = work / f"{test}.dict", work / f"{test}-out"
        dictionary.write_text("\n".join(x for x in lexicon if x.split()[0] not in removed))

        command = ["pyhmmk", "align", work / test, dictionary, "-o", out, "--ctm", out / "ctm"]
        command += ["--model", work / "whole-out"] if test == "joined" else []
        began = time.perf_counter()
        with (work / f"{test}.log").open("w") as log:
            _, ended, usage = os.wait4(subprocess.Popen(list(map(str, command)), stdout=log).pid, 0)
        if os.waitstatus_to_exitcode(ended) not in (0, 3):  # 3: some input was skipped
            sys.exit(f"{test}: pyhmmk align failed")  # an earlier run's output may still be there
        print(
            f"{test}: {(work / f'{test}.log').read_text().splitlines()[-1]} in "
            f"{time.perf_counter() - began:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} CPU s, "
            f"{usage.ru_maxrss / 1024:.0f} MB)"
        )
        if swapped:
            _, *rows = csv.reader((out / "utterances.tsv").read_text().splitlines(), delimiter="\t")
            caught = {row[0] for row in rows[:25]} & {names[path] for path in swapped}
            print(f"  {len(caught)} of the 20 are among the worst 25")
            continue
        reference = {names[path]: [start for start, _ in word_times(path)] for path in files}
        if test == "joined":
            reference = read_starts(work / "whole-out/ctm", reference)
        gaps = []
        for name, starts in read_starts(out / "ctm", recordings).items():
            if len(starts) != sum(len(reference[names[part]]) for part in recordings[name]):
                print(f"  {name} is not scored: some of its words were skipped")
                continue
            offsets = np.cumsum([0, *(soundfile.info(part).duration for part in recordings[name])])
            parts = zip(recordings[name], offsets, strict=False)
            gaps += list(
                np.array(starts) - [at + t for part, at in parts for t in reference[names[part]]]
            )
        shift = np.median(gaps)  # the corpus's times have no half-window offset
        shares = [np.mean(abs(np.array(gaps) - shift) <= limit + 1e-4) for limit in (0.02, 0.05)]
        print(f"  shift {1000 * shift:.1f} ms; within 20 ms {shares[0]:.1%}, 50 ms {shares[1]:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:])
