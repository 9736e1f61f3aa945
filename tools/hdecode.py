"""HDecode: recognition with a large vocabulary and an n-gram."""

from __future__ import annotations

from functools import partial
from typing import Any

from pyhmmk.decode.files import DecodingJob, NetworkSource
from pyhmmk.decode.hypothesis import Hypothesis, Word
from pyhmmk.decode.transcription import LabelLayout
from pyhmmk.decode.tree import MOST_STATES
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.graph.beams import Beams
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.prefix_tree import sentence_ends
from pyhmmk.graph.transcripts import PAUSE, SILENCE
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.ngram import END, START

from .cli.decoding import DECODING_OPTIONS, STATES_PER_MODEL, Decoding, adaptation, own_lattices
from .cli.options import Option, UsageError, count, non_negative, real, whole
from .cli.standard import HtkCall, start
from .cli.tool import Call, Tool

SHORT_PAUSE, N_PREDECESSORS = "sp", 8
OPTIONS = (
    Option(
        "-w [file]",
        "network",
        "recognise with this ARPA model, or with each file's own lattice",
        (str,),
        n_optional=1,
    ),
    Option(
        "-t f [g]",
        "beams",
        "prune with the beam f, or 0 for no pruning (default: 12 times -s); g is ignored",
        (non_negative,) * 2,
        n_optional=1,
    ),
    Option(
        "-v f [g]",
        "word_beams",
        "prune word ends with the beam f; g is ignored",
        (non_negative,) * 2,
        n_optional=1,
    ),
    Option("-u n", "max_models", "keep about this many models active, or 0 for no limit", (whole,)),
    Option(
        "-a f", "acoustic_scale", "weight of the acoustic scores", (partial(real, low=1e-6),), 1.0
    ),
    Option("-n i", "n_tokens", "ignored: HTK's limit on the tokens in a state", (count,)),
    Option("-k i", "block_size", "ignored: HTK's number of frames in a block", (count,)),
    Option("-m", "applies_transforms", "decode with the speakers' transforms, from -J"),
    Option("-X ext", "label_extension", "extension of the lattices to read", (str,), "lat"),
    *(option for option in DECODING_OPTIONS if option.name != "label_extension"),
)


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if given.network is None:
        raise UsageError("give -w with an ARPA model, or alone to rescore lattices")
    decoding = Decoding(call)
    ngram, entries = None if given.network is True else read_arpa(given.network), decoding.entries
    is_named = not ngram or "STARTWORD" in call.config or "ENDWORD" in call.config
    first, last = (START, END) if is_named or not ngram else sentence_ends(ngram)
    ends = call.config.text("STARTWORD", first), call.config.text("ENDWORD", last)
    dictionary = _with_pauses(decoding.dictionary, decoding.models, ends, bool(ngram))
    rules = ContextRules.from_config(decoding.config)
    if any(name.startswith(f"{SILENCE}-") for name in decoding.models.logical):
        rules = rules._replace(allow_cross_word=True, force=True)
    decoder, factor = decoding.decoder(dictionary, rules), given.acoustic_scale
    weights = given.language_scale, given.word_penalty, given.pronunciation_scale
    job = DecodingJob(
        decoder,
        decoding.loader,
        ngram,
        Weights(*(weight / factor for weight in weights)),
        _limits(call),
        "words",
        N_PREDECESSORS,
        makes_lattices=bool(given.lattice_extension or given.ctm),
        adapted=adaptation(call, decoder, entries)[0],
        ends=ends,
    )
    sources: list[NetworkSource] = (
        [None] * len(entries) if ngram else [*own_lattices(call, entries)]
    )
    layout = LabelLayout(letters=given.letters or "")
    return decoding.run(job, sources, layout, shown=partial(_as_in_htk, factor=factor))


def _with_pauses(
    dictionary: Dictionary, models: ModelSet, ends: tuple[str, str], is_tree: bool
) -> Dictionary:
    """Each word but the sentence's ends is followed by sp or sil, unless the dictionary says so."""
    if any(said.phones[-1:] == (SHORT_PAUSE,) for entry in dictionary.values() for said in entry):
        return dictionary
    tails = [(SHORT_PAUSE,) * (SHORT_PAUSE in models.logical)]
    if SILENCE in models.logical and is_tree:
        dictionary = dictionary | {PAUSE: [Pronunciation((SILENCE,), "")]}
    elif SILENCE in models.logical:
        tails.append((SILENCE,))
    if tails == [()]:
        return dictionary
    return {
        word: entry
        if word in (*ends, PAUSE)
        else [said._replace(phones=said.phones + tail) for tail in tails for said in entry]
        for word, entry in dictionary.items()
    }


def _limits(call: HtkCall) -> dict[str, Any]:
    given, limits = call.options, dict[str, Any]()
    if given.beams:  # HTK's recipes use wide beams, and rely on its limit on tokens
        limits["beams"] = Beams(given.beams[0] / given.acoustic_scale or float("inf"))
        limits["max_active"] = 8 * MOST_STATES * bool(given.beams[0])
    if given.word_beams and given.word_beams[0]:
        limits["word_beam"] = given.word_beams[0] / given.acoustic_scale
    if given.max_models is not None:
        limits["max_active"] = STATES_PER_MODEL * given.max_models
    return limits


def _as_in_htk(hypothesis: Hypothesis, factor: float) -> Hypothesis:
    """A pause belongs to the word before it, and scores have the acoustic scale."""
    words: list[Word] = []
    for word in hypothesis.words:
        acoustic, language = factor * word.acoustic_score, factor * word.language_score
        if word.name != PAUSE:
            words.append(word._replace(acoustic_score=acoustic, language_score=language))
        elif words:
            acoustic += words[-1].acoustic_score
            words[-1] = words[-1]._replace(end=word.end, acoustic_score=acoustic)
    return hypothesis._replace(words=tuple(words), score=factor * hypothesis.score)


TOOL = Tool(
    "HDecode",
    "dictionary hmmList testFiles...",
    "Recognise files with a large vocabulary and an n-gram of any order.",
    "HDecode -s 15 -w trigram.arpa -H hmmdefs -S test.scp -l '*' -i rec.mlf dict hmmlist",
    OPTIONS,
    run,
    {"-P": "writing labels in other formats"},
)
