"""Editing and merging pronunciation dictionaries, as HDMan does."""
