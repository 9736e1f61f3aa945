"""Compiled inner loops: arrays in and out, checked first and then run without the GIL."""
