"""The commands. Each declares its flags, calls the library and reports."""

import atexit
import gc
import os

# Work is spread over our own threads. BLAS's would compete with them, and slow every start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Searching the imported modules for garbage, as they load and at exit, slows short calls.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
