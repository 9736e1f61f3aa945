"""Running a parser on generated inputs. Input n is the same in every run."""

import random
import signal
import traceback
import warnings
from collections import Counter
from pathlib import Path

from pyhmmk.errors import InputError, InputWarning

from .kernels import misuse
from .mutations import mutated
from .parsers import PARSERS

KERNELS = "kernels"
TARGETS = [*PARSERS, KERNELS]
MOST_CPU_SECONDS = 10


class HangError(BaseException):
    pass


def _give_up(*_):
    raise HangError


def fuzz(target, numbers):
    """Counts of the outcomes, and the first input that gave each kind of fault."""
    names, use = PARSERS.get(target, ("", None))
    originals = {name: Path(name).read_bytes() for name in names.split()}
    outcomes, faults, texts, name = Counter(), {}, list(originals.values()), ""
    refusals = Exception if target == KERNELS else InputError
    handler = signal.signal(signal.SIGPROF, _give_up)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if target == KERNELS else "error")
        warnings.simplefilter("ignore", InputWarning)
        warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # of damaged tags
        warnings.filterwarnings(
            "ignore", ".*(created on Python 2|alias 'a')"
        )  # NumPy's, of headers
        for number in numbers:
            rng, data = random.Random(number), b""
            if use:
                last, name = name, rng.choice(list(originals))
                if last not in ("", name):  # the files of a folder are read together
                    Path(last).write_bytes(originals[last])
                data = mutated(originals[name], Path(name).suffix, rng, texts)
                Path(name).write_bytes(data)
            signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
            try:
                use(name) if use else misuse(rng)
                outcomes["accepted"] += 1
            except refusals:
                outcomes["refused"] += 1
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # a panic in Rust is no Exception
                if isinstance(error, OSError) and error.filename:  # tools name the file and cause
                    outcomes["refused"] += 1
                    continue
                outcomes["faults"] += 1
                faults.setdefault(_kind(error), (number, name, data, str(error)[:200]))
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, handler)
    for name, data in originals.items():
        Path(name).write_bytes(data)
    return outcomes, faults


def _kind(error):
    frames = traceback.extract_tb(error.__traceback__)
    last = next((frame for frame in reversed(frames) if "pyhmmk/" in frame.filename), frames[-1])
    return f"{type(error).__name__} at {last.filename.rpartition('pyhmmk/')[2]}:{last.lineno}"
