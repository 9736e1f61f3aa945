"""Builds the Cython extensions, and installs tools/ and data/ as the package pyhmmk_tools.

PYHMMK_CHECK_BOUNDS=1 builds kernels that check every index. PYHMMK_SKIP_KERNELS=1 builds none: the
Makefile installs that way and then builds them in place, where unchanged ones are kept.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

KERNELS = Path("pyhmmk/kernels")
VECTOR_CODE = KERNELS / "simd"
CHECK_BOUNDS = os.environ.get("PYHMMK_CHECK_BOUNDS") == "1"
BUILD = "build/checked" if CHECK_BOUNDS else "build/release"
N_JOBS = os.cpu_count() or 1
# Cython's memoryview support is most of a small kernel's C, so it is compiled once for all.
RUNTIME = "_cython_runtime"

MINGW_FLAGS = [
    "-DMS_WIN64=",  # Python's header defines it only for MSVC, and sizes its integers by it
    "-DNDEBUG",
    # GCC spills AVX vectors with aligned moves, but on Windows does not align the stack for them.
    "-Wa,-muse-unaligned-vector-move",
]
NEEDS_MINGW = """On Windows, pyhmmk needs the 64-bit GCC of MinGW-w64, version 12 or later.
MSVC cannot compile it, because it lacks GCC's vector extensions. {fault}
Install MSYS2, run `pacman -S mingw-w64-ucrt-x86_64-gcc` there, and put C:\\msys64\\ucrt64\\bin
first in PATH. docs/install.md has the details."""


def asked(compiler: list[str], question: str) -> str:
    return subprocess.run([*compiler, question], capture_output=True, text=True).stdout.strip()


def check_mingw(name: str) -> None:
    if not (gcc := shutil.which(name)):
        raise PlatformError(NEEDS_MINGW.format(fault=f"There is no {name} in PATH."))
    target, version = asked([gcc], "-dumpmachine"), asked([gcc], "-dumpversion")
    if target != "x86_64-w64-mingw32" or int(re.split(r"\D", version)[0]) < 12:
        raise PlatformError(NEEDS_MINGW.format(fault=f"{gcc} is version {version} for {target}."))


class BuildKernels(build_ext):
    def run(self) -> None:
        if sys.platform == "win32":
            check_mingw(os.environ.get("CC", "gcc"))
            self.compiler = "mingw32"
        super().run()

    def build_extensions(self) -> None:
        # The compiler is asked, not the system, so that a cross build gets the same flags.
        if asked(self.compiler.compiler_so, "-dumpmachine").endswith("mingw32"):
            for each in self.extensions:
                each.extra_compile_args = [*each.extra_compile_args, *MINGW_FLAGS]
                each.extra_link_args = ["-static-libgcc"]  # Python does not look in PATH for DLLs
        super().build_extensions()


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
        nthreads=0 if sys.platform == "win32" else N_JOBS,  # its pool hung under pip on wine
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
        cmdclass={"build_ext": BuildKernels},
        options={"build": {"build_base": BUILD}, "build_ext": {"parallel": N_JOBS}},
        ext_modules=[] if os.environ.get("PYHMMK_SKIP_KERNELS") == "1" else kernels(),
    )
