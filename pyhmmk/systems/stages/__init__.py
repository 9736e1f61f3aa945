"""The stages from which a training schedule is made, and the usual lists of them."""

from __future__ import annotations

from pyhmmk.systems.schedule import Stage
from pyhmmk.systems.stages.discriminative import SequenceTraining, TrainNet
from pyhmmk.systems.stages.flat_start import FlatStart
from pyhmmk.systems.stages.mixtures import Reestimate, SplitMixtures
from pyhmmk.systems.stages.rebuilding import usual_sizes
from pyhmmk.systems.stages.speakers import Adapt, AdaptiveTraining
from pyhmmk.systems.stages.splicing import SpliceFrames
from pyhmmk.systems.stages.triphones import TieTriphones

__all__ = [
    "ALIGNER",
    "Adapt",
    "AdaptiveTraining",
    "FlatStart",
    "Reestimate",
    "SequenceTraining",
    "SpliceFrames",
    "SplitMixtures",
    "TieTriphones",
    "TrainNet",
    "recogniser_stages",
]

ALIGNER: tuple[Stage, ...] = FlatStart(), TieTriphones(), SplitMixtures(2), SplitMixtures(4)


def recogniser_stages(n_frames: int, n_speakers: int = 2, net: bool = False) -> list[Stage]:
    """For a corpus of so many frames of 10 ms. One speaker needs no adaptive training."""
    n_states, n_gaussians = usual_sizes(n_frames)
    return [
        FlatStart(),
        TieTriphones(n_states, True, n_gaussians),
        SpliceFrames(n_states, n_gaussians),
        *([AdaptiveTraining(n_states, n_gaussians)] if n_speakers > 1 else []),
        SequenceTraining(),
        *([TrainNet()] if net else []),
    ]
