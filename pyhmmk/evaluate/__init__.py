"""Scoring of results against references."""
