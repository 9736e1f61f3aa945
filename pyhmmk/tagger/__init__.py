"""Sequence labelling: hidden Markov SVMs, structured perceptrons and a count-based HMM."""
