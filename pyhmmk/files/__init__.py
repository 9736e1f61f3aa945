"""Opening, decoding and safely writing users' files, whatever their format."""
