"""Forced alignment, from a folder of recordings and transcripts to TextGrids."""
