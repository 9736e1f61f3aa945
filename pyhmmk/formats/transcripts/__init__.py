"""Transcripts from other programs: ELAN, subtitles, FAVE, and lists of recordings."""
