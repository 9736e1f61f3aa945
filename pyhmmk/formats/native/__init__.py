"""Our own formats, each with a version."""
