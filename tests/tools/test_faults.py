"""Kills, Ctrl-C, full disks and hostile names: earlier files stay whole, and sets never mix."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from resource import RLIMIT_FSIZE, getrlimit, setrlimit

import numpy as np
import pytest

from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.model.kinds import ParameterKind
from pyhmmk_tools.dispatch import load

DATA = "-I all.mlf -S all.scp"
IN_PLACE = "-H out/macros -H out/hmmdefs init/hmmlist"
# Each changes several files of out/, the first of which is needed to use the others.
SETS = {
    f"HERest {DATA} -s out/stats {IN_PLACE}": "macros",
    f"HRest --all -i 1 {DATA} {IN_PLACE}": "macros",
    f"HDisc -i 1 {DATA} {IN_PLACE}": "macros",
    f"HHEd {IN_PLACE.replace('init', 'split.hed init')}": "macros",
    f"HInit --all -i 1 {DATA} -M out proto": "hmmdefs",
    "HCompV -f 0.1 -S all.scp -M out proto": "proto",
    "train data --states 2 --mixtures 1 --criterion ml -o out": "hmmdefs",
    "features data/a/0.fea data/b/1.fea --deltas 1 -o out": "features.scp",
}


def tool_name(command):
    return command.split()[0]


def files(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def restore(contents):
    for path in files("out"):
        os.unlink(path)
    for path, data in contents.items():
        Path(path).write_bytes(data)


def status_of(command):
    name, *words = command.split()
    return load(name)(words)


@pytest.fixture
def work(run, rng):
    """Data, and a function that fills out/ with what a command is to replace."""
    names = [f"data/{'ab'[number % 2]}/{number}" for number in range(8)]
    for number, name in enumerate(names):
        frames = rng.normal(number % 2 / 4, 1, (12, 2)).astype(np.float32)
        write_features(f"{name}.fea", Features(frames, 100_000, ParameterKind("USER")))
    texts = {
        "all.scp": "".join(f"{name}.fea\n" for name in names),
        "all.mlf": "#!MLF!#\n" + "".join(f'"{name}.lab"\n{name[5]}\n.\n' for name in names),
        "split.hed": "MU 2 {*.state[2].mix}\nAT 2 3 0.7 {a.transP}",
        "dict": "a a\nb b\n",
        "grammar": "( a | b )",
        "empty": "",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    run("proto", "--states", 2, "-S", "all.scp")
    run(*f"HInit --all -i 0 {DATA} -M init proto".split())

    def prepare(command):
        if tool_name(command) == "train":
            run(*command.split(), "--states", 1, "--deltas", 1)
        elif tool_name(command) == "features":
            run(*command.split(), "--deltas", 0)
        else:
            Path("tie.hed").write_text("TI shared {*.transP}")
            run("HHEd", "-H", "init/hmmdefs", "-w", "out/hmmdefs", "tie.hed", "init/hmmlist")
            macros, mark, hmms = Path("out/hmmdefs").read_text().partition("~h")
            Path("out/macros").write_text(macros)
            Path("out/hmmdefs").write_text(mark + hmms)
        return files("out")

    return prepare


@contextmanager
def largest_file(n_bytes):
    limits = getrlimit(RLIMIT_FSIZE)
    setrlimit(RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        setrlimit(RLIMIT_FSIZE, limits)


@contextmanager
def started(words, **options):
    """In a process group of its own, as a terminal's foreground job is."""
    with subprocess.Popen(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("command", SETS, ids=tool_name)
def test_a_full_disk_leaves_a_set_of_files_as_it_was(work, capsys, command):
    old = work(command)
    assert status_of(command) == 0
    sizes = {len(data) for path, data in files("out").items() if old.get(path) != data}
    assert len(sizes) > 1
    restore(old)
    for size in sizes:
        with largest_file(size - 1):
            assert status_of(command) == 1
        assert os.strerror(errno.EFBIG) in capsys.readouterr().err
        assert files("out") == old


@pytest.mark.parametrize("command", SETS, ids=tool_name)
def test_a_stop_at_any_rename_leaves_no_mix(work, monkeypatch, command):
    old = work(command)
    rename, moments = os.replace, []

    def watched(source, target):
        rename(source, target)
        moments.append(files("out"))  # what a kill would leave
        if len(moments) == n_renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", watched)
    for n_renames in count(1):  # noqa: B007
        moments.clear()
        if status_of(command) == 0:
            break
        assert files("out") == old
    new = files("out")
    assert len(moments) > 1
    assert not [path for path in new if path.endswith((".old", ".partial"))]
    for moment in moments:
        assert set(old.values()) <= set(moment.values())
        named = {path: data for path, data in moment.items() if path in new}
        assert named.items() <= old.items() or named.items() <= new.items()
        assert named in (old, new) or f"out/{SETS[command]}" not in named


@pytest.mark.parametrize(
    "command",
    [
        "proto -S all.scp -o result",
        "HCopy data/a/0.fea result",
        "HQuant -n 1 2 -S all.scp result",
        "HClassify -H init/hmmdefs -S all.scp -i result init/hmmlist",
        "HVite -a -H init/hmmdefs -I all.mlf -S all.scp -i result dict init/hmmlist",
        "HLEd -i result empty all.mlf",
        "HDMan result dict",
        "HParse grammar result",
        "HBuild init/hmmlist result",
        "HLStats -b result init/hmmlist all.mlf",
        f"HLargeMargin -i 1 {DATA} -H init/hmmdefs -o result init/hmmlist",
        "HTag train dict -o result",
        "convert --to npz init/hmmdefs result",
        "predict init data -o result",
    ],
    ids=tool_name,
)
def test_a_full_disk_spares_an_earlier_result(work, run, command):
    run(*command.split())
    old = files()
    with largest_file(4):
        failed = run(*command.split(), status=1)
    assert f"error: result: {os.strerror(errno.EFBIG)}" in failed.err
    assert files() == old


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_device_gets_one_line(work, run):
    assert "error: /dev/full: " in run("HParse", "grammar", "/dev/full", status=1).err
    buffered = {**os.environ, "PYTHONUNBUFFERED": ""}
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            ["HList", "data/a/0.fea"], stdout=full, stderr=subprocess.PIPE, text=True, env=buffered
        )
    assert (done.returncode, done.stderr) == (1, f"HList: error: {os.strerror(errno.ENOSPC)}\n")


