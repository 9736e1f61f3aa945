"""The mean and variance of a speaker or other cluster of utterances, for normalising features."""

from __future__ import annotations

from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike, file_named
from pyhmmk.formats.htk_text import write_lines
from pyhmmk.formats.masks import mask_capture
from pyhmmk.formats.number_file import NumberFile, vector_line
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind


class ClusterMoments(NamedTuple):
    """Without a kind it is a <VARSCALE> file: the variance that all clusters are scaled to."""

    kind: ParameterKind | None = None
    n_frames: int | None = None
    mean: Floats | None = None
    variance: Floats | None = None


def read_cluster_moments(path: PathLike) -> ClusterMoments:
    file = NumberFile(path)
    if file.keyword("<CEPSNORM>", "<VARSCALE>") == "<VARSCALE>":
        target = _read_variance(file)
        file.finish(f"{len(target)} variances")
        return ClusterMoments(variance=target)
    name = file.word("a parameter kind").strip("<>")
    try:
        moments = ClusterMoments(ParameterKind.parse(name))
    except InputError as error:
        raise file.error(str(error)) from None
    unseen = ["<NFRAMES>", "<MEAN>", "<VARIANCE>"]
    while unseen and not file.at_end:
        unseen.remove(keyword := file.keyword(*unseen))
        if keyword == "<NFRAMES>":
            moments = moments._replace(n_frames=file.whole("a number of frames", 0, 10**18))
        elif keyword == "<MEAN>":
            moments = moments._replace(mean=file.vector(file.whole("a size", 1), "the mean"))
        else:
            moments = moments._replace(variance=_read_variance(file))
    file.finish("the frame count, mean and variance")
    return moments


def _read_variance(file: NumberFile) -> Floats:
    if (variance := file.vector(file.whole("a size", 1), "the variance")).min() < 0:
        raise file.error("a variance cannot be negative")
    return variance


def write_cluster_moments(path: PathLike, moments: ClusterMoments) -> None:
    kind, n_frames, mean, variance = moments
    if kind is None and (variance is None or mean is not None or n_frames is not None):
        raise InputError(f"{path}: moments without a parameter kind must be a variance alone")
    lines = [] if kind is None else [f"<CEPSNORM> <{kind}>"]
    if n_frames is not None:
        lines.append(f"<NFRAMES> {n_frames}")
    for keyword, vector in ("MEAN", mean), ("VARSCALE" if kind is None else "VARIANCE", variance):
        if vector is not None:
            lines += [f"<{keyword}> {len(vector)}", vector_line(vector)]
    write_lines(path, lines)


def masked_name(mask: str, name: str, setting: str) -> str:
    """What the mask that was given as `setting` picks out of a name."""
    if not (captured := mask_capture(mask, name)):
        raise InputError(
            f"{setting} {mask} picks nothing out of {name}; a mask covers the whole name, folders "
            "included, with % for each character to keep, such as */%%%_*"
        )
    return captured


def cluster_path(folder: str, subfolder: str, cluster: str) -> str:
    """Masks may pick out slashes, but nothing that leads out of the folder."""
    for name in filter(None, f"{subfolder}/{cluster}".split("/")):
        folder = file_named(folder, name)
    return folder
