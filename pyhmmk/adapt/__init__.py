"""Fitting models and features to speakers, writers and channels."""
