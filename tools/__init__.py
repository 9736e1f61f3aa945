"""The commands. Each declares its flags, calls the library and reports."""

import os

# Work is spread over our own threads. BLAS's would compete with them, and slow every start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
