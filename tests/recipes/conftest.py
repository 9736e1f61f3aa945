import csv
import subprocess
from pathlib import Path

import pytest

RECIPES = Path(__file__).parents[2] / "recipes"
SMALL = ("--states", "2", "--mixtures", "1", "--systems", "ml")


@pytest.fixture
def experiment(tmp_path):
    """Run a recipe into "my work"; by default, ML alone at one small size."""

    def experiment(name, corpus, *words, status=0, grid=SMALL, script="run.sh"):
        command = [RECIPES / name / script, *grid, *words, corpus, "my work"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        done.work = tmp_path / "my work"
        if not status:
            with open(done.work / "results.tsv") as table:
                rows = csv.DictReader(table, delimiter="\t")
                done.results = {(row["system"], row["metric"]): float(row["value"]) for row in rows}
        return done

    return experiment
