from contextlib import contextmanager

from pyhmmk.files import guard
from pyhmmk.files.reading import keeping_pipes


@contextmanager
def recording_inputs():
    """As in a command. Yields the paths that the guard has been told of."""
    with guard.guarding(), keeping_pipes():
        yield guard._LEDGERS[-1].unexamined
