"""The model set and its statistics, as plain data."""
