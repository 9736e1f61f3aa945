import argparse
import contextlib
import faulthandler
import sys
import tempfile
import time
from pathlib import Path

from .campaign import TARGETS, fuzz
from .parsers import lay_out_samples

parser = argparse.ArgumentParser(prog="fuzzing")
parser.add_argument("targets", nargs="*", help=f"{', '.join(TARGETS)} (default: all)")
parser.add_argument("-n", type=int, default=100_000, help="inputs for each (default: 100,000)")
parser.add_argument("--first", type=int, default=0, help="the number of the first input")
parser.add_argument("--keep", default="build/faults", help="where to save inputs that fail")
given = parser.parse_args()
if unknown := set(given.targets) - set(TARGETS):
    parser.error(f"no target {unknown.pop()}")
kept, n_faults = Path(given.keep).resolve(), 0
faulthandler.enable()
# After a crash the folder stays, with the input that caused it.
with tempfile.TemporaryDirectory(prefix="pyhmmk-fuzz-") as folder, contextlib.chdir(folder):
    lay_out_samples()
    for target in given.targets or TARGETS:
        started = time.process_time()
        outcomes, faults = fuzz(target, range(given.first, given.first + given.n))
        counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
        print(f"{target}: {counts}; {time.process_time() - started:.1f} s", flush=True)
        for kind, (number, name, data, message) in faults.items():
            kept.mkdir(parents=True, exist_ok=True)
            (path := kept / f"{target}-{number}-{Path(name).name}").write_bytes(data)
            print(f"  {kind}: {message} ({path.name})", flush=True)
        n_faults += len(faults)
sys.exit(bool(n_faults))
