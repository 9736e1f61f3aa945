"""Stages that learn to tell the states apart."""

from __future__ import annotations

import os
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from pyhmmk.decode.forced import Transcribed, aligned
from pyhmmk.errors import InputError, require_extra
from pyhmmk.files.guard import guarding
from pyhmmk.hybrid.settings import PRESETS, NetSettings
from pyhmmk.model.neural_net import NetInput
from pyhmmk.parallel.workers import default_threads
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import (
    decoder_of,
    floors_of,
)
from pyhmmk.systems.stages.speakers import last_pass
from pyhmmk.train.discriminative.sequence import (
    I_SMOOTHING,
    SETTINGS,
    USUAL_SCALE,
    SequenceCriterion,
    train_sequences,
)


@dataclass(frozen=True)
class SequenceTraining:
    """MMI or MPE, against a phone bigram of the transcripts. The settings are those of HDisc."""

    criterion: Literal["mmi", "mpe", "mpfe"] = "mmi"
    n_iterations: int = 4
    boost: float = 0.1  # of MMI
    scale: float = USUAL_SCALE
    i_smoothing: float | None = None
    e: float = SETTINGS.e
    tau: float = SETTINGS.tau
    flags: str = "tmvw"
    most_frames: int | None = None  # of a larger corpus, an even sample is taken
    is_adaptive = True

    def __post_init__(self) -> None:
        if self.criterion not in I_SMOOTHING:
            raise InputError(f"the criterion must be mmi, mpe or mpfe, not {self.criterion!r}")

    def __call__(self, training: Training) -> None:
        with last_pass(training):
            self._train(training)

    def _train(self, training: Training) -> None:
        boost = self.boost * (self.criterion == "mmi")
        criterion = SequenceCriterion(
            self.criterion, self.scale, boost, i_smoothing=self.i_smoothing
        )
        criterion = criterion._replace(beam=criterion.beam * min(self.scale / USUAL_SCALE, 1))
        settings = SETTINGS._replace(
            max_iterations=self.n_iterations, e=self.e, tau=self.tau, flags=self.flags
        )
        data = _aligned(training, self.most_frames)
        for step in train_sequences(
            training.models, data, criterion, floors_of(training), settings
        ):
            training.progress(self.criterion, step.number, self.n_iterations)
            training.models = step.best


@dataclass(frozen=True)
class TrainNet:
    """A neural net, which then scores the states. It needs PyTorch, and sees unadapted frames."""

    settings: NetSettings = PRESETS["default"]
    device: str = "cpu"
    is_adaptive = True

    def __call__(self, training: Training) -> None:
        require_extra("torch", "dnn", "training a net needs PyTorch")
        from pyhmmk.hybrid.descent import open_device
        from pyhmmk.hybrid.training import NetTraining

        _renumber(training)
        system = training.system
        with last_pass(training):
            data, net_input = _aligned(training), None
        training.system = system
        for_net = training.front_end.for_net() if training.front_end else None
        if for_net and for_net is not training.front_end and self.settings.input != "same":
            pieces = training.pieces.utterances
            fitting = training.pieces.with_only([pieces[x.number] for x in data.corpus.origins])
            corpus = training.seen_through(for_net, fitting).batched(training.n_threads)
            data = data._replace(corpus=corpus)
            net_input = NetInput(corpus.kind, corpus.width, {}, for_net.to_dict())
        device = open_device(self.device, training.n_threads or default_threads())
        with TemporaryDirectory() as scratch:
            output = os.path.join(training.work or scratch, "net")
            job = NetTraining(
                training.models, data, None, net_input, self.settings, None, output, device
            )
            for done in job.passes(lambda *_: None):
                training.progress("neural net", done.number, self.settings.n_passes)
        training.system = system._replace(models=job.models, scorer=job.result())


@guarding()  # these files are neither the command's inputs nor its outputs
def _renumber(training: Training) -> None:
    """A net knows the states by their numbers, which must be those that reading will give."""
    with TemporaryDirectory() as scratch:
        training.system._replace(scorer=None).save(scratch)
        read = System.load(scratch)
    training.system = training.system._replace(models=read.models, second_pass=read.second_pass)
    training.occupancy = np.zeros(0)


def _aligned(training: Training, most_frames: int | None = None) -> Transcribed:
    decoder, corpus = decoder_of(training), training.pieces
    if most_frames and (share := most_frames / corpus.n_frames) < 1:
        n_all = len(corpus.utterances)
        rows = np.linspace(0, n_all - 1, int(share * n_all) + 1).astype(int)
        corpus = corpus.with_only([corpus.utterances[row] for row in rows])
    return aligned(training.models, corpus, training.n_threads, decoder)
