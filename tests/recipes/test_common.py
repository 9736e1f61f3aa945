import subprocess
from pathlib import Path

import pytest

from pyhmmk.evaluate.intervals import wilson_interval

COMMON = Path(__file__).parents[2] / "recipes" / "common.sh"
STAGES = """
A=1 B=1
parse_options "A B" "$@"
mkdir -p log; WORK=. STAGE_NUMBER=0 STAGE_KEY=
first() { echo "first $A" >>ran; }
second() { [[ $B != bad ]]; echo "second $B" >>ran; }
third() { echo third >>ran; }
stage first "$A"; stage second "$B"; stage third
"""


@pytest.fixture
def shell(tmp_path):
    def shell(script, *words, status=0):
        command = ["bash", "-c", f'source "{COMMON}"\n{script}', "recipe", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return shell


@pytest.fixture
def stages(shell, tmp_path):
    def stages(*words, status=0):
        (tmp_path / "ran").write_text("")
        shell(STAGES, *words, status=status)
        return (tmp_path / "ran").read_text().splitlines()

    return stages


def test_only_stages_from_a_changed_setting_on_are_run_again(stages):
    assert stages() == ["first 1", "second 1", "third"]
    assert stages() == []
    assert stages("--b", "two words") == ["second two words", "third"]
    assert stages("--a=2") == ["first 2", "second 1", "third"]


def test_a_failed_stage_stops_at_once_and_leaves_nothing_stale(stages, tmp_path):
    stages()
    (tmp_path / "results.tsv").touch()
    assert stages("--b", "bad", status=1) == []
    assert not (tmp_path / "results.tsv").exists()
    assert stages() == ["second 1", "third"]


def test_deleting_a_marker_runs_that_stage_and_the_later_ones(stages, tmp_path):
    stages()
    (tmp_path / "log" / "2.done").unlink()
    assert stages() == ["second 1", "third"]


@pytest.mark.parametrize("words, cause", [(["--c", "1"], "unknown option --c"), (["--a"], "value")])
def test_bad_options_are_refused(shell, words, cause):
    assert cause in shell(STAGES, *words, status=2).stderr


@pytest.mark.parametrize("hits", [(0, 0), (97, 88), (100, 100)])
def test_pooled_accuracy_has_the_librarys_interval(shell, tmp_path, hits):
    for name, n in zip("ab", hits, strict=True):
        (tmp_path / name).write_text(f"SENT: %Correct={n}.00 [H={n}, S={100 - n}, N=100]\n")
    rows = shell("accuracy_rows ml a b").stdout.splitlines()
    got = {metric: float(value) for _, metric, value in map(str.split, rows)}
    low, high = wilson_interval(sum(hits), 200)
    expected = {
        "accuracy": sum(hits) / 2,
        "accuracy_low": 100 * low,
        "accuracy_high": 100 * high,
        "errors": 200 - sum(hits),
        "samples": 200,
    }
    assert got == pytest.approx(expected, abs=0.006)
