"""Estimating the mean and variance of each speaker, or other cluster of utterances."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.errors import InputError
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.speaker_moments import ClusterMoments, masked_name


def group_by_mask(entries: Iterable[ScriptEntry], mask: str) -> dict[str, list[ScriptEntry]]:
    """The entries of each cluster, named by what the mask picks out of their logical names."""
    clusters: dict[str, list[ScriptEntry]] = {}
    for entry in entries:
        clusters.setdefault(masked_name(mask, entry.logical, "the mask"), []).append(entry)
    return clusters


def estimate_cluster(corpus: Corpus, parts: str = "nmv") -> ClusterMoments:
    """`parts` chooses among n (the number of frames), m (the mean) and v (the variance)."""
    if corpus.kind.base in ("DISCRETE", "WAVEFORM"):
        raise InputError(f"cannot normalise {corpus.kind} data; give feature files or a TARGETKIND")
    data = moments(corpus)
    return ClusterMoments(
        corpus.kind,
        data.n_frames if "n" in parts else None,
        data.mean.astype(np.float32) if "m" in parts else None,
        data.variance.astype(np.float32) if "v" in parts else None,
    )
