import pytest

from pyhmmk.parallel import workers

QUOTA, PERIOD = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("files", "n_cpus"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({QUOTA: "-1\n", PERIOD: "100000\n"}, 64),
        ({QUOTA: "50000\n", PERIOD: "100000\n"}, 1),
    ],
)
def test_threads_keep_within_a_containers_quota(tmp_path, monkeypatch, files, n_cpus):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(workers, "CONTROL_GROUP", str(tmp_path))
    monkeypatch.setattr(workers.os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert workers.available_cpus() == n_cpus
