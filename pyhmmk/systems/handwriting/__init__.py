"""Training and using a reader of handwriting."""
