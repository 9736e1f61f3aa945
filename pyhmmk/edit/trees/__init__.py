"""Decision trees that tie the states of context-dependent models."""
