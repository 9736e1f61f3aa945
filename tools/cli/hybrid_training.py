"""The actions of HHybrid that need PyTorch."""

from __future__ import annotations

from functools import partial

import torch

from pyhmmk.corpus.samples import load_samples
from pyhmmk.errors import InputError
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.settings import REQUIRED_RATE
from pyhmmk.files.writing import together
from pyhmmk.formats.native.scorer_files import write_scorer, write_stack
from pyhmmk.formats.script import parse_entry
from pyhmmk.hybrid.descent import open_device
from pyhmmk.hybrid.jobs import net_front_end, net_training
from pyhmmk.hybrid.rbm import Pretraining
from pyhmmk.hybrid.settings import PRESETS, PRETRAINING, NetSettings
from pyhmmk.hybrid.training import MOST_REALIGNED, NetPass
from pyhmmk.model.neural_net import NetInput
from pyhmmk.parallel.workers import default_threads

from .model_options import load_listed_models, save, will_save
from .options import UsageError, with_given
from .progress import stage_bar
from .standard import HtkCall
from .tool import INCOMPLETE
from .transcribed import read_corpora


def check(call: HtkCall) -> int:
    print(f"PyTorch {torch.__version__} can use {_device(call)}")
    return 0


def pretrain(call: HtkCall) -> int:
    given, entries = call.options, list(map(parse_entry, call.arguments))
    settings = _chosen(call, PRETRAINING)
    device = _device(call)
    front_end = net_front_end(call.config, settings, entries[0])
    _check_input(call, front_end.variables)
    loader = FeatureLoader(front_end.over(call.config))
    corpus = load_samples(entries, loader, workers=call.workers)
    job = Pretraining(corpus, settings, given.output, device)
    if job.n_pools_done:
        print(f"resuming from {job.checkpoint.path}")
    with stage_bar() as show:
        for done in job.passes(partial(show, "pre-training")):
            line = f"layer {done.layer}, pass {done.number}: reconstruction error {done.error:.4f}"
            show.print(line)
    write_stack(given.output, job.stack(), NetInput(corpus.kind, corpus.width, front_end.variables))
    job.checkpoint.remove()
    return INCOMPLETE if corpus.n_skipped else 0


def train(call: HtkCall) -> int:
    given, device = call.options, _device(call)
    preset = (
        PRESETS["dahl"]._replace(n_layers=0) if given.stack else PRESETS[given.preset or "default"]
    )
    settings, models = _chosen(call, preset), load_listed_models(call, call.arguments[0])
    if given.output_folder:
        will_save(call, models)
    corpora, output = read_corpora(call, models), given.output
    job = net_training(
        models, corpora, call.config, settings, output, device, given.stack, call.workers
    )
    _check_input(call, job.input.variables)
    print(
        f"{job.sets[0].corpus.lengths.sum()} frames of {job.input.kind} x {job.input.width}; "
        f"{job.n_classes} classes; {sum(tensor.numel() for tensor in job.module.parameters())} "
        "weights",
        flush=True,
    )
    if job.n_pools_done:
        print(f"resuming from {job.checkpoint.path}")
    with stage_bar() as show:
        for done in job.passes(partial(show, "training")):
            show.print(_described(done, settings.n_passes))
    with together():
        write_scorer(given.output, job.result(), job.models)
        if given.output_folder:
            save(call, job.models)
    job.checkpoint.remove()
    print(f"saved pass {job.best_pass}")
    return INCOMPLETE if any(data.corpus.n_skipped for data in job.sets) else 0


def _device(call: HtkCall) -> torch.device:
    return open_device(call.options.device, call.options.n_threads or default_threads())


def _chosen(call: HtkCall, preset: NetSettings) -> NetSettings:
    settings = with_given(preset, call.options)
    if settings.realignments >= settings.n_passes and call.options.realignments:
        raise UsageError("--realignments must be fewer than the passes")
    return settings


def _check_input(call: HtkCall, variables: dict[str, str]) -> None:
    if call.options.input == "fbank" and REQUIRED_RATE not in variables:
        raise InputError("--input fbank needs recordings, and their front end in a config")


def _described(done: NetPass, n_passes: int) -> str:
    line = f"pass {done.number} of {n_passes}: loss {done.loss:.4f}"
    if done.held_out:
        line += f"; held-out loss {done.held_out.loss:.4f}, frame error {done.held_out.error:.2%}"
    if done.realigned is not None:
        line += f"; realigning moved {done.realigned:.1%} of the frames"
        line += ", too many to trust, and was undone" * (done.realigned > MOST_REALIGNED)
    return line
