"""Lazy, batched access to features and labels, and the one map-reduce."""
