"""From recordings and stored features to the frames that models score."""
