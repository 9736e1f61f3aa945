import re
from pathlib import Path

ROW = re.compile(r"^(ML|CLL|margin) +([\d.]+)% +([\d.]+)-([\d.]+)% +(\d+) of 600$", re.MULTILINE)


def test_the_table_agrees_with_hresults_and_discriminative_training_wins(run, tmp_path):
    out = run("demo", "my work").out
    assert Path.cwd() == tmp_path
    rows = {name: list(map(float, numbers)) for name, *numbers in ROW.findall(out)}
    for name, folder in (("ML", "ml"), ("CLL", "cll"), ("margin", "mm")):
        accuracy, low, high, n_errors = rows[name]
        assert 90 < low < accuracy <= high
        words = ["-I", "my work/test.mlf", "my work/init/hmmlist", f"my work/{folder}/rec.mlf"]
        assert f"S={n_errors:.0f}, N=600]" in run("HResults", *words).out
    assert max(rows["CLL"][-1], rows["margin"][-1]) < rows["ML"][-1]
    train, test = (
        set(Path(f"my work/{part}.scp").read_text().split()) for part in ("train", "test")
    )
    assert len(train) == 2400 and not train & test


def test_with_no_folder_it_runs_and_leaves_nothing_behind(run, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("pyhmmk_tools.demo.write_corpus", lambda: Path("made").touch())
    # With no corpus the first tool fails, which must end the chain.
    result = run("demo", status=1)
    assert result.out == "$ HCopy -C code.cfg -S code.scp\n"
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_refused(run, tmp_path):
    (tmp_path / "train.scp").write_text("mine")
    assert "not empty" in run("demo", ".", status=1).err
    assert (tmp_path / "train.scp").read_text() == "mine"
