"""What a user's machine may lack. In CI, lacking it is a failure."""

import os
from importlib import import_module
from importlib.util import find_spec

import pytest


def lacking(reason):
    if os.environ.get("PYHMMK_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def extra(module, name):
    if not find_spec(module):
        lacking(f"{module} is not installed; it comes with the extra [{name}]")
    return import_module(module)
