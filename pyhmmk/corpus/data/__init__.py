"""Finding and reading the samples of a data set to classify."""
