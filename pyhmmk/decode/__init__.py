"""Decisions from trained models."""
