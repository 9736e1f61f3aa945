"""Small files that ask for everything are refused, by a process that may have 1 GB."""

import resource
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

TYPED = Path(__file__).parent / "samples/typed"
DOUBLING = "$v0 = A | B;\n" + "".join(f"$v{n + 1} = $v{n} $v{n};\n" for n in range(60)) + "($v60)"
NESTED = "SUBLAT=s0\nN=1 L=0\nI=0 W=A\n.\n" + "".join(
    f"{f'SUBLAT=s{n + 1}' * (n < 60)}\nN=2 L=1\nI=0 L=s{n}\nI=1 L=s{n}\nJ=0 S=0 E=1\n.\n"
    for n in range(61)
)
CYCLE = "N=4 L=4\nI=0 W=A\nI=1\nI=2\nI=3 W=B\nJ=0 S=0 E=1\nJ=1 S=1 E=2\nJ=2 S=2 E=1\nJ=3 S=2 E=3\n"
RECOGNISE = "HVite -H models.mmf -w bomb words.dict models.list models.list"
CASES = {
    "frames": (struct.pack(">iihh", 2_000_000_000, 100_000, 156, 9), "HList bomb", "truncated"),
    "grammar": (DOUBLING.encode(), "HParse bomb out", "expand"),
    "sub-lattices": (NESTED.encode(), RECOGNISE, "expand"),
    "cycle": (CYCLE.encode(), RECOGNISE, "without consuming a frame"),
    "brackets": (b"(" * 100_000, "HParse bomb out", "nest"),
    "include": (b'#include "bomb"\n' * 2, "HList -C bomb bomb", "include"),
    "states": (
        b"~o <VECSIZE> 1 <USER> ~h a <BEGINHMM> <NUMSTATES> 2000000000",
        "HHEd -H bomb /dev/null models.list",
        "states",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_with_its_cause(tmp_path, case):
    data, command, cause = CASES[case]
    shutil.copytree(TYPED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "bomb").write_bytes(data)
    done = subprocess.run(
        command.split(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
