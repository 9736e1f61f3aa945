"""Handwritten lines, from scans or a pen, and their transcripts."""
