"""Readers of pen trajectories."""
