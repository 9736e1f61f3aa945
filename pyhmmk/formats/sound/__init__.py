"""Audio files. Start from `files`."""
