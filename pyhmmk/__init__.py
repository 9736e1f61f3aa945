"""A fast HMM toolkit in the HTK tradition, with discriminative training."""

__version__ = "0.1.0"
