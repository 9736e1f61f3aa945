"""NumPy's and Kaldi's files of matrices."""
