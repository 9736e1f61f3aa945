"""Folders of recordings with transcripts as people write them, and their dictionaries."""
