"""The containers and decoders behind `formats.audio`."""
