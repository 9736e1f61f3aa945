"""Editing transcriptions, as HLEd does."""
