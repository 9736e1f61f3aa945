"""HHybrid: neural nets that stand in for a model set's Gaussians."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import measured
from pyhmmk.corpus.utterances import file_tasks
from pyhmmk.errors import InputError, require_extra, suggestion
from pyhmmk.features.configured import ConfigInput
from pyhmmk.features.loader import FeatureLoader, Loader
from pyhmmk.files.guard import will_write, will_write_each
from pyhmmk.files.kinds import FEATURES, NPY, Kind, table, tensors
from pyhmmk.formats.arrays.numpy_files import write_npy
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.native.scorer_files import HYBRID, RBM_STACK, read_scorer
from pyhmmk.formats.script import ScriptEntry, parse_entry
from pyhmmk.formats.tables.writing import write_table
from pyhmmk.hybrid.settings import PRESETS
from pyhmmk.hybrid.targets import state_names
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.parallel.workers import ordered_map

from .cli.label_options import LABEL_OPTIONS
from .cli.loaders import speakers_by_folder
from .cli.model_options import BINARY, LOADING, OUTPUT_FOLDER, load_listed_models
from .cli.options import Option, UsageError, at_most, one_of, positive, real, refuse_given, whole
from .cli.progress import progress
from .cli.result_options import result_files
from .cli.sample_options import HELD_OUT
from .cli.standard import SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import INCOMPLETE, Call, Tool
from .cli.transcribed import load_transcribed

SHAPE = (
    Option("--units n", "n_units", "units in each hidden layer", (at_most(16384),)),
    Option(
        "--context n", "context", "frames on each side that the first layer sees", (at_most(50, 0),)
    ),
    Option(
        "--input fbank|same",
        "input",
        "for recordings: 40 filterbank channels, or the features of -C",
        (one_of("fbank", "same"),),
    ),
)
DEVICE = Option("--device name", "device", "the PyTorch device, such as cuda", (str,), "cpu")
DESCENT = (
    Option("-o file", "output", "the net or stack to write", (str,)),
    Option("--layers n", "n_layers", "hidden layers", (at_most(50),)),
    Option("-i n", "n_passes", "passes over the data (pretrain: for each layer)", (at_most(9999),)),
    Option("--rate x", "rate", "the largest learning rate", (positive,)),
    Option(
        "--seed n",
        "seed",
        "seed for the initial weights and the order of the data (default: 0)",
        (whole,),
    ),
    DEVICE,
)
PRESET = Option(
    "--preset default|dahl",
    "preset",
    "a time-delay ReLU net, or Dahl et al.'s sigmoid one; each has its own sizes and rates",
    (one_of(*PRESETS),),
)
TRAINING = (
    PRESET,
    Option("--from stack", "stack", "start the dahl preset from pretrain's output", (str,)),
    Option(
        "--targets senones|monophones",
        "targets",
        "predict the tied states (the default), or their phones' states",
        (one_of("senones", "monophones"),),
    ),
    Option(
        "--dropout x",
        "dropout",
        "the fraction of units to drop",
        (lambda text: real(text, 0, 0.9),),
    ),
    Option(
        "--realignments n", "realignments", "how many times the net realigns the data", (whole,)
    ),
    HELD_OUT,
    OUTPUT_FOLDER._replace(help="also save the models there, with re-estimated transitions"),
    BINARY,
)
RESULTS = Option("-l folder", "result_folder", "folder for the results", (str,))
MODELS = (*LOADING, *LABEL_OPTIONS)
# What each action takes beside the standard options, and the argument before its files.
ACTIONS: dict[str, tuple[Sequence[Option], str]] = {
    "pretrain": ((*DESCENT, *SHAPE), ""),
    "train": ((*DESCENT, *SHAPE, *TRAINING, *MODELS), "the model list"),
    "forward": ((RESULTS,), "the net"),
    "check": ((DEVICE,), ""),
    "targets": ((RESULTS, *MODELS), "the model list"),
}
OPTIONS = (*DESCENT, *SHAPE, *TRAINING, RESULTS, *MODELS)


def with_actions(option: Option) -> Option:
    takers = ", ".join(action for action, (taken, _) in ACTIONS.items() if option in taken)
    return option._replace(help=f"{takers}: {option.help}")


def _result_paths(
    call: HtkCall, entries: Sequence[ScriptEntry], extension: str, kind: Kind
) -> list[str]:
    results = result_files(entries, call.options.result_folder, extension)
    will_write_each(results, kind)
    return [path for _, path in results]


def forward(call: HtkCall) -> int:
    path, *words = call.arguments
    entries = [parse_entry(word) for word in words]
    tasks, targets = file_tasks(entries), _result_paths(call, entries, "llk", FEATURES)
    hybrid = read_scorer(path)
    if not isinstance(hybrid, Hybrid):
        raise InputError(f"{path} is a scorer from HLargeMargin, not a net from HHybrid train")
    loader: Loader = FeatureLoader(ConfigInput(hybrid.input.variables).over(call.config))
    if hybrid.input.preparation:
        loader = measured(
            Preparation.from_dict(hybrid.input.preparation),
            call.config,
            speakers_by_folder(entries),
        )

    def write(task: range) -> None:
        for number in task:
            frames, period_100ns, kind = loader.load(entries[number])
            hybrid.input.check(kind, frames.shape[1], entries[number].path)
            scores = Features(hybrid.scores(frames), period_100ns, ParameterKind("USER"))
            write_features(targets[number], scores)

    list(progress(ordered_map(write, tasks, call.options.n_threads), len(tasks), "batches"))
    return 0


def targets(call: HtkCall) -> int:
    paths = _result_paths(call, list(map(parse_entry, call.arguments[1:])), "npy", NPY)
    names_path = os.path.join(call.options.result_folder, "states.tsv")
    will_write(names_path, table("column", "state"))
    models = load_listed_models(call, call.arguments[0])
    data, _ = load_transcribed(call, models)
    for origin, reference in zip(data.corpus.origins, data.references, strict=True):
        write_npy(paths[origin.number], reference.states.astype("int32"))
    names = enumerate(state_names(models))
    write_table(names_path, [("column", "state"), *names])
    return INCOMPLETE if data.corpus.n_skipped else 0


def run(raw_call: Call) -> int:
    call = start(raw_call)
    action, *arguments = call.arguments or [""]
    if action not in ACTIONS:
        raise UsageError(f"start with one of {', '.join(ACTIONS)}{suggestion(action, ACTIONS)}")
    call, given, (taken, first) = call._replace(arguments=arguments), call.options, ACTIONS[action]
    refuse_given(given, [option for option in OPTIONS if option not in taken], f"to {action}")
    if action == "check":
        return _with_torch().check(call)
    if len(arguments) <= bool(first):
        raise UsageError(f"{action} needs {first}{' and then ' * bool(first)}the data files or -S")
    if RESULTS in taken:
        if not given.result_folder:
            raise UsageError(f"{action} needs -l FOLDER")
        return (forward if action == "forward" else targets)(call)
    if not given.output:
        raise UsageError(f"{action} needs -o FILE")
    if given.stack:
        refuse_given(given, [PRESET, *SHAPE], "with --from, whose stack decides it")
    will_write(given.output, tensors(HYBRID if action == "train" else RBM_STACK))
    return getattr(_with_torch(), action)(call)


def _with_torch() -> ModuleType:
    require_extra("torch", "dnn", "training a net needs PyTorch")
    return import_module(".cli.hybrid_training", __package__)


TOOL = Tool(
    "HHybrid",
    "ACTION ...",
    "Train and run a neural net that replaces the Gaussians of a set of HMMs.\n\n"
    "  pretrain FILES...          pre-train a stack of restricted Boltzmann machines\n"
    "  train hmmList FILES...     train a net on the models' alignment of the labels\n"
    "  forward NET FILES...       write the states' scaled log likelihoods, for HVite --scores\n"
    "  targets hmmList FILES...   write each frame's state, for training a net elsewhere\n"
    "  check                      say whether PyTorch can use the device",
    "HHybrid train -C code.cfg -I tri.mlf -S audio.scp -H tri/hmmdefs -o net.safetensors list\n"
    "HVite --scorer net.safetensors -s 6 -H tri/hmmdefs -w bigram.slf -i rec.mlf dict list new.wav",
    (*map(with_actions, OPTIONS), SOURCE_FORMAT, *STANDARD, THREADS),
    run,
)
