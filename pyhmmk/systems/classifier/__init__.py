"""Training a classifier with nothing to configure, and reporting on it."""
