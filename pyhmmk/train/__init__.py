"""Initialisation, criteria (what weights the statistics) and parameter updates."""
