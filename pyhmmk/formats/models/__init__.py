"""HTK's model definition files and model lists. Start from `files`."""
