"""No command writes over an input, a protected file or a file of another kind."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyhmmk import HMMClassifier, InputError
from pyhmmk.files import guard
from pyhmmk.files import writing as files
from pyhmmk.formats.feature_file import Features, read_features, write_features
from pyhmmk.model.kinds import ParameterKind
from pyhmmk_tools.dispatch import COMMANDS, load

DATA = "-C cfg -I all.mlf -S all.scp"
MODELS = "-H init/hmmdefs"
NET = "--layers 1 --units 4 -i 1"
# In braces, each output that the user names; with a slash, a folder.
LINES = [
    "train data --states 2 --mixtures 1 --criterion ml -o {model/} --report {page}",
    "evaluate trained data --report {page}",
    "predict trained manifest.csv -o {table}",
    "adapt trained manifest.csv -o {personal/}",
    "align speech dict -o {aligned/} --mlf {mlf} --ctm {ctm} --phone-ctm {phones} "
    "--scores {scores} --report {page}",
    "proto -S all.scp -o {new}",
    "HCopy -C cfg -I all.mlf -i {mlf} data/a/0.fea {copy}",
    "HCopy -L labels -l {labs/} data/a/0.fea copy",
    "HList data/a/0.fea",
    "HQuant -n 1 2 -l a -L labels -S all.scp {codebook}",
    "HCompV -f 0.1 -S all.scp -M {flat/} proto",
    "HCompV -c {means/} -k data/%/* -S all.scp",
    f"HInit --all -i 1 {DATA} -M {{new/}} proto",
    f"HRest --all -i 1 {DATA} {MODELS} -M {{new/}} init/hmmlist",
    f"HDisc -i 1 {DATA} --held-out held.scp {MODELS} -M {{new/}} init/hmmlist",
    f"HClassify {MODELS} -S all.scp -i {{mlf}} --posteriors {{table}} init/hmmlist",
    f"HERest -L labels -S all.scp {MODELS} -M {{new/}} -s {{s}} --failures {{bad}} init/hmmlist",
    f"HERest {DATA} {MODELS} -p 1 -M {{parts/}} init/hmmlist",
    f"HERest -u a {DATA} {MODELS} -K {{xforms/}} -h data/%/* init/hmmlist",
    f"HERest -u stw {DATA} -C semi {MODELS} -K {{xforms/}} -M {{new/}} init/hmmlist",
    "HSmooth -H tied -M {new/} -s {s} init/hmmlist accs/HER1.acc accs/HER2.acc",
    f"HHEd {MODELS} -w {{edited}} empty init/hmmlist",
    "HLEd -d dict -i {mlf} -n {names} empty all.mlf",
    "HDMan -w init/hmmlist -n {phones} -l {log} {merged} dict",
    "HParse grammar {network}",
    "HLStats -b {bigram} -l {cover} init/hmmlist all.mlf",
    "lm dict --vocabulary init/hmmlist --test grammar -o {lm}",
    "LPlex -t -w init/hmmlist letters.arpa dict",
    "HSGen net dict",
    "HBuild -x net init/hmmlist {network}",
    f"HVite -w net {MODELS} -S all.scp -i {{mlf}} --failures {{bad}} dict init/hmmlist",
    f"HVite -w net {MODELS} -S all.scp -l {{results/}} -n 2 -z lat dict init/hmmlist",
    f"HVite -w net {MODELS} -S all.scp -i {{mlf}} --ctm {{ctm}} dict init/hmmlist",
    f"HDecode -w letters.arpa {MODELS} -S all.scp -i {{mlf}} --ctm {{ctm}} dict init/hmmlist",
    f"HDecode -w letters.arpa {MODELS} -S all.scp -l {{results/}} -z lat dict init/hmmlist",
    "HLRescore -f -i {mlf} --ctm {ctm} --failures {bad} dict timed.lat",
    "HLRescore -w -l {pruned/} dict timed.lat",
    "HResults -I all.mlf init/hmmlist labels/0.lab",
    f"HLargeMargin -i 1 {DATA} --held-out held.scp {MODELS} -o {{scorer}} init/hmmlist",
    f"HHybrid train {NET} {DATA} {MODELS} -o {{net.out}} -M {{new/}} init/hmmlist",
    f"HHybrid targets {DATA} {MODELS} -l {{targets/}} init/hmmlist",
    "HTag train dict --dev dev.conll -o {tagger.out}",
    "HTag tag tagger dev.conll -o {tagged}",
    "convert --to ark --script {script} all.scp {archive}",
    "convert all.scp {converted/}",
    "convert --to npz init/hmmdefs {packed}",
    "features data -o {features/}",
]
UNTRIED = {"demo", "transcribe"}  # one needs a new folder; test_transcriber.py has the other
UPDATES = {  # in place, as in HTK
    *((tool, "init/hmmdefs") for tool in ("HRest", "HDisc", "HERest", "HHEd", "HHybrid")),
    ("HCompV", "proto"), ("HInit", "proto"), ("HCopy", "data/a/0.fea"), ("HSmooth", "tied"),
}  # fmt: skip
OUTPUT = re.compile(r"\{(.*?)\}")
OPENED = []
sys.addaudithook(lambda event, details: event == "open" and OPENED and OPENED.append(details[0]))


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def status_of(line, **outputs):
    name, *words = OUTPUT.sub(lambda found: outputs.get(found[1], found[1]), line).split()
    return load(name)(words)


@pytest.fixture
def work(run, rng):
    names = [f"data/{'ab'[number % 2]}/{number}" for number in range(8)]
    for number, name in enumerate(names):
        frames = rng.normal(number % 2, 1, (12, 2)).astype(np.float32)
        write_features(f"{name}.fea", Features(frames, 100_000, ParameterKind("USER")))
    texts = {
        "all.scp": "".join(f"{name}.fea\n" for name in names[:6]),
        "held.scp": "".join(f"{name}.fea\n" for name in names[6:]),
        "all.mlf": "#!MLF!#\n" + "".join(f'"*/{name[7:]}.lab"\n{name[5]}\n.\n' for name in names),
        **{f"labels/{name[7:]}.lab": f"{name[5]}\n" for name in names},
        "manifest.csv": "path,label\n" + "".join(f"{name}.fea,{name[5]}\n" for name in names),
        "dict": "a a\nb b\n",
        "dev.conll": "a a\n",
        "timed.lat": "N=2 L=1\nI=0 t=0\nI=1 t=1 W=a\nJ=0 S=0 E=1\n",
        "grammar": "( a | b )",
        "cfg": "NATURALREADORDER = F",
        "semi": "SPLITTHRESH = 0",
        "empty": "\n",
        "tie": "JO 2 2.0\nTI pool {*.state[2-3].mix}\n",
        "speech/take.txt": "a b a",
    }
    for name, text in texts.items():
        files.write_bytes(name, text.encode())
    soundfile.write("speech/take.wav", rng.normal(0, 0.1, 16000), 8000)
    for line in (
        "proto --states 2 -S all.scp",
        f"HInit --all -i 0 {DATA} -M init proto",
        f"HHEd {MODELS} -w tied tie init/hmmlist",
        *(f"HERest {DATA} -H tied -p {part} -M accs init/hmmlist" for part in (1, 2)),
        "HParse grammar net",
        "lm dict -o letters.arpa",
        "HTag train dict -o tagger",
        "train data --states 2 --mixtures 1 --criterion ml -o trained",
    ):
        run(*line.split())


def test_every_command_is_tried():
    assert {line.split()[0] for line in LINES} == set(COMMANDS) - UNTRIED


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_no_output_can_be_an_input(work, line, monkeypatch, capsys, request):
    if line.startswith("HHybrid train"):
        request.getfixturevalue("torch")
    monkeypatch.setenv("PYHMMK_THREADS", "1")  # so that this process opens every file
    unnamed = []

    def watched(path, status):
        if path not in guard._LEDGERS[-1].by_path:
            unnamed.append(path)
        return guard.before_writing(path, status)

    monkeypatch.setattr(files, "before_writing", watched)
    before = contents()
    OPENED.append("")
    try:
        assert status_of(line) == 0
    finally:
        inputs = {os.path.relpath(path) for path in OPENED if isinstance(path, str | Path) and path}
        OPENED.clear()
    assert not unnamed, "these were not named to the guard before the work"
    after = contents()
    assert before.items() <= after.items()
    written = sorted(after.keys() - before.keys())
    assert status_of(line) == 0, "its own outputs may be replaced"
    inputs &= before.keys()
    assert inputs

    after = contents()
    for output in OUTPUT.findall(line):
        for victim in sorted(inputs):
            if output.endswith("/"):  # a link stands for a file of the same name in that folder
                made = next(name for name in written if name.startswith(output))
                os.rename(made, "aside")
                os.symlink(os.path.abspath(victim), made)
                status = status_of(line)
                os.replace("aside", made)
            else:
                status = status_of(line, **{output: victim})
            if status == 0 and (line.split()[0], victim) in UPDATES:
                Path(victim).write_bytes(before[victim])
                after = contents()
                continue
            assert status in (1, 2), (output, victim)
            assert contents() == after, (output, victim)
    capsys.readouterr()


@pytest.mark.parametrize("line", [x for x in LINES if re.search(r"[^/]\}", x)], ids=str.split)
def test_no_output_replaces_another_kind_or_another_output(work, line, capsys):
    outputs = [output for output in OUTPUT.findall(line) if not output.endswith("/")]
    Path("page.html").write_text("<!DOCTYPE html>")
    before = contents()
    for output in outputs:
        for victim in ("speech/take.wav", "trained/hmmdefs.ml", "tagger", "page.html"):
            is_same_kind = (output, victim) in {
                ("page", "page.html"), ("tagger.out", "tagger"),
                ("edited", "trained/hmmdefs.ml"),
            }  # fmt: skip
            if victim in before and not is_same_kind:
                assert status_of(line, **{output: victim}) == 1, (output, victim)
    if len(outputs) > 1:
        capsys.readouterr()
        assert status_of(line, **{outputs[0]: f"./{outputs[1]}"}) == 1
        assert "two outputs" in capsys.readouterr().err
    assert contents() == before


def test_a_forgotten_name_does_not_cost_the_first_log(work, run):
    Path("log.csv").write_text("x,y\n1,2\n")
    assert "would be lost" in run("predict", "trained", "-o", "log.csv", "data", status=1).err


def test_an_earlier_result_among_the_data_is_not_data(work, run):
    first = run("predict", "trained", "data", "-o", "data/a/results.csv").out
    assert run("predict", "trained", "data", "-o", "data/a/results.csv").out == first


def test_archives(work, run):
    np.savez("mine.npz", names=[1])
    run("convert", "all.scp", "features.npz")
    for source, target in ("all.scp", "mine.npz"), ("init/hmmdefs", "features.npz"):
        assert "other arrays" in run("convert", source, target, status=1).err
    run("convert", "all.scp", "features.npz.gz")
    run("convert", "--to", "npz", "features.npz.gz", os.devnull)
    run("convert", "features.npz.gz", "back/")
    assert np.array_equal(read_features("back/1.htk").frames, read_features("data/b/1.fea").frames)


def test_features_within_the_data_are_not_data(work, run):
    for _ in range(2):
        assert run("features", "data", "-o", "data/made").out.startswith("8 sequences")


def test_a_manifest_from_r_through_a_pipe(work):
    rows = '"path" "label"\n"1" "data/a/0.fea" "a"\n"2" "data/b/1.fea" "b"\n'
    line = ["pyhmmk", "evaluate", "trained", "/dev/stdin"]
    assert "0 of 2 wrong" in subprocess.check_output(line, input=rows, text=True)


def test_other_peoples_files_in_an_output_folder(work, run, rng):
    for name in ("a/hmmlist", "b/classifier.json", "c/model/hmmlist", "d/utterances.tsv"):
        files.write_bytes(name, b"mine\n")
    before = contents()
    for line in ("train data -o a", "train data -o b", "train data -o data"):
        run(*line.split(), status=1)
    for folder in "cd":
        run("align", "speech", "dict", "-o", folder, status=1)
    with pytest.raises(InputError, match="another tool"):
        HMMClassifier.load("trained").save("a")
    assert contents() == before


def test_updates_in_place(work, run):
    before = contents()
    run(*f"HERest -m 0 {DATA} {MODELS} init/hmmlist".split())
    Path("edit").write_text("RE c a")
    run("HLEd", "edit", "labels/0.lab")
    run("HCopy", "-e", 500_000, "data/a/0.fea", "data/a/0.fea")
    assert Path("init/hmmdefs").read_bytes() != before["init/hmmdefs"]
    assert Path("labels/0.lab").read_text() == "c\n"
    assert len(read_features("data/a/0.fea").frames) == 5


@pytest.mark.parametrize(
    "line",
    [
        "HCopy -S all.scp",
        "HDMan all.scp dict",
        "HDMan cfg dict",
        "HDMan -n dict out init/hmmlist",
        "HLStats -l all.scp init/hmmlist all.mlf",
        f"HVite -w net {MODELS} -S all.scp -i all.mlf dict init/hmmlist",
        "HCopy data/a/0.fea data/a/2.fea data/a/4.fea data/a/6.fea",
        "HCopy data/a/0.fea x data/b/1.fea x",
        "HCopy data/a/0.fea x data/b/1.fea data/a/0.fea",
        f"HClassify {MODELS} -l out init/hmmlist data/a/0.fea b/0.fea=data/b/1.fea",
        f"HVite -a -L labels -l labels -y lab {MODELS} dict init/hmmlist data/a/0.fea",
    ],
)
def test_slips_with_many_files(work, run, line):
    before = contents()
    run(*line.split(), status=1)
    assert contents() == before


@pytest.mark.parametrize("folds_case", [False, True])
def test_names_that_differ_in_case(work, run, monkeypatch, folds_case):
    if folds_case:
        exists = os.path.exists
        monkeypatch.setattr(os.path, "exists", lambda p: exists(p) or exists(str(p)[:-1] + "x"))
    result = run("HCopy", "data/a/0.fea", "x", "data/b/1.fea", "X", status=int(folds_case))
    assert ("are one file" in result.err) == folds_case == (not Path("x").exists())


@pytest.mark.parametrize(
    ("locked", "line", "cause"),
    [
        ("init/hmmdefs", f"HERest {DATA} {MODELS} init/hmmlist", "write-protected"),
        ("init", f"HERest {DATA} {MODELS} -M init/new init/hmmlist", "cannot be written"),
    ],
)
def test_protected_outputs_are_refused_before_the_work(work, locked, line, cause):
    as_user = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root may write anything, and setpriv is missing")
        as_user = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"]
    os.chmod(locked, 0o555)
    before = contents()
    done = subprocess.run([*as_user, *line.split(), "-T", "1"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True)
    assert contents() == before


def test_a_model_is_synced_before_it_replaces_another(work, run, monkeypatch):
    events, rename = [], os.replace
    monkeypatch.setattr(os, "fsync", lambda file: events.append(os.fstat(file).st_ino))
    monkeypatch.setattr(os, "replace", lambda *paths: (events.append("rename"), rename(*paths)))
    run(*f"HERest {DATA} {MODELS} init/hmmlist".split())
    assert events == [os.stat("init/hmmdefs").st_ino, "rename"]


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(work, run, closed):
    line = f"HERest -T 1 -m 9 {DATA} {MODELS} init/hmmlist -M"
    run(*line.split(), "open")
    assert subprocess.run(f"{line} closed {closed}", shell=True).returncode == 0
    assert Path("closed/hmmdefs").read_bytes() == Path("open/hmmdefs").read_bytes()


def test_a_packed_model_stays_packed(work, run):
    subprocess.run(["gzip", "init/hmmdefs"], check=True)
    for _ in range(2):
        run(*f"HERest {DATA} -H init/hmmdefs.gz -M new init/hmmlist".split())
    assert subprocess.check_output(["gzip", "-dc", "new/hmmdefs.gz"]).startswith(b"~o")


def test_align_keeps_its_model_when_the_new_one_cannot_be_written(work, run, monkeypatch):
    run("align", "speech", "dict", "-o", "out")
    before = contents()

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pyhmmk.formats.models.files.write_lines", full)
    run("align", "speech", "dict", "-o", "out", status=1)
    assert contents() == before


def test_align_runs_again_after_a_kill_but_spares_edits(work, run):
    script = """if True:
        import os, sys
        from pyhmmk_tools.align import TOOL
        rename = os.replace
        os.replace = lambda a, b: (rename(a, b), b.endswith("TextGrid") and os._exit(9))
        TOOL(sys.argv[1:])
    """
    words = ["speech", "dict", "-o", "out"]
    assert (
        subprocess.run([sys.executable, "-c", script, *words], capture_output=True).returncode == 9
    )
    shutil.copytree("out", "edited")
    run("align", *words)
    with open("edited/take.TextGrid", "a") as grid:
        grid.write("\n")
    assert "edited" in run("align", *words[:-1], "edited", status=1).err
