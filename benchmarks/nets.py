"""Training a hybrid's net on AN4, on the CPUs and on a GPU if there is one."""

from functools import partial

import an4
from harness import OUR_PROGRAMS, Session, Table

from pyhmmk.parallel.workers import available_cpus

NETS = {"The default net": "", "With `--units 1024`": "--units 1024"}
N_PASSES = 2, 6


def run(session: Session) -> Table:
    cuda, session = session.peer_module("torch").cuda, an4.trained(session).at_most(1)
    devices = {f"{available_cpus()} CPUs": "cpu"}
    devices |= {cuda.get_device_name(): "cuda"} if cuda.is_available() else {}
    paths = (session.folder / "train.scp").read_text().splitlines(keepends=True)
    (session.folder / "net.scp").write_text("".join(paths[:: 20 if session.is_quick else 1]))
    rows, (few, many) = [], N_PASSES
    for title, options in list(NETS.items())[: len(devices)]:
        for name, device in devices.items():
            rest = an4.command(f"{options} -o ours/net {an4.TRAINING} {an4.LIST}", "net.scp")
            lines = {n: f"HHybrid train --device {device} -i {n} {rest}" for n in N_PASSES}
            calls = {
                n: partial(session.call, OUR_PROGRAMS, lines[n], available_cpus()) for n in lines
            }
            seconds = session.medians(calls, wall=True)
            further = (seconds[many] - seconds[few]) / (many - few)
            rows.append([title, name, f"{seconds[few]:.1f}", f"{further:.2f}"])
    return Table(
        "Wall seconds of `HHybrid train`; one run. A further pass is the difference between runs "
        f"of {few} and {many}, shared out.",
        ["Net", "Device", f"A run of {few} passes", "A further pass"],
        rows,
    )
