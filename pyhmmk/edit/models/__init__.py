"""Edits of a model set, and the HHEd scripts that call them."""
