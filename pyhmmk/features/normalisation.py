"""Normalising features with the stored mean and variance of their speaker or other cluster."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.formats.config import Config
from pyhmmk.formats.speaker_moments import (
    ClusterMoments,
    cluster_path,
    masked_name,
    read_cluster_moments,
)
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind


class _Folder(NamedTuple):
    """Where the files of one moment are, by the settings that begin with `prefix`."""

    prefix: str
    path: str
    mask: str
    path_mask: str | None

    def file_for(self, name: str) -> str:
        subfolder = ""
        if self.path_mask:
            subfolder = masked_name(self.path_mask, name, f"{self.prefix}PATHMASK")
        cluster = masked_name(self.mask, name, f"{self.prefix}MASK")
        return cluster_path(self.path, subfolder, cluster)


def _folder(config: Config, prefix: str) -> _Folder | None:
    path, mask, path_mask = (config.text(prefix + end, None) for end in ("DIR", "MASK", "PATHMASK"))
    if path is None and mask is None:
        return None
    if path is None or mask is None:
        raise InputError(f"{prefix}DIR and {prefix}MASK work together; set both or neither")
    return _Folder(prefix, path, mask, path_mask)


class ClusterNormaliser:
    """Carries out the CMEAN and VARSCALE settings, on frames that have their deltas already."""

    def __init__(self, config: Config) -> None:
        self._means = _folder(config, "CMEAN")
        self._variances = _folder(config, "VARSCALE")
        self._target_path = config.text("VARSCALEFN", "")
        if self._target_path and not self._variances:
            raise InputError("VARSCALEFN needs VARSCALEDIR and VARSCALEMASK; set them too")
        if self._variances and not self._target_path:
            warn("variances are not normalised without VARSCALEFN, the variance to scale them to")
            self._variances = None
        self._files: dict[str, ClusterMoments] = {}  # at worst, two threads both read a file
        self._has_warned = False

    @property
    def subtracts_mean(self) -> bool:
        """Whether _Z stands for the cluster's mean, in place of the utterance's own."""
        return self._means is not None

    def apply(
        self,
        frames: Floats,
        kind: ParameterKind,
        logical_name: str,
        source_kind: ParameterKind | None = None,
    ) -> Floats:
        """Normalise frames of the target `kind`, made from a file of `source_kind` (None: audio).

        As in HTK, a file with _Z keeps its mean, and one that gains none of _D, _A, _T, _N and _Z
        its variance. So the config that normalised a file can be used to read it.
        """
        source_kind = source_kind or ParameterKind("WAVEFORM")
        gained = kind.without("E0CKV").qualifiers - source_kind.qualifiers
        if self._means and "Z" in gained:
            frames = self._centred(frames, kind, self._means.file_for(logical_name))
        if self._variances and gained:
            frames = frames * self._scale(frames, kind, self._variances.file_for(logical_name))
        elif self._variances and source_kind.base == "WAVEFORM" and not self._has_warned:
            self._has_warned = True
            warn(f"as in HTK, VARSCALEFN does not scale plain {kind}; add _Z or _D to TARGETKIND")
        return frames

    def _centred(self, frames: Floats, kind: ParameterKind, path: str) -> Floats:
        stored_kind, _, mean, _ = self._read(path)
        if mean is None or stored_kind is None:
            raise InputError(f"{path} holds no mean; make it with HCompV -c and -q m")
        mean = _without_static_energy(mean, kind, frames.shape[1])
        fits = stored_kind.without("DATNZCKV") == kind.without("DATNZCKV")
        if not fits or len(mean) > frames.shape[1]:
            raise _mismatch(path, f"{len(mean)} means of {stored_kind}", frames, kind)
        centred = frames.copy()
        centred[:, : len(mean)] -= mean
        return centred

    def _scale(self, frames: Floats, kind: ParameterKind, path: str) -> Floats:
        cluster, target = (self._variance(frames, kind, p) for p in (path, self._target_path))
        # A feature that is constant in this cluster has no spread to scale.
        ratio = np.divide(target, cluster, np.ones(len(cluster)), where=cluster > 0, dtype=float)
        return np.sqrt(ratio).astype(np.float32)

    def _variance(self, frames: Floats, kind: ParameterKind, path: str) -> Floats:
        stored_kind, _, _, variance = self._read(path)
        if variance is None:
            raise InputError(f"{path} holds no variance; make it with HCompV -c and -q v")
        variance = _without_static_energy(variance, kind, frames.shape[1])
        stored_kind = stored_kind or kind
        if stored_kind.without("CKV") != kind.without("CKV") or len(variance) != frames.shape[1]:
            raise _mismatch(path, f"{len(variance)} variances of {stored_kind}", frames, kind)
        return variance

    def _read(self, path: str) -> ClusterMoments:
        if path not in self._files:
            self._files[path] = read_cluster_moments(path)
        return self._files[path]


def _without_static_energy(vector: Floats, kind: ParameterKind, width: int) -> Floats:
    """A stored vector may still have the column that _N takes out of the frames."""
    n_static = (width + 1) // kind.n_blocks
    if kind.has("N") and n_static and len(vector) % n_static == 0:
        return np.delete(vector, n_static - 1)
    return vector


def _mismatch(path: str, contents: str, frames: Floats, kind: ParameterKind) -> InputError:
    return InputError(
        f"{path} holds {contents}, but the frames are {kind} of size {frames.shape[1]}; "
        "make it again from frames of that kind"
    )
