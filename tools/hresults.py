"""HResults: score recognised labels against reference transcriptions."""

from __future__ import annotations

import os
from collections.abc import Iterable

from pyhmmk.errors import InputError, blaming, listing, warn
from pyhmmk.evaluate.alignment import NULL_CLASS, Counts, LabelAlignment, NameNormaliser, align
from pyhmmk.evaluate.confusion import Confusions
from pyhmmk.evaluate.report import (
    WIDTH,
    WIDTH_WITH_SPEAKERS,
    HtkLayout,
    NistLayout,
    aligned_lines,
    bar,
    confusion_lines,
)
from pyhmmk.evaluate.sentences import Sentence, read_sentences
from pyhmmk.evaluate.spotting import Spotting, spotting_lines
from pyhmmk.formats.htk_text import read_lines, split_names
from pyhmmk.formats.labels import Label
from pyhmmk.formats.masks import mask_capture

from .cli.label_options import LABEL_OPTIONS, label_finder
from .cli.options import Option, UsageError, count, positive
from .cli.standard import STANDARD, HtkCall, start
from .cli.tool import Call, Tool

TRACE_ALTERNATIVES, TRACE_SPEAKERS, TRACE_OTHER_WORDS = 0o2, 0o4, 0o10

OPTIONS = (
    Option("-a word", "sentence_word", "what the report calls a sentence (default: SENT)", (str,)),
    Option("-b word", "label_word", "what the report calls a label (default: WORD)", (str,)),
    Option("-c", "ignore_case", "ignore case"),
    Option("-d n", "depth", "score the best of the first n alternatives", (count,), 1),
    Option("-e class label", "equivalences", "count a label as a class", (str, str), repeat=True),
    Option("-f", "full", "report on each file; with -w, print the ROC table"),
    Option("-g format", "test_format", "format of the results (default: as -G)", (str,)),
    Option("-h", "nist_layout", "lay the report out as NIST's scoring software does"),
    Option(
        "-k mask",
        "speaker_mask",
        "report by speaker; the % signs mark the speaker in a file's name",
        (str,),
    ),
    Option("-m n", "limit", "stop after n sentences", (count,)),
    Option("-n", "nist_costs", "align with NIST's costs"),
    Option("-p", "confusions", "print a confusion matrix"),
    Option("-s", "strip_contexts", "count a-b+c as b"),
    Option("-t", "show_alignments", "print the alignment of each wrong sentence"),
    Option("-u hours", "unit_hours", "time unit of false alarm rates", (positive,), 1.0),
    Option("-w", "spotting", "score word spotting; the label list holds the keywords"),
    Option("-z name", "null_class", "the class whose labels are ignored", (str,), NULL_CLASS),
    *LABEL_OPTIONS,
    *STANDARD,
)


def show(lines: Iterable[str]) -> None:
    print("".join(f"{line}\n" for line in lines), end="")


