"""HVite: recognition and forced alignment."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from pyhmmk.corpus.utterances import TranscribedCorpus, file_tasks
from pyhmmk.decode.confidences import ctm_rows
from pyhmmk.decode.decoder import Decoder, Pruning
from pyhmmk.decode.files import DecodingJob, NetworkSource, Result
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.decode.transcription import FORMAT_LETTERS, LabelLayout, as_labels
from pyhmmk.errors import InputError, warn
from pyhmmk.features.loader import FeatureLoader, Loader
from pyhmmk.files.guard import will_read, will_write, will_write_each
from pyhmmk.files.kinds import CTM, FAILURES, NETWORK
from pyhmmk.files.writing import renamed
from pyhmmk.formats.config import Config
from pyhmmk.formats.ctm import Row
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.labels import Transcription
from pyhmmk.formats.script import ScriptEntry, parse_entry
from pyhmmk.formats.slf import read_network, write_network
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.graph.word_graph import Weights, check_words
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.workers import ordered_map

from .cli.label_options import LABEL_OPTIONS, label_finder
from .cli.loaders import speakers_by_folder
from .cli.model_options import (
    BINARY,
    LOADING,
    load_listed_models,
    stored_system,
)
from .cli.options import Option, UsageError, count, letters, non_negative, real, whole
from .cli.progress import progress
from .cli.result_options import (
    CTM_OPTION,
    RESULT_OPTIONS,
    result_files,
    will_write_results,
    write_ctm_results,
    write_results,
)
from .cli.standard import SCHEDULER, SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import Call, Tool
from .cli.transform_options import (
    TRANSFORM_OPTIONS,
    configured_classes,
    configured_method,
    given_transforms,
    output_naming,
    transform_store,
    will_write_transforms,
    with_parent,
    write_transforms,
)
from .cli.utterances import BEAM, FAILURE_OPTIONS, Tally, beams

if TYPE_CHECKING:
    from pyhmmk.adapt.incremental import Incremental

STATES_PER_MODEL = 3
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
        "keep i words before each word, and write the n best",
        (count, count),
        n_optional=1,
    ),
    Option(
        "-o NSCTWMX",
        "letters",
        "scores per frame (N), times at frame centres (C); leave out scores (S), times (T), words "
        "(W), models (M), contexts (X)",
        (letters(FORMAT_LETTERS),),
    ),
    Option("-s f", "language_scale", "factor on the network's log probabilities", (real,), 1.0),
    Option("-p f", "word_penalty", "log probability added for each word", (real,), 0.0),
    Option("-r f", "pronunciation_scale", "factor on those of pronunciations", (real,), 1.0),
    BEAM,
    Option("-v f", "word_beam", "prune word ends with this beam", (non_negative,)),
    Option("-u n", "max_models", "keep about this many models active", (whole,)),
    Option("-c f", "tied_beam", "HTK's pruning of tied mixtures; all are scored here", (real,)),
    Option("-z ext", "lattice_extension", "with -n, write a lattice for each file", (str,)),
    Option(
        "-q Atvaldmn", "lattice_fields", "the lattices' fields", (letters("Atvaldmnr"),), "tvaldmn"
    ),
    Option(
        "--scorer file",
        "scorer",
        "score the states with HHybrid's or HLargeMargin's output",
        (str,),
    ),
    Option("--scores", "has_scores", "the files hold each state's log likelihoods, not features"),
    Option("-k", "applies_transforms", "decode with the speakers' transforms, from -J"),
    Option("-j n", "adapting_period", "adapt to each speaker, after every n files", (count,)),
    *TRANSFORM_OPTIONS,
    *RESULT_OPTIONS,
    CTM_OPTION,
    *LOADING,
    BINARY._replace(help="save the transforms of -j in binary form"),
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
    SCHEDULER,
    *FAILURE_OPTIONS,
)
REFUSED = {
    **dict.fromkeys(("-e", "-g"), "live audio"),
    "-P": "writing labels in other formats",
}


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 3:
        raise UsageError("name the dictionary and the model list, then the files or -S")
    if not given.aligns and given.network is None:
        raise UsageError("give -w to recognise, or -a to align")
    given.aligns = given.network is None  # as in HTK, -w wins
    if given.lattice_extension and not given.n_best:
        raise UsageError("lattices need -n, such as -n 4")
    dictionary_path, list_path, *words = call.arguments
    entries = [parse_entry(word) for word in words]
    tasks = file_tasks(entries)
    will_write_results(call, entries)
    will_write(given.failure_list, FAILURES)
    will_write(given.ctm, CTM)
    if given.lattice_extension:
        if given.result_folder == "*":
            raise InputError("lattices are files, so -l must name a real folder")
        lattices = result_files(entries, given.result_folder, given.lattice_extension)
        will_write_each(lattices, NETWORK)
    models = with_parent(call, load_listed_models(call, list_path))
    dictionary = read_dictionary(dictionary_path)
    call.report(
        f"Read {len(set(models.logical.values()))} physical / {len(models.logical)} logical HMMs"
    )
    acoustics, loader, config = _scoring(call, models, entries)
    decoder = Decoder(
        Engine(models, stored_constants=True),
        dictionary,
        ContextRules.from_config(config),
        acoustics,
    )
    network, sources = _networks(call, entries, loader, dictionary)
    adapted, learner = _adaptation(call, decoder, entries)
    n_predecessors, n_best = given.n_best or (CTM_PREDECESSORS if given.ctm else 1, 1)
    job = DecodingJob(
        decoder,
        loader,
        network,
        Weights(given.language_scale, given.word_penalty, given.pronunciation_scale),
        Pruning(
            beams(call), given.word_beam or math.inf, STATES_PER_MODEL * (given.max_models or 0)
        )._asdict(),
        "states" if given.states else "phones" if given.phones or learner else "words",
        n_predecessors,
        n_best or 1,
        makes_lattices=bool(given.lattice_extension or given.ctm),
        adapted=adapted,
    )
    job.check(sources)
    will_read(source for source in sources if isinstance(source, str))
    tally = Tally(call, len(entries), "were aligned" if given.aligns else "were recognised")
    layout = LabelLayout(given.phones, given.states, given.letters or "")
    rows: list[Row] = []

    def transcriptions() -> Iterator[tuple[str, Transcription]]:
        work = [[(entries[number], sources[number]) for number in task] for task in tasks]
        if learner:  # each file waits for the one before
            work = [[pair] for task in work for pair in task]
        batches = ordered_map(job, work, 1 if learner else call.workers)
        results = (result for batch in batches for result in batch)
        for entry, result in zip(entries, progress(results, len(entries), "files"), strict=True):
            call.report(f"{'Aligning ' if given.aligns else ''}File: {entry.logical}")
            if isinstance(result, NoPathError):
                call.report("No tokens survived to final node of network")
                tally.fail(entry.logical, result)
                continue
            _report(call, entry, result)
            if given.ctm and result.lattice:
                paths = Paths(result.lattice, Scales(given.language_scale, given.word_penalty))
                best, period_100ns = result.hypotheses[0], result.period_100ns
                rows.extend(ctm_rows(entry.logical, best, period_100ns, paths))
            if learner:
                learner.learn(entry, loader.load(entry).frames, result.hypotheses[0])
            yield (
                entry.logical,
                [as_labels(h, result.period_100ns, layout) for h in result.hypotheses],
            )
        if len(tally.failures) == len(entries):
            tally.finish()  # raises, so that no empty result replaces an earlier one

    write_results(call, transcriptions())
    if given.ctm:
        write_ctm_results(given.ctm, rows)
    if learner and given.output_place:
        write_transforms(call, learner.transforms())
    return tally.finish()


def _adaptation(
    call: HtkCall, decoder: Decoder, entries: Sequence[ScriptEntry]
) -> tuple[Callable[[ScriptEntry], Acoustics] | None, Incremental | None]:
    """What scores each file, and what learns from its result."""
    given, engine = call.options, decoder.engine
    if not (given.applies_transforms or given.adapting_period):
        if any(extension for _, extension in given.input_places):
            warn("the transforms of -J are not applied without -k")
        return None, None
    if decoder.acoustics is not engine:
        raise UsageError("transforms adapt Gaussians, and do not go with another scorer")
    from pyhmmk.adapt.incremental import Incremental
    from pyhmmk.adapt.store import SpeakerEngines

    setting = given_transforms(call, store := transform_store(call, engine.models), entries)
    if setting.input and not given.adapting_period:
        return SpeakerEngines(store, setting.input, engine), None
    naming, method = (
        output_naming(call),
        configured_method(call.config, "MLLRMEAN", "CMLLR", "MLLRCOV"),
    )
    will_write_transforms(call, map(naming.of, entries if given.output_place else ()))
    classes = configured_classes(call.config, store)
    learner = Incremental(engine, classes, method, setting, naming, given.adapting_period)
    return learner, learner


def _scoring(
    call: HtkCall, models: ModelSet, entries: Sequence[ScriptEntry]
) -> tuple[Acoustics | None, Loader, Config]:
    """What replaces the Gaussians, the loader of its data, and the config with its rules."""
    given, system = call.options, stored_system(call, models)
    if not (system or given.scorer or given.has_scores):
        return None, FeatureLoader(call.config, models.input_transform), call.config
    if given.scorer and given.has_scores:
        raise UsageError("give --scorer or --scores, not both")
    from pyhmmk.graph.acoustics import StoredScores, acoustics_of
    from pyhmmk.systems.folder import System

    system = (system or System(models, None, call.config)).with_scorer(given.scorer)
    if given.has_scores:
        return StoredScores(models.n_states), FeatureLoader(Config()), system.config
    acoustics = system.scorer and acoustics_of(system.scorer, models)
    return acoustics, system.loader(speakers_by_folder(entries)), system.config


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
    return None, [
        renamed(entry.logical, given.label_folder, given.label_extension) for entry in entries
    ]


def _report(call: HtkCall, entry: ScriptEntry, result: Result) -> None:
    given, best = call.options, result.hypotheses[0]
    call.report(
        "".join(f"{word.name} " for word in best.words)
        + f" ==  [{result.n_frames} frames] {best.score / result.n_frames:.4f} "
        f"[Ac={best.acoustic_score:.1f} LM={round(best.score - best.acoustic_score, 1) + 0.0:.1f}] "
        f"(Act={result.mean_active / STATES_PER_MODEL:.1f})"
    )
    if result.lattice and given.lattice_extension:
        header = {
            "UTTERANCE": entry.logical,
            "lmname": "" if given.network in (None, True) else given.network,
            "lmscale": f"{given.language_scale:.2f}",
            "wdpenalty": f"{given.word_penalty:.2f}",
            "acscale": "1.00",
            "vocab": call.arguments[0],
        }
        path = renamed(entry.logical, given.result_folder, given.lattice_extension)
        write_network(path, result.lattice, header, given.lattice_fields)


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
