"""Conditional-likelihood, margin, MMI and MPE training by extended Baum-Welch."""
