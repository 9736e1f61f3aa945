"""The stages from which a training schedule is made, and the usual lists of them."""

from __future__ import annotations

from pyhmmk.hybrid.settings import PEN, SCANS
from pyhmmk.systems.schedule import Stage
from pyhmmk.systems.stages.characters import CharacterStart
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
    "CharacterStart",
    "FlatStart",
    "Reestimate",
    "SequenceTraining",
    "SpliceFrames",
    "SplitMixtures",
    "TieTriphones",
    "TrainNet",
    "handwriting_stages",
    "recogniser_stages",
]

ALIGNER: tuple[Stage, ...] = FlatStart(), TieTriphones(), SplitMixtures(2), SplitMixtures(4)
WRITING_GAUSSIANS = 7.5  # times the root of the number of frames
# Each frame meets every Gaussian, so more would make time grow faster than data.
MMI_FRAMES_PER_GAUSSIAN = 100


def recogniser_stages(n_frames: int, n_speakers: int = 2, net: bool = False) -> list[Stage]:
    """For a corpus of so many frames of 10 ms. One speaker needs no adaptive training."""
    n_states, n_gaussians = usual_sizes(n_frames)
    return [
        FlatStart(),
        TieTriphones(n_states, True, n_gaussians),
        SpliceFrames(n_states, n_gaussians),
        *([AdaptiveTraining(n_states, n_gaussians)] if n_speakers > 1 else []),
        _boosted_mmi(1, MMI_FRAMES_PER_GAUSSIAN * n_gaussians),  # more steps overfit an hour
        *([TrainNet()] if net else []),
    ]


def handwriting_stages(
    n_frames: int, n_copies: int, is_pen: bool, n_writers: int, net: bool
) -> list[Stage]:
    """For so many frames, without those of the distorted copies."""
    n_gaussians = round(WRITING_GAUSSIANS * (n_frames * n_copies**0.5) ** 0.5)
    net_settings = PEN if is_pen else SCANS
    if net and not is_pen:
        from pyhmmk.hybrid.descent import has_bfloat16

        if not has_bfloat16():  # so that it takes about as long
            net_settings = SCANS._replace(n_passes=SCANS.n_passes // 2)
    return [
        CharacterStart(),
        SpliceFrames(None, n_gaussians),
        *([AdaptiveTraining(None, n_gaussians)] if is_pen and n_writers > 2 else []),
        _boosted_mmi(2),
        *([TrainNet(net_settings)] if net else []),
    ]


def _boosted_mmi(n_steps: int, most_frames: int | None = None) -> Stage:
    # I-smoothing would pull the Gaussians to their unsmoothed estimates.
    return SequenceTraining(
        "mmi", n_steps, scale=0.07, i_smoothing=0, e=1, tau=10, flags="mvw", most_frames=most_frames
    )
