"""Editing models, labels and dictionaries."""