class Scoring:
    """One run. HTK prints its heading late, naming only the files read by then, and so do we."""

    def __init__(self, call: HtkCall) -> None:
        self.options, arguments, config, self.trace, _ = call
        options = self.options
        if len(arguments) < 2:
            raise UsageError("a label list and at least one file of results are needed")
        self.files = arguments[1:]
        self.n_files_read = 0
        self.n_sentences = 0
        self.mask = options.speaker_mask or config.text("SPEAKERMASK", None)
        if self.mask is not None and "%" not in self.mask:
            raise UsageError(f"the speaker mask {self.mask} has no % to mark the speaker's name")
        self.normaliser = NameNormaliser(
            options.equivalences,
            null_class=options.null_class,
            strip_contexts=options.strip_contexts or config.boolean("STRIPCONTEXT", False),
            ignore_case=options.ignore_case or config.boolean("IGNORECASE", False),
        )
        self.listed = [names[0] for names in map(split_names, read_lines(arguments[0])) if names]
        self.name_height = config.integer("MAXWORDLEN", 5)
        self.layout: HtkLayout | NistLayout = HtkLayout(
            options.sentence_word or config.text("PHRASELABEL", "SENT"),
            options.label_word or config.text("PHONELABEL", "WORD"),
            WIDTH_WITH_SPEAKERS if self.mask else WIDTH,
        )
        if options.nist_layout or config.boolean("NISTSCORE", False):
            self.layout = NistLayout()
        self.sentences = read_sentences(
            self.files,
            label_finder(call),
            format=options.test_format,
            limit=options.limit,
            reference_level=config.integer("REFLEVEL", 0),
            test_level=config.integer("TESTLEVEL", 0),
        )

    def _each_sentence(self) -> Iterable[Sentence]:
        for sentence in self.sentences:
            self.n_files_read = sentence.file_index + 1
            self.n_sentences += 1
            yield sentence
        if not self.n_sentences:
            raise InputError(f"{listing(self.files)}: there are no results to score")
        if self.n_sentences == self.options.limit:
            print(f"\n** HResults terminated after {self.n_sentences} files **\n")

    def _heading(self) -> Iterable[str]:
        mlfs = self.options.mlfs
        reference = mlfs[-1] if mlfs else self.options.label_folder or ""
        return self.layout.heading(reference, self.files[: self.n_files_read])

    def _best_alignment(self, sentence: Sentence) -> LabelAlignment:
        reference, *hypotheses = (
            self.normaliser(label.name for label in labels)
            for labels in (sentence.reference, *sentence.hypotheses[: self.options.depth])
        )
        with blaming(sentence.name):
            alignments = [align(reference, h, nist=self.options.nist_costs) for h in hypotheses]
        errors = [alignment.counts.errors for alignment in alignments]
        if self.trace & TRACE_ALTERNATIVES:
            print(f"{os.path.basename(sentence.name)}:" + "".join(f" {n:2}" for n in errors))
        return alignments[errors.index(min(errors))]

    def _speaker(self, mask: str, name: str) -> str | None:
        speaker = mask_capture(mask, name)
        if self.trace & TRACE_SPEAKERS:
            print(f"Finding speaker for {name} ", end=f":speaker is {speaker}\n" if speaker else "")
        return speaker

    def report_recognition(self) -> None:
        options, layout = self.options, self.layout
        total, confusions = Counts(), Confusions()
        speakers: dict[str, Counts] = {}
        empty = []
        for sentence in self._each_sentence():
            is_first = self.n_sentences == 1
            if options.full and is_first and isinstance(layout, HtkLayout):
                print(bar("Sentence Scores"))
            alignment = self._best_alignment(sentence)
            counts = alignment.counts
            total = total.plus(counts)
            if not any(sentence.hypotheses):
                empty.append(sentence.name)
            if self.mask and (speaker := self._speaker(self.mask, sentence.name)):
                speakers[speaker] = speakers.get(speaker, Counts()).plus(counts)
            if options.full:
                show([*self._heading(), *layout.file_heading()] if is_first else [])
                show(layout.file(sentence.name, counts))
            if options.show_alignments and counts.errors:
                show(aligned_lines(alignment, sentence.reference_name, sentence.name))
            if options.confusions:
                confusions.add(alignment)
        if empty:
            warn(f"empty results count as deletions (HTK leaves them out): {listing(empty)}")
        names = list(dict.fromkeys([*self.listed, *self.normaliser(self.listed)]))
        confusions.check(names)
        show([] if options.full else self._heading())
        show(layout.speakers(speakers) if self.mask else [])
        show(layout.overall(total, after_speakers=bool(self.mask)))
        if options.confusions:
            show(confusion_lines(confusions, names, layout.width, self.name_height))
        show(layout.ending())
        n_unmatched = total.n_sentences - sum(c.n_sentences for c in speakers.values())
        if self.mask and n_unmatched:
            print(f"\n** Speaker Pattern '{self.mask}' Failed {n_unmatched} Times **\n")

    def _renamed(self, labels: list[Label]) -> list[Label]:
        """Ignored labels stay, under no keyword's name, since they still take up time."""
        return [label._replace(name=self.normaliser.name(label.name) or "") for label in labels]

    def report_spotting(self) -> None:
        options = self.options
        if self.mask or options.show_alignments or options.confusions or options.depth > 1:
            warn("-d, -k, -p and -t have no meaning in word spotting")
        spotting = Spotting(self.normaliser(self.listed))
        for sentence in self._each_sentence():
            spots = self._renamed(sentence.hypotheses[0])
            spotting.add(self._renamed(sentence.reference), spots, sentence.name)
            if self.trace & TRACE_OTHER_WORDS:
                others = (spot.name for spot in spots if spot.name not in spotting.spots)
                show(f" AddSpot: non keyword {name} in test file" for name in others)
        show([*self._heading(), *spotting_lines(spotting, options.unit_hours, options.full)])


def run(raw_call: Call) -> None:
    scoring = Scoring(start(raw_call))
    if scoring.options.spotting:
        scoring.report_spotting()
    else:
        scoring.report_recognition()


TOOL = Tool(
    "HResults",
    "labelList recFiles...",
    "Score recognised labels, in label files or MLFs, against reference transcriptions.",
    "HResults -p -I test.mlf hmmlist rec.mlf",
    OPTIONS,
    run,
)
