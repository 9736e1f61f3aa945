"""Builds the Cython extensions, and installs tools/ as the package pyhmmk_tools."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

KERNELS = Path("pyhmmk/kernels")
VECTOR_CODE = KERNELS / "simd"
CHECK_BOUNDS = os.environ.get("PYHMMK_CHECK_BOUNDS") == "1"


def extension(source: Path) -> Extension:
    c_sources = [str(VECTOR_CODE / "simd.c")] if source.stem == "scoring" else []
    return Extension(
        f"pyhmmk.kernels.{source.stem}",
        [str(source), *c_sources],
        include_dirs=[str(VECTOR_CODE)],
        depends=[str(header) for header in sorted(VECTOR_CODE.glob("*.h"))],
        # Contraction is what turns the vector code into fused multiply-adds.
        extra_compile_args=["-O2", "-g0", "-ffp-contract=fast"],
    )


setup(
    packages=[
        *find_packages(include=["pyhmmk", "pyhmmk.*"]),
        "pyhmmk_tools",
        *(f"pyhmmk_tools.{name}" for name in find_packages("tools")),
    ],
    package_dir={"pyhmmk": "pyhmmk", "pyhmmk_tools": "tools"},
    package_data={"pyhmmk": ["py.typed", "kernels/*.pyi"]},
    include_package_data=False,
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        [extension(source) for source in sorted(KERNELS.glob("*.pyx"))],
        build_dir="build/checked" if CHECK_BOUNDS else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECK_BOUNDS,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
)
