import tarfile


def small_an4(archive, folder):
    """Every second training speaker, and four test speakers."""
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    for part, chosen in (("train", slice(None, None, 2)), ("test", slice(4))):
        path = next(folder.rglob(f"an4_{part}.fileids"))
        names = path.read_text().split()
        speakers = list(dict.fromkeys(name.split("/")[1] for name in names))[chosen]
        path.write_text("".join(f"{name}\n" for name in names if name.split("/")[1] in speakers))


def test_adapting_without_transcripts_lowers_the_error(experiment, shared, tmp_path):
    small_an4(shared / "corpora/an4/an4.tar.xz", tmp_path / "an4")
    grid = ("--mixtures", "1", "--criteria", "", "--hybrids", "")
    done = experiment("an4", "an4", grid=grid)
    for method in ("cmllr", "mllr", "both"):
        assert done.results[f"{method}-1", "word_error"] < done.results["tri-1", "word_error"]
    assert done.results["best", "dev_word_error"] == done.results["best-adapted", "dev_word_error"]
    transforms = sorted(done.work.glob("full/tri-1/adaptation/*.both"))
    assert len(transforms) == 4
    assert all(f"{path.stem}.cmllr" in path.read_text() for path in transforms)
    assert "words.mlf" not in (done.work / "log/7-adapt_to_speakers.log").read_text()

    alone = experiment("an4", "an4", "--adapt", "both", grid=grid).results
    assert alone["both-1", "word_error"] == done.results["both-1", "word_error"]
    assert ("cmllr-1", "word_error") not in alone
    assert ("best-adapted", "word_error") not in experiment(
        "an4", "an4", "--adapt=", grid=grid
    ).results


def test_an_unknown_adaptation_is_refused(experiment):
    assert "not 'map'" in experiment("an4", ".", "--adapt", "map", grid=(), status=2).stderr


def test_the_tutorials_triphones_and_bigram_each_lower_the_error(experiment, shared, tmp_path):
    small_an4(shared / "corpora/an4/an4.tar.xz", tmp_path / "an4")
    results = experiment("an4", "an4", grid=(), script="tutorial.sh").results
    systems = "tri-4-bigram", "mono-1-bigram", "mono-1-loop"
    best, middle, worst = (results[system, "word_error"] for system in systems)
    assert best < middle < worst < 50
