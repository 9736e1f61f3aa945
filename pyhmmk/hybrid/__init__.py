"""Training neural nets that stand in for Gaussians. Only this package uses PyTorch."""
