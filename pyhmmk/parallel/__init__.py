"""The one map-reduce, on threads, forked processes or a cluster."""
