"""A real scheduler and two worker processes, on loopback."""

import logging
import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

from pyhmmk import HMM, HMMClassifier, Recogniser
from pyhmmk.corpus import corpus, samples, utterances
from pyhmmk.formats.feature_file import read_features
from pyhmmk.parallel.workers import map_reduce

distributed = pytest.importorskip("distributed")
from pyhmmk.parallel import cluster  # noqa: E402

TRAIN = "-I all.mlf -S train.scp -H ml/hmmdefs -M OUT list"
COMMANDS = [
    f"HERest -T 1 {TRAIN}",
    f"HERest -T 1 -u a -C adapt.cfg -h *%.fea -K OUT {TRAIN}",
    f"HERest -u stw -C semi.cfg -K OUT {TRAIN}",
    f"HDisc -i 2 {TRAIN}",
    f"HDisc -i 2 --criterion mpe --held-out test.scp {TRAIN}",
    "HVite -T 1 -m -n 2 -z lat -l OUT -w loop.slf -H ml/hmmdefs -S test.scp dict list",
    "HCopy -C delta.cfg " + " ".join(f"{n}.fea OUT/{n}.fea" for n in range(20)),
]


def started(n_workers):
    ports = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        silence_logs=logging.CRITICAL,
        **ports,
    )


@pytest.fixture(scope="module")
def client():
    with started(2) as local, distributed.Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def outputs(run, n_errors, monkeypatch):
    """Runs a command on many small tasks, and returns all that it printed and wrote."""
    monkeypatch.setattr(utterances, "TASK_BYTES", 600)
    monkeypatch.setattr(samples, "BATCH_FRAMES", 90)
    Path("delta.cfg").write_text("TARGETKIND = USER_D")
    Path("adapt.cfg").write_text("TRANSKIND = CMLLR SPLITTHRESH = 5")
    Path("semi.cfg").write_text("SPLITTHRESH = 5")

    def outputs(command, *options):
        done = run(*command.split(), *options)
        written = {path.name: path.read_bytes() for path in Path("OUT").iterdir()}
        for name in written:
            Path("OUT", name).unlink()
        assert written
        return done.out, done.err, written

    return outputs


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[:28])
def test_workers_give_the_bytes_of_threads(client, outputs, command):
    assert outputs(command, "--scheduler", client.scheduler.address) == outputs(command)


def test_the_local_scheduler_has_no_port():
    psutil = pytest.importorskip("psutil")

    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = (socket for process in processes for socket in process.net_connections())
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    from pyhmmk.parallel.cluster import connected
    from pyhmmk.parallel.workers import ordered_map

    before = listening()
    with connected("local", 2) as cluster:
        assert list(ordered_map(abs, [-1, -2], cluster)) == [1, 2]
        assert listening() == before


def test_scheduler_local_starts_its_own(outputs):
    assert outputs(COMMANDS[0], "--scheduler", "local", "--threads", 2) == outputs(COMMANDS[0])


@pytest.mark.parametrize("command", [COMMANDS[0], COMMANDS[2]], ids=["HERest", "HDisc"])
def test_a_worker_may_die_in_the_middle_of_a_pass(client, outputs, tmp_path, command):
    client.wait_for_workers(2)
    victim, mark = min(client.nthreads()), tmp_path / "killed"

    class Killer(distributed.WorkerPlugin):
        def setup(self, worker):
            self.is_victim = worker.address == victim

        def transition(self, key, start, finish, **_):
            # By its first merge, it holds statistics that no other worker has.
            if self.is_victim and key.startswith("merged") and finish == "executing":
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer(), "killer")
    assert outputs(command, "--scheduler", client.scheduler.address) == outputs(command)
    assert mark.exists()
    client.unregister_worker_plugin("killer")


@pytest.mark.parametrize("n_items", [1, 7, 16, 37, 100])
def test_blocks_merge_along_the_same_tree(client, n_items):
    def tree(workers):
        notes = []
        job = lambda n: (n, -n), lambda *pair: pair, range(n_items)
        return map_reduce(*job, workers, notes.append), notes

    assert tree(cluster.Cluster(client)) == tree(1)


def test_python_takes_a_client(client, n_errors, rng, monkeypatch):
    monkeypatch.setattr(corpus, "BATCH_FRAMES", 300)
    monkeypatch.setattr(cluster, "LEAST_KEPT_BYTES", 1000)
    X, y = [read_features(f"{n}.fea").frames for n in range(60)], rng.integers(2, size=60)
    here, there = (
        HMMClassifier(2, 1, max_iter=2).fit(X, y, client=own).predict_proba(X)
        for own in (None, client)
    )
    assert np.array_equal(here, there)
    here, there = (HMM(2, topology="linear", tol=0.01).fit(X, client=own) for own in (None, client))
    assert np.array_equal(here.means_, there.means_)
    recogniser, paths = Recogniser.load("ml/hmmdefs", "dict"), ["0.fea", Path("1.fea")]
    expected = [recogniser.recognise(path, recogniser.compile("loop.slf")) for path in paths]
    assert list(recogniser.recognise_files(paths, "loop.slf", client=client)) == expected
    mixed = recogniser.recognise_files(
        ["loop.slf", *paths], "loop.slf", client=client, strict=False
    )
    assert "loop.slf" in str(next(mixed).error) and list(mixed) == expected


def test_faults_of_the_cluster_are_named(client, run, n_errors, monkeypatch):
    def refusal(address):
        return run(*COMMANDS[0].split(), "--scheduler", address, status=1).err

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in refusal(f"127.0.0.1:{silent.getsockname()[1]}")
    with started(0) as empty:
        assert "has had no worker" in refusal(empty.scheduler_address)
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "__version__", "0.0.1")
        assert "workers need pyhmmk 0.0.1" in refusal(client.scheduler.address)
    Path("elsewhere").mkdir()
    elsewhere = os.path.abspath("elsewhere")  # as if the workers' disk had no such files
    monkeypatch.setattr(
        cluster.Cluster, "_folder", property(lambda _: elsewhere, lambda *_: None), False
    )
    assert "cannot use 0.fea" in refusal(client.scheduler.address)
    assert not Path("OUT").exists()
