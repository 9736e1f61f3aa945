"""Letter-to-sound: pronunciations guessed by a model learnt from a dictionary."""
