"""Run the benchmarks and print their tables as Markdown.

PYHMMK_SHARED names the folder that holds corpora/, HTK_BIN a folder of HTK's programs, and
KALDI_BIN one of Kaldi's, if they are not on PATH.
"""

import argparse
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Each is a module here with `run(session) -> Table`.
BENCHMARKS = (
    "classifier",
    "series",
    "scoring",
    "training",
    "discriminative",
    "speech",
    "commands",
    "criteria",
    "nets",
    "jobs",
    "vocabulary",
    "decoding",
    "lattices",
    "streaming",
    "threads",
    "startup",
    "scale",
    "tagging",
    "ngrams",
)
PEERS = ("aeon", "hmmlearn", "htk", "irstlm", "kaldi", "pocketsphinx", "pycrfsuite")
THREAD_LIMITS = (
    "PYHMMK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS",
)  # fmt: skip


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"{', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--repeats", type=int, default=5, help="runs for each median (default: 5)")
    parser.add_argument("--quick", action="store_true", help="small jobs, to see that they run")
    parser.add_argument(
        "--without", action="append", default=[], choices=PEERS, help="leave out a peer"
    )
    parser.add_argument("--work", help="keep the corpora and models in this folder, for next time")
    parser.add_argument("--chart", help="draw the ratios to the peers in this image file")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]}; there are {', '.join(BENCHMARKS)}")
    if given.repeats < 1:
        parser.error("--repeats must be 1 or more")
    return given


def main() -> int:
    given = parse_arguments()
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    os.environ.pop("HCONFIG", None)
    import harness  # only now: BLAS reads its limit as NumPy loads

    print(harness.machine())
    status, ratios = 0, list[harness.Ratio]()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(given.work or scratch).resolve()).mkdir(parents=True, exist_ok=True)
        session = harness.Session(folder, given.repeats, given.quick, given.without)
        for name in given.names or BENCHMARKS:
            print(f"\n## {name}\n", flush=True)
            try:
                table = import_module(name).run(session)
                print(table.markdown(), flush=True)
                ratios += table.ratios
            except harness.AbsentError as reason:
                print(f"Not run: {reason}.")
                status = status or bool(given.names)
            except harness.FailedError as reason:
                print(f"Failed: {reason}.")
                status = 1
    if given.chart and ratios:
        import_module("chart").draw(ratios, given.chart)
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