def test_training_killed_at_random_moments_can_be_run_again(work, rng):
    command = f"HERest -T 1 {DATA} {IN_PLACE}"
    old = work(command)
    assert status_of(command) == 0
    new = files("out")
    for delay in rng.uniform(0, 0.006, 3):
        restore(old)
        with started(command.split()) as process:
            assert process.stdout.readline()
            time.sleep(delay)
        left = files("out")
        if "out/macros" in left:
            assert {path: left[path] for path in old} in (old, new)
            assert status_of(command) == 0
        else:
            assert set(old.values()) <= set(left.values())


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_in_the_middle_of_a_result_leaves_nothing(work, run, rng, threads):
    frames = rng.normal(size=(30_000, 2)).astype(np.float32)
    write_features("long.fea", Features(frames, 100_000, ParameterKind("USER")))
    # With such names the trace overfills its pipe, so the tool cannot finish first.
    Path("many.scp").write_text(f"{'folder/' * 500}a.fea=long.fea\n" * 100)
    run("HParse", "grammar", "net")
    Path("result").write_text("#!MLF!#\n")
    old = files()
    command = f"HVite -T 1 --threads {threads} -w net -S many.scp -H init/hmmdefs -i result"
    with started([*command.split(), "dict", "init/hmmlist"]) as process:
        assert any(b"File: " in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b""  # which also waits for any workers
    assert process.returncode in (-signal.SIGINT, 130)
    assert files() == old


@pytest.mark.parametrize("command", ["HERest list", "pyhmmk train data"])
def test_ctrl_c_during_imports_is_silent(tmp_path, command):
    (tmp_path / "numpy.py").write_text(
        "import signal\n"
        "try: signal.raise_signal(signal.SIGINT)\n"
        "except BaseException: raise ImportError('as from a compiled module')\n"
    )
    with started(command.split(), env={**os.environ, "PYTHONPATH": str(tmp_path)}) as process:
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == -signal.SIGINT


def test_ctrl_c_does_not_wait_for_a_long_compiled_call(tmp_path):
    script = """if True:
        import hashlib, os, signal, threading
        from pyhmmk.files.writing import replacing
        from pyhmmk_tools.cli.interrupts import run_interruptibly

        def command():
            with replacing("result"):
                threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
                hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

        run_interruptibly(command)
    """
    with started([sys.executable, "-c", script], cwd=tmp_path) as process:
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode in (130, -signal.SIGINT)
    assert not files(tmp_path)


@pytest.mark.parametrize("name", ["../escaped", "{}/escaped"])
def test_names_stay_in_the_output_folder(work, tmp_path, name):
    name = name.format(tmp_path)
    texts = {
        "bad.mmf": Path("init/hmmdefs").read_text().replace('"a"', f'"{name}"'),
        "bad.list": f"{name}\nb\n",
        "bad.mlf": f'#!MLF!#\n"{name}.lab"\na\n.\n',
        "bad.scp": f"{name}.fea=data/a/0.fea\n",
        "bad.ark": f"{name} [\n 1 2 ]\n",
        "clone.hed": "CL clones",
        "clones": f"a\nb\n{name}-a+b\n",
        "distinct.cfg": "KEEPDISTINCT = T",
    }
    for path, text in texts.items():
        Path(path).write_text(text)
    old = files()
    statuses = {
        f"HCompV -o {name} -S all.scp -M out proto": 1,
        f"HInit -o {name} -S all.scp -M out proto": 1,
        "HHEd -C distinct.cfg -H init/hmmdefs -M out clone.hed init/hmmlist": 1,
        "HCompV -c out -k %%%%%%%%%%* -S bad.scp": int(name.startswith("..")),
        "convert bad.ark out/": 1,
        "HLEd empty bad.mlf": 1,
        "HLEd -l out empty bad.mlf": 0,
        "HHEd -H bad.mmf -M out empty bad.list": 0,
        "HClassify -H init/hmmdefs -l out -S bad.scp init/hmmlist": 0,
    }
    assert {command: status_of(command) for command in statuses} == statuses
    assert {path: data for path, data in files().items() if not path.startswith("out/")} == old
    assert not list(tmp_path.parent.glob("escaped*"))
