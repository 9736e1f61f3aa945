"""Whole systems: their folder, their training schedule, and their use."""
