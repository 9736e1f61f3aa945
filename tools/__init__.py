"""The commands. Each declares its flags, calls the library and reports."""

import atexit
import gc
import os
import signal
import sys

# While a command imports, Ctrl-C has nothing to tidy, and would only show a traceback.
# cli/interrupts.py takes over from there. Other programs that import us keep their handler.
if (
    os.path.basename(sys.argv[0]).startswith(("H", "pyhmmk"))
    and signal.getsignal(signal.SIGINT) is signal.default_int_handler
):
    signal.signal(signal.SIGINT, signal.SIG_DFL)

# A closed stream's number would go to the next file opened, and our messages into that file.
for _name, _mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
    if getattr(sys, _name) is None:
        setattr(sys, _name, open(os.devnull, _mode))  # noqa: SIM115

# Work is spread over our own threads. BLAS's would compete with them, and slow every start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Imports and edits make many objects and few cycles. Searching them, then or at exit, wastes time.
gc.set_threshold(1_000_000)
atexit.register(gc.freeze)
# Once it has freed a block this large, glibc reuses its heap for smaller ones. Otherwise each
# batch's arrays are fresh pages, whose faults are a twentieth of a training pass.
bytes(16 << 20)
