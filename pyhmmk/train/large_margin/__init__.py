"""Sha and Saul's large-margin models."""
