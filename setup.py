"""Builds the Cython extensions, and installs tools/ and data/ as the package pyhmmk_tools.

PYHMMK_CHECK_BOUNDS=1 builds kernels that check every index. PYHMMK_SKIP_KERNELS=1 builds none: the
Makefile installs that way and then builds them in place, where unchanged ones are kept.
"""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

KERNELS = Path("pyhmmk/kernels")
VECTOR_CODE = KERNELS / "simd"
CHECK_BOUNDS = os.environ.get("PYHMMK_CHECK_BOUNDS") == "1"
BUILD = "build/checked" if CHECK_BOUNDS else "build/release"
N_JOBS = os.cpu_count() or 1
# Cython's memoryview support is most of a small kernel's C, so it is compiled once for all.
RUNTIME = "_cython_runtime"


def extension(source: Path) -> Extension:
    c_sources = [str(VECTOR_CODE / "simd.c")] if source.stem == "scoring" else []
    return Extension(
        f"pyhmmk.kernels.{source.stem}",
        [str(source), *c_sources],
        include_dirs=[str(VECTOR_CODE)],
        depends=[str(header) for header in sorted(VECTOR_CODE.glob("*.h"))],
        # Contraction is what turns the vector code into fused multiply-adds.
        extra_compile_args=["-O2", "-g0", "-ffp-contract=fast", "-fno-math-errno"],
    )


def kernels() -> list[Extension]:
    runtime = Extension(
        f"pyhmmk.kernels.{RUNTIME}",
        [str(KERNELS / f"{RUNTIME}.c")],
        extra_compile_args=["-O2", "-g0"],
    )
    return cythonize(
        [runtime, *(extension(source) for source in sorted(KERNELS.glob("*.pyx")))],
        build_dir=f"{BUILD}/cython",
        nthreads=N_JOBS,
        shared_utility_qualified_name=runtime.name,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECK_BOUNDS,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "show_performance_hints": not CHECK_BOUNDS,  # it would flag every index
        },
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        packages=[
            *find_packages(include=["pyhmmk", "pyhmmk.*"]),
            "pyhmmk_tools",
            "pyhmmk_tools.data",
            *(f"pyhmmk_tools.{name}" for name in find_packages("tools")),
        ],
        package_dir={"pyhmmk": "pyhmmk", "pyhmmk_tools": "tools", "pyhmmk_tools.data": "data"},
        package_data={
            "pyhmmk": ["py.typed", "kernels/*.pyi", "data/english/**/*"],
            "pyhmmk_tools.data": ["digits.npz", "README.md"],
        },
        include_package_data=False,
        options={"build": {"build_base": BUILD}, "build_ext": {"parallel": N_JOBS}},
        ext_modules=[] if os.environ.get("PYHMMK_SKIP_KERNELS") == "1" else kernels(),
    )
