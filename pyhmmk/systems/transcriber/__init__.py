"""A whole recogniser: trained in one call, and giving text for recordings."""
