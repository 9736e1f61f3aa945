"""Training a net on the states of alignments, which it then improves itself."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from pyhmmk.decode.forced import Transcribed, transcribed
from pyhmmk.errors import InputError
from pyhmmk.formats.labels import Label
from pyhmmk.formats.native.scorer_files import state_layout
from pyhmmk.formats.native.tensor_files import Marks, Tensors
from pyhmmk.graph.acoustics import NetAcoustics
from pyhmmk.hybrid.checkpoints import Checkpoint
from pyhmmk.hybrid.descent import (
    DIVERGED,
    Descent,
    InputScaling,
    Watcher,
    fastest_precision,
    named,
    picked,
)
from pyhmmk.hybrid.module import Module, as_array
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.hybrid.targets import log_priors, state_classes, with_counted_transitions
from pyhmmk.model.arrays import Floats, Integers
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.neural_net import (
    Hybrid,
    NetInput,
    NeuralNet,
    for_each_frame,
    in_blocks,
    scaled_likelihoods,
)
from pyhmmk.train.ml.distributions import with_transitions

MOST_REALIGNED = 0.45  # a net that moves more of the frames is still worse than the Gaussians
PROGRESS = ("n_pools_done", "best_pass", "least_error")


class FrameFit(NamedTuple):
    loss: float  # the cross-entropy of a frame
    error: float  # the share of frames whose class is not the likeliest


class NetPass(NamedTuple):
    number: int
    loss: float  # on the perturbed training data
    held_out: FrameFit | None
    realigned: float | None  # the share of frames that then changed their state


class NetTraining:
    """The corpora of `data` and `held_out` hold the net's input, not the Gaussians'."""

    def __init__(
        self,
        models: ModelSet,
        data: Transcribed,
        held_out: Transcribed | None,
        net_input: NetInput | None,
        settings: NetSettings,
        stack: NeuralNet | None,
        output: str,
        device: torch.device,
    ) -> None:
        net_input = net_input or NetInput(data.corpus.kind, data.corpus.width, {})
        self.settings, self.input = settings, net_input
        self.models = with_counted_transitions(models, data)
        self.sets = list(filter(None, (data, held_out)))
        self.alignments = [[said.states for said in each.references] for each in self.sets]
        self.state_class = state_classes(models, settings.targets)
        self.n_classes = int(self.state_class.max()) + 1
        torch.manual_seed(settings.seed)
        self.module = Module(net_input.width, self.n_classes, settings)
        if stack:
            self.module.start_from(stack)
        normaliser = (
            InputScaling(stack.mean, stack.scale) if stack else InputScaling.of(data.corpus)
        )
        if settings.convolutions:  # all rows alike, with paper at 0
            normaliser = InputScaling(0 * normaliser.mean, np.ones_like(normaliser.scale))
        self.descent = Descent(self.module.to(device), data.corpus, normaliser, settings)
        self.checkpoint = Checkpoint(
            output,
            ("train", settings, state_layout(models)),
            [*normaliser, *self.descent.state().values(), *map(np.concatenate, self.alignments)],
        )
        self.n_pools_done = self.best_pass = 0
        self.least_error = math.inf
        self.best: Tensors = {}
        if saved := self.checkpoint.load():
            self._restore(*saved)

    def passes(self, watch: Watcher) -> Iterator[NetPass]:
        descent, settings, losses = self.descent, self.settings, []
        for number in range(self.n_pools_done, settings.n_passes * descent.n_pools):
            pool = descent.pool(number)
            classes = self.state_class[pool.joined(self.alignments[0])].astype(np.int64)
            self.module.train()
            for frames, rows, n_passes_done in descent.batches(pool, number, watch):
                with fastest_precision(descent.device):
                    logits = self.module(frames).flatten(0, 1)
                targets = descent.tensor(classes[rows].reshape(-1, settings.step))
                loss = -logits.log_softmax(dim=1, dtype=torch.float32).gather(1, targets).mean()
                descent.step(loss, settings.rate_at(n_passes_done / settings.n_passes))
                losses.append(loss.detach())  # reading it now would make the CPU wait for a GPU
            descent.check_finite()
            self.n_pools_done = number + 1
            n_passes, n_left_over = divmod(self.n_pools_done, descent.n_pools)
            mean_loss = torch.stack(losses).double().mean().item()
            finished = None if n_left_over else self._end_pass(n_passes, mean_loss)
            if self.checkpoint.is_due:
                self.checkpoint.save(*self._state())
            if finished:
                yield finished
                losses.clear()

    def result(self) -> Hybrid:
        """The best pass since the last realignment. It belongs with `models`' transitions."""
        self.module.load_state_dict(picked("best", self.best))
        net = self.module.as_net(*self.descent.normaliser)
        return Hybrid(net, self.input, self._log_priors(), self.state_class)

    def _log_priors(self) -> Floats:
        return self.settings.prior_weight * log_priors(self.alignments[0], self.state_class)

    def _end_pass(self, number: int, loss: float) -> NetPass:
        if loss > 3 * math.log(self.n_classes) + 5:  # far worse than guessing
            raise InputError(DIVERGED)
        self.module.eval()
        fit = self._held_out_fit() if len(self.sets) > 1 else None
        if (error := fit.error if fit else 0.0) <= self.least_error:
            self.best = named("best", self.module.state_dict().items())
            self.best_pass, self.least_error = number, error
        realigns = number in self.settings.realigning_passes
        return NetPass(number, loss, fit, self._realign() if realigns else None)

    def _log_posteriors(self, frames: Floats) -> Floats:
        mean, scale = self.descent.normaliser

        @torch.no_grad()
        def of_block(block: Floats) -> Floats:
            logits = self.module(self.descent.tensor((block - mean) * scale)[None])[0]
            return as_array(logits.log_softmax(dim=1))

        step = self.settings.step
        logs = in_blocks(of_block, frames, self.settings.reach, self.n_classes, step)
        return for_each_frame(logs, step, len(frames))

    def _held_out_fit(self) -> FrameFit:
        corpus, loss, n_wrong = self.sets[1].corpus, 0.0, 0
        for batch in corpus.batches():
            for frames, states in zip(
                batch.sequences(), self.alignments[1][batch.rows], strict=True
            ):
                logs, classes = self._log_posteriors(frames), self.state_class[states]
                loss -= float(logs[range(len(logs)), classes].sum())
                n_wrong += int((logs.argmax(axis=1) != classes).sum())
        return FrameFit(loss / corpus.lengths.sum(), n_wrong / corpus.lengths.sum())

    def _realign(self) -> float:
        priors = self._log_priors()

        def scores(frames: Floats) -> Floats:
            return scaled_likelihoods(self._log_posteriors(frames), priors, self.state_class)

        def realigned(data: Transcribed) -> Transcribed:
            pairs = zip(data.corpus.origins, data.references, strict=True)
            untimed = {origin.number: list(map(Label, said.labels)) for origin, said in pairs}
            # PyTorch has its own threads.
            return transcribed(self.models, replace(data.corpus, workers=1), untimed, acoustics)

        acoustics = NetAcoustics(scores, self.input, self.models.n_states)
        sets, before = list(map(realigned, self.sets)), np.concatenate(self.alignments[0])
        alignments = list(map(_updated, self.sets, self.alignments, sets))
        moved = float((np.concatenate(alignments[0]) != before).mean())
        if moved <= MOST_REALIGNED:
            self.alignments, self.least_error = alignments, math.inf
            self.models = with_counted_transitions(self.models, sets[0])
        return moved

    def _state(self) -> tuple[Marks, Tensors]:
        marks = {name: getattr(self, name) for name in PROGRESS}
        tensors: Tensors = {
            f"states.{n}": np.concatenate(part) for n, part in enumerate(self.alignments)
        }
        tensors["transitions"] = self.models.flat_transitions
        return marks, tensors | self.best | self.descent.state()

    def _restore(self, marks: Marks, tensors: Tensors) -> None:
        self.n_pools_done, self.best_pass, self.least_error = (marks[name] for name in PROGRESS)
        self.descent.restore(tensors)
        self.best = named("best", picked("best", tensors).items())
        self.models = with_transitions(self.models, tensors["transitions"])
        self.alignments = [
            _split(tensors[f"states.{n}"], part) for n, part in enumerate(self.alignments)
        ]


def _updated(data: Transcribed, alignments: Sequence[Integers], new: Transcribed) -> list[Integers]:
    """Timed labels may outnumber their frames. No search fits those, so they keep their states."""
    found = dict(zip(new.corpus.origins, new.references, strict=True))
    pairs = zip(data.corpus.origins, alignments, strict=True)
    return [found[origin].states if origin in found else old for origin, old in pairs]


def _split(joined: Integers, like: Sequence[Integers]) -> list[Integers]:
    return np.split(joined, np.cumsum([len(part) for part in like[:-1]], dtype=int))
