"""HCompV: a flat start from the data's moments, or the moments of each speaker."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.corpus.samples import load_samples
from pyhmmk.errors import warn
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.streams import stream_columns
from pyhmmk.files.guard import will_write_each
from pyhmmk.files.kinds import MOMENTS
from pyhmmk.files.writing import together
from pyhmmk.formats.models.files import load_single_model, write_variance_floors
from pyhmmk.formats.script import ScriptEntry, parse_entry
from pyhmmk.formats.speaker_moments import cluster_path, masked_name, write_cluster_moments
from pyhmmk.graph.engine import check_fit
from pyhmmk.model.selection import renamed_hmm
from pyhmmk.train.speaker_moments import estimate_cluster, group_by_mask
from pyhmmk.train.start.flat_start import flat_start, floored_variance

from .cli.data_trace import print_loading, print_moments
from .cli.label_options import LABEL_OPTIONS, label_finder
from .cli.model_options import (
    BINARY,
    MODEL_FILES,
    OUTPUT_FOLDER,
    save,
    will_save,
    will_update_models,
)
from .cli.options import Option, UsageError, letters, non_negative
from .cli.standard import SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import Call, Tool

TRACE_MOMENTS, TRACE_LOADING = 0o2, 0o14

MODEL_OPTIONS = (
    Option(
        "-f f",
        "floor_scale",
        "write vFloors, with a variance floor of f times the data's variance",
        (non_negative,),
    ),
    Option("-m", "set_means", "set the means too"),
    Option("-o name", "new_name", "give the model this name", (str,)),
    Option("-v f", "min_variance", "the variance floor (default: 0)", (non_negative,)),
    BINARY,
    MODEL_FILES,
    OUTPUT_FOLDER,
)
CLUSTER_OPTIONS = (
    Option(
        "-c folder",
        "cluster_folder",
        "write each speaker's means and variances here, instead of a model",
        (str,),
    ),
    Option(
        "-k mask",
        "mask",
        "with -c: a pattern whose % signs mark the speaker in a file's name",
        (str,),
    ),
    Option(
        "-p mask",
        "path_mask",
        "with -c: a pattern that takes a subfolder's name from the speaker's",
        (str,),
    ),
    Option(
        "-q nmv",
        "parts",
        "with -c: write the frame count (n), means (m) or variances (v) (default: m)",
        (letters("nmv"),),
    ),
)
OPTIONS = (
    *CLUSTER_OPTIONS,
    Option("-l label", "label", "use only the segments with this label", (str,)),
    *MODEL_OPTIONS,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
)

Load = Callable[[Sequence[ScriptEntry]], Corpus]


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given = call.options
    by_cluster = given.cluster_folder is not None
    if len(call.arguments) < (1 if by_cluster else 2):
        raise UsageError(f"name {'' if by_cluster else 'the model, then '}the training files or -S")
    for option in MODEL_OPTIONS if by_cluster else CLUSTER_OPTIONS:
        if getattr(given, option.name):
            warn(f"{option.flag} has no effect {'with' if by_cluster else 'without'} -c")
    loader = FeatureLoader(call.config)
    finder = None if given.label is None else label_finder(call)

    def load(entries: Sequence[ScriptEntry]) -> Corpus:
        corpus = load_samples(entries, loader, finder, given.label, given.n_threads)
        if call.trace & TRACE_LOADING:
            print_loading(corpus)
        return corpus

    (_estimate_clusters if by_cluster else _start_flat)(call, load)


def _estimate_clusters(call: HtkCall, load: Load) -> None:
    given = call.options
    if "%" not in (given.mask or ""):
        raise UsageError("-c needs -k and a mask with % signs, such as '*/%%%_*'")
    clusters = group_by_mask(map(parse_entry, call.arguments), given.mask)
    paths = {}
    for name in clusters:
        subfolder = masked_name(given.path_mask, name, "-p") if given.path_mask else ""
        paths[name] = cluster_path(given.cluster_folder, subfolder, name)
    will_write_each(paths.items(), MOMENTS)
    estimates = {
        paths[name]: estimate_cluster(load(entries), given.parts or "m")
        for name, entries in clusters.items()
    }
    with together():
        for path, estimate in estimates.items():
            write_cluster_moments(path, estimate)
    call.report(*(f"Output written to {path}" for path in estimates))


def _start_flat(call: HtkCall, load: Load) -> None:
    given, (model_path, *words) = call.options, call.arguments
    set_means = call.config.boolean("UPDATEMEANS", False) or given.set_means
    min_variance = given.min_variance
    if min_variance is None:
        min_variance = call.config.real("MINVARFLOOR", 0.0)
    models = load_single_model(given.model_files, model_path, prototype=True)
    if "MATTRANFN" not in call.config:
        models.check_plain("without MATTRANFN, HCompV")
    ((name, hmm),) = models.logical.items()
    models = renamed_hmm(models, name, given.new_name or name)
    will_save(call, models)
    floors_path = os.path.join(given.output_folder or "", "vFloors")
    will_update_models([floors_path] if given.floor_scale else [], models)

    call.report(
        "Calculating Fixed Variance",
        f"  HMM Prototype: {model_path}",
        f"  Segment Label: {given.label}",
        f"  Num Streams  : {models.n_streams}",
        f"  UpdatingMeans: {'Yes' if set_means else 'No'}",
        f"  Target Direct: {given.output_folder or 'Current'}",
    )
    corpus = load([parse_entry(word) for word in words])
    check_fit(models, corpus.kind, corpus.width, words[0])
    data = moments(corpus, full=models.has_full_covariances)
    if call.trace & TRACE_MOMENTS:
        print_moments(data, models.kind, models.stream_widths)
    with together():
        save(call, flat_start(models, hmm, data, set_means=set_means, min_variance=min_variance))
        if given.floor_scale:
            floors = given.floor_scale * floored_variance(data, min_variance)
            streams = stream_columns(models.kind, corpus.width, models.stream_widths)
            write_variance_floors(floors_path, [floors[columns] for columns in streams])
    call.report(
        f"{data.n_frames} speech frames accumulated",
        f"Updating HMM {'Means and ' if set_means else ''}Covariances",
        f"Output written to directory {given.output_folder or './'}",
    )
    if given.floor_scale:
        call.report(f"Var floor macros output to file {floors_path}")


TOOL = Tool(
    "HCompV",
    "[hmm] trainFiles...",
    "Set a model's variances, and with -m its means, to those of all the data.\n"
    "With -c, write each speaker's means and variances instead, for normalising features.",
    "HCompV -C features.cfg -m -f 0.01 -S train.scp -M hmm0 proto\n"
    "HCompV -c means -k '*/%%%_*' -q m -S train.scp",
    OPTIONS,
    run,
)
