"""What HVite and HDecode share: their files, their scorers, and writing their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from pyhmmk.corpus.utterances import file_tasks
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.files import DecodingJob, NetworkSource, Result
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.transcription import FORMAT_LETTERS, LabelLayout, as_labels
from pyhmmk.errors import listing, warn
from pyhmmk.features.loader import FeatureLoader, Loader
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import CTM, FAILURES
from pyhmmk.files.writing import renamed
from pyhmmk.formats.config import Config
from pyhmmk.formats.ctm import Row
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.labels import Transcription
from pyhmmk.formats.script import ScriptEntry, parse_entry
from pyhmmk.formats.slf import write_network
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import ordered_map

from .label_options import LABEL_OPTIONS
from .loaders import speakers_by_folder
from .model_options import (
    LOADING,
    TIED_BEAM,
    load_listed_models,
    stored_system,
)
from .options import Option, UsageError, letters
from .progress import progress
from .result_options import (
    CTM_OPTION,
    RESULT_OPTIONS,
    will_write_lattices,
    will_write_results,
    write_ctm_results,
    write_results,
)
from .standard import SCHEDULER, SOURCE_FORMAT, STANDARD, THREADS, HtkCall
from .transform_options import (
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
from .utterances import FAILURE_OPTIONS, WEIGHT_OPTIONS, Tally

if TYPE_CHECKING:
    from pyhmmk.adapt.incremental import Incremental

STATES_PER_MODEL = 3

DECODING_OPTIONS = (
    Option(
        "-o NSCTWMX",
        "letters",
        "scores per frame (N), times at frame centres (C); leave out scores (S), times (T), words "
        "(W), models (M), contexts (X)",
        (letters(FORMAT_LETTERS),),
    ),
    *WEIGHT_OPTIONS,
    TIED_BEAM,
    Option("-z ext", "lattice_extension", "write a lattice for each file", (str,)),
    Option(
        "-q Atvaldmn",
        "lattice_fields",
        "which fields to write in the lattices",
        (letters("Atvaldmnr"),),
        "tvaldmn",
    ),
    Option(
        "--scorer file",
        "scorer",
        "score the states with a model from HHybrid or HLargeMargin",
        (str,),
    ),
    Option("--scores", "has_scores", "the files hold each state's log likelihoods, not features"),
    *TRANSFORM_OPTIONS,
    *RESULT_OPTIONS,
    CTM_OPTION,
    *LOADING,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
    SCHEDULER,
    *FAILURE_OPTIONS,
)


class Decoding:
    def __init__(self, call: HtkCall) -> None:
        self.call, given = call, call.options
        if len(call.arguments) < 3:
            raise UsageError("name the dictionary and the model list, then the files or -S")
        dictionary_path, list_path, *words = call.arguments
        self.entries = entries = [parse_entry(word) for word in words]
        self._tasks = file_tasks(entries)
        will_write_results(call, entries)
        will_write(given.failure_list, FAILURES)
        will_write(given.ctm, CTM)
        if given.lattice_extension:
            will_write_lattices(call, entries, given.lattice_extension)
        self.models = models = with_parent(call, load_listed_models(call, list_path))
        self.dictionary = read_dictionary(dictionary_path)
        n_physical = len(set(models.logical.values()))
        call.report(f"Read {n_physical} physical / {len(models.logical)} logical HMMs")
        self._acoustics, self.loader, self.config = _scoring(call, models, entries)

    def decoder(self, dictionary: Dictionary, rules: ContextRules) -> Decoder:
        engine = Engine(self.models, stored_constants=True)
        return Decoder(engine, dictionary, rules, self._acoustics)

    def run(
        self,
        job: DecodingJob,
        sources: Sequence[NetworkSource],
        layout: LabelLayout,
        aligns: bool = False,
        learner: Incremental | None = None,
        shown: Callable[[Hypothesis], Hypothesis] = lambda hypothesis: hypothesis,
    ) -> int:
        """Gives the exit status. `shown` edits a hypothesis before it becomes labels."""
        call, given, entries = self.call, self.call.options, self.entries
        job.check(sources)
        will_read(source for source in sources if isinstance(source, str))
        tally = Tally(call, len(entries), "were aligned" if aligns else "were recognised")
        rows: list[Row] = []
        cut_short: list[str] = []

        def transcriptions() -> Iterator[tuple[str, Transcription]]:
            work = [[(entries[number], sources[number]) for number in x] for x in self._tasks]
            if learner:  # each file waits for the one before
                work = [[pair] for task in work for pair in task]
            batches = ordered_map(job, work, 1 if learner else call.workers)
            results = progress((x for batch in batches for x in batch), len(entries), "files")
            for entry, result in zip(entries, results, strict=True):
                call.report(f"{'Aligning ' if aligns else ''}File: {entry.logical}")
                if isinstance(result, NoPathError):
                    call.report("No tokens survived to final node of network")
                    tally.fail(entry.logical, result)
                    continue
                best, period_100ns = result.hypotheses[0], result.period_100ns
                _report(call, entry, shown(best), result)
                cut_short.extend([entry.logical] * best.is_partial)
                if given.ctm and result.lattice:
                    from pyhmmk.decode.confidences import ctm_rows
                    from pyhmmk.decode.paths import Paths, Scales

                    paths = Paths(result.lattice, Scales(*job.weights[:2]))
                    rows.extend(ctm_rows(entry.logical, best, period_100ns, paths))
                if learner:
                    learner.learn(entry, self.loader.load(entry).frames, best)
                labels = [as_labels(shown(x), period_100ns, layout) for x in result.hypotheses]
                yield entry.logical, labels
            if len(tally.failures) == len(entries):
                tally.finish()  # raises, so that no empty result replaces an earlier one

        write_results(call, transcriptions())
        if given.ctm:
            write_ctm_results(given.ctm, rows)
        if learner and given.output_place:
            write_transforms(call, learner.transforms())
        if cut_short:
            warn(f"no path reached the end, so the text is partial, in {listing(cut_short)}")
        return tally.finish()


def own_lattices(call: HtkCall, entries: Sequence[ScriptEntry]) -> list[str]:
    given = call.options
    return [renamed(entry.logical, given.label_folder, given.label_extension) for entry in entries]


def adaptation(
    call: HtkCall, decoder: Decoder, entries: Sequence[ScriptEntry], period: int = 0
) -> tuple[Callable[[ScriptEntry], Acoustics] | None, Incremental | None]:
    """What scores each file, and what learns from its result."""
    given, engine = call.options, decoder.engine
    if not (given.applies_transforms or period):
        if any(extension for _, extension in given.input_places):
            warn(
                "the transforms of -J are not applied without "
                + ("-k" if hasattr(given, "adapting_period") else "-m")
            )
        return None, None
    if decoder.acoustics is not engine:
        raise UsageError("transforms adapt Gaussians, and do not go with another scorer")
    from pyhmmk.adapt.incremental import Incremental
    from pyhmmk.adapt.store import SpeakerEngines

    setting = given_transforms(call, store := transform_store(call, engine.models), entries)
    if setting.input and not period:
        return SpeakerEngines(store, setting.input, engine), None
    naming, method = output_naming(call), configured_method(call.config)
    will_write_transforms(call, map(naming.of, entries if given.output_place else ()))
    classes = configured_classes(call.config, store)
    learner = Incremental(engine, classes, method, setting, naming, period)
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


def _report(call: HtkCall, entry: ScriptEntry, best: Hypothesis, result: Result) -> None:
    given = call.options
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
