"""Gradient descent over the pools of a corpus: what pre-training and training share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.errors import InputError
from pyhmmk.formats.native.tensor_files import Tensors
from pyhmmk.hybrid.examples import Pool, n_pools
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.model.arrays import Floats

DIVERGED = "training has diverged; lower --rate"
MOMENTUM = 0.9
Watcher = Callable[[int, int], None]  # told how many of a pass's steps are done, and of how many


class InputScaling(NamedTuple):
    mean: Floats
    scale: Floats

    @classmethod
    def of(cls, corpus: Corpus) -> InputScaling:
        spread = moments(corpus)
        return cls(spread.mean.astype(np.float32), (spread.safe_variance**-0.5).astype(np.float32))


def open_device(name: str, n_threads: int) -> torch.device:
    torch.set_num_threads(n_threads)
    try:
        return (torch.zeros(1, device=name).cpu()).to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # as torch raises them
        cause = str(error).splitlines()[0]
        raise InputError(f"PyTorch cannot use the device {name}: {cause}") from None


def has_bfloat16() -> bool:
    """Such products are over twice as fast where a processor has them, and slow elsewhere."""
    can_tell = hasattr(torch.cpu, "get_capabilities")
    return bool(can_tell and torch.cpu.get_capabilities().get("avx512_bf16"))


def fastest_precision(device: torch.device) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and has_bfloat16())


class Descent:
    """Each pool has its own seed, so a run that resumes gives the same weights."""

    def __init__(
        self, module: nn.Module, corpus: Corpus, normaliser: InputScaling, settings: NetSettings
    ) -> None:
        self.module, self.corpus, self.settings = module, corpus, settings
        self.normaliser, self.n_pools = normaliser, n_pools(corpus)
        parameters = list(module.parameters())
        self.device = parameters[0].device
        self.optimiser = (
            torch.optim.SGD(parameters, 0, MOMENTUM, weight_decay=settings.decay)
            if settings.optimiser == "sgd"
            else torch.optim.AdamW(parameters, weight_decay=settings.decay, fused=True)
        )

    def pool(self, number: int) -> Pool:
        """Pools are counted through all passes."""
        pool = Pool(self.corpus, self.settings.seed, *divmod(number, self.n_pools))
        torch.manual_seed(int(pool.rng.integers(1 << 62)))
        return pool

    def batches(
        self, pool: Pool, number: int, watch: Watcher
    ) -> Iterator[tuple[Tensor, NDArray[np.int64], float]]:
        """Frames, their rows in the pool, and how many passes are done."""
        n_batches = pool.n_batches(self.settings)
        for step, (frames, rows) in enumerate(pool.batches(self.settings, *self.normaliser)):
            yield self.tensor(frames), rows, (number + step / n_batches) / self.n_pools
            watch(number % self.n_pools * n_batches + step + 1, self.n_pools * n_batches)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def step(self, loss: Tensor, rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()

    def check_finite(self) -> None:
        if not all(tensor.isfinite().all() for tensor in self.module.state_dict().values()):
            raise InputError(DIVERGED)

    def state(self) -> Tensors:
        tensors = named("weights", self.module.state_dict().items())
        for number, kept in self.optimiser.state_dict()["state"].items():
            tensors |= named(f"optimiser.{number}", kept.items())
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self.module.load_state_dict(picked("weights", tensors))
        state = self.optimiser.state_dict()
        numbers = state["param_groups"][0]["params"]
        state["state"] = {n: saved for n in numbers if (saved := picked(f"optimiser.{n}", tensors))}
        self.optimiser.load_state_dict(state)


def named(prefix: str, tensors: Iterable[tuple[str, Tensor]]) -> Tensors:
    return {f"{prefix}.{name}": tensor.numpy(force=True).copy() for name, tensor in tensors}


def picked(prefix: str, tensors: Tensors) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}."): torch.tensor(array)
        for name, array in tensors.items()
        if name.startswith(f"{prefix}.")
    }
