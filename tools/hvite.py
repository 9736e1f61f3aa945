"""HVite: recognition and forced alignment."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.decode.files import DecodingJob, NetworkSource
from pyhmmk.decode.transcription import LabelLayout
from pyhmmk.features.loader import Loader
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.beams import Pruning
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.word_graph import Weights, check_words
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.words import WordNetwork

from .cli.decoding import DECODING_OPTIONS, STATES_PER_MODEL, Decoding, adaptation, own_lattices
from .cli.label_options import label_finder
from .cli.model_options import (
    BINARY,
)
from .cli.options import Option, UsageError, count, non_negative, whole
from .cli.standard import HtkCall, start
from .cli.tool import Call, Tool
from .cli.utterances import BEAM, beams

CTM_PREDECESSORS = 4  # of a word, in the lattices that give confidences

OPTIONS = (
    Option("-a", "aligns", "align each file with the words of its labels"),
    Option("-b word", "boundary", "with -a, put this word at both ends", (str,)),
    Option(
        "-w [file]",
        "network",
        "recognise with this network, or with each file's own lattice",
        (str,),
        n_optional=1,
    ),
    Option("-m", "phones", "write the models' boundaries"),
    Option("-f", "states", "write the states' boundaries"),
    Option(
        "-n i [n]",
        "n_best",
        "keep the i best predecessors of each word, and write the n best hypotheses",
        (count, count),
        n_optional=1,
    ),
    BEAM,
    Option("-v f", "word_beam", "prune word ends with this beam", (non_negative,)),
    Option("-u n", "max_models", "keep about this many models active", (whole,)),
    Option("-k", "applies_transforms", "decode with the speakers' transforms, from -J"),
    Option("-j n", "adapting_period", "adapt to each speaker, after every n files", (count,)),
    BINARY._replace(help="save the transforms of -j in binary form"),
    *DECODING_OPTIONS,
)
REFUSED = {
    **dict.fromkeys(("-e", "-g"), "live audio"),
    "-P": "writing labels in other formats",
}


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if not given.aligns and given.network is None:
        raise UsageError("give -w to recognise, or -a to align")
    given.aligns = given.network is None  # as in HTK, -w wins
    if given.lattice_extension and not given.n_best:
        raise UsageError("lattices need -n, such as -n 4")
    decoding = Decoding(call)
    decoder = decoding.decoder(decoding.dictionary, ContextRules.from_config(decoding.config))
    network, sources = _networks(call, decoding.entries, decoding.loader, decoding.dictionary)
    adapted, learner = adaptation(call, decoder, decoding.entries, given.adapting_period or 0)
    n_predecessors, n_best = given.n_best or (CTM_PREDECESSORS if given.ctm else 1, 1)
    most_states = STATES_PER_MODEL * (given.max_models or 0)
    job = DecodingJob(
        decoder,
        decoding.loader,
        network,
        Weights(given.language_scale, given.word_penalty, given.pronunciation_scale),
        Pruning(beams(call), given.word_beam or math.inf, most_states)._asdict(),
        "states" if given.states else "phones" if given.phones or learner else "words",
        n_predecessors,
        n_best or 1,
        makes_lattices=bool(given.lattice_extension or given.ctm),
        adapted=adapted,
    )
    layout = LabelLayout(given.phones, given.states, given.letters or "")
    return decoding.run(job, sources, layout, given.aligns, learner)


def _networks(
    call: HtkCall, entries: Sequence[ScriptEntry], loader: Loader, dictionary: Dictionary
) -> tuple[WordNetwork | None, Sequence[NetworkSource]]:
    """The network of all files, or else each file's own words or lattice."""
    given = call.options
    if given.aligns:
        boundary = [given.boundary] if given.boundary else []
        check_words(boundary, dictionary)
        call.report("Label file will be used to align each file")
        finder, where = label_finder(call), call.arguments[0]
        corpus = TranscribedCorpus.of_files(entries, finder, loader, dictionary, where)
        return None, [[*boundary, *each.words, *boundary] for each in corpus.utterances]
    if given.network is not True:
        network = read_network(given.network)
        call.report(f"Read lattice with {len(network.words)} nodes / {len(network.sources)} arcs")
        return network, [None] * len(entries)
    return None, own_lattices(call, entries)


TOOL = Tool(
    "HVite",
    "dictionary hmmList testFiles...",
    "Recognise files with a network of words, or align them with their transcripts.",
    "HVite -t 250 -s 15 -w bigram.slf -H hmmdefs -S test.scp -l '*' -i rec.mlf dict hmmlist\n"
    "HVite -a -m -b SENT-END -I words.mlf -H hmmdefs -S train.scp -i aligned.mlf dict hmmlist",
    OPTIONS,
    run,
    REFUSED,
)
