"""Maximum-likelihood training."""
