"""Lazy, batched access to frames, labels and transcripts."""
