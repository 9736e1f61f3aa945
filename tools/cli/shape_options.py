"""Options for the shape of new models."""

from __future__ import annotations

from pyhmmk.model.topology import TOPOLOGIES

from .options import Option, one_of

SHAPE_OPTIONS = (
    Option("--topology name", "topology", ", ".join(TOPOLOGIES), (one_of(*TOPOLOGIES),), "linear"),
    Option(
        "--covariance diag|full",
        "covariance",
        "the form of the Gaussians' covariances",
        (one_of("diag", "full"),),
        "diag",
    ),
)
