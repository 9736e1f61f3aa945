"""What the reference cases leave out of HERest's and HVite's adaptation."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk import Recogniser
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.models.files import load_models
from pyhmmk.model.kinds import ParameterKind

TRAIN = "-I all.mlf -S all.scp -H ml/hmmdefs"
SPEAKERS = "-h */%%%_*"
DECODE = "HVite -w net -S all.scp -i rec.mlf"


@pytest.fixture
def do(run, rng):
    """Two speakers, whose files alternate and whose features are offset."""
    names, centres = (
        [f"{('ann', 'bob')[n % 2]}_{n}" for n in range(40)],
        rng.normal(0, 2, (2, 4, 3)),
    )
    for number, name in enumerate(names):
        frames = centres[number // 2 % 2].repeat(8, axis=0) + rng.normal(number % 2, 1, (32, 3))
        frames = (frames @ np.tri(3)).astype(np.float32)
        write_features(f"data/{name}.fea", Features(frames, 100_000, ParameterKind("USER")))
    texts = {
        "all.scp": "".join(f"data/{name}.fea\n" for name in names),
        "all.mlf": "#!MLF!#\n"
        + "".join(f'"*/{x}.lab"\n{"ab"[n // 2 % 2]}\n.\n' for n, x in enumerate(names)),
        "dict": "a a\nb b\n",
        "grammar": "( a | b )",
        "tree.hed": 'LS stats\nRC 2 "rtree"\n',
        "tree": "TRANSKIND = CMLLR\nADAPTKIND = TREE\nREGTREE = rtree.tree\nSPLITTHRESH = 50.0\n",
        "semi": "TRANSKIND = SEMIT\nBASECLASS = rtree.base\nSPLITTHRESH = 0.0\n",
        "hlda": "TRANSKIND = SEMIT\nNUMNUISANCEDIM = 1\nSEMITIED2INPUTXFORM = T\n",
        "binary": "SAVEBINARY = T\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)

    def do(line, status=0):
        return run(*line.split(), status=status)

    do("proto --states 4 -S all.scp")
    do("HInit --all -I all.mlf -S all.scp -M ml proto")
    do(f"HERest {TRAIN} -s stats ml/hmmlist")
    do("HHEd -H ml/hmmdefs -M classes tree.hed ml/hmmlist")
    do("HParse grammar net")
    return do


def scores():
    return np.array(re.findall(r"(?m) (\S+)$", Path("rec.mlf").read_text()), float)


def likelihood(done):
    return float(re.search(r"log prob per frame = (\S+)\s", done.out.split("complete")[1])[1])


def test_adaptive_training_raises_the_likelihood_at_each_step(do):
    plain = do(f"HERest -T 1 -u a -C tree -J classes -K x one {SPEAKERS} {TRAIN} ml/hmmlist")
    given = f"-T 1 -a -J x one -E x one -J classes {SPEAKERS} -I all.mlf -S all.scp"
    first = do(f"HERest {given} -H ml/hmmdefs -M sat ml/hmmlist")
    second = do(f"HERest {given} -H sat/hmmdefs -M sat ml/hmmlist")
    assert likelihood(plain) + 0.05 < likelihood(first) < likelihood(second) - 0.005


def test_transforms_may_share_one_file_and_use_only_the_first_files(do):
    Path("joint").write_text("KEEPXFORMDISTINCT = F")
    estimate = f"HERest -u a -C tree -J classes {SPEAKERS} {TRAIN}"
    do(f"{estimate} -K x one ml/hmmlist")
    do(f"{estimate} -C joint -z all -K y one ml/hmmlist")
    assert (
        Path("y/all").read_text() == Path("x/ann.one").read_text() + Path("x/bob.one").read_text()
    )
    assert "ann.few" in do(f"{estimate} -l 1 -K x few ml/hmmlist").err
    results = []
    for source in ("-J x one", "-J y one -H y/all", "-J x few"):
        do(f"{DECODE} -k {SPEAKERS} {source} -J classes -H ml/hmmdefs dict ml/hmmlist")
        results.append(scores().sum())
    assert results[0] == results[1] > results[2]


@pytest.mark.parametrize("kind", ["semi", "hlda"])
def test_projected_models_train_on_and_load_from_python(do, kind):
    do(f"HERest -u stw -C {kind} -J classes -K classes {TRAIN} -M new ml/hmmlist")
    again = "HERest -T 1 -J classes -I all.mlf -S all.scp -H new/hmmdefs ml/hmmlist"
    assert likelihood(do(again)) <= likelihood(do(again)) + 1e-4
    do(f"{DECODE} -J classes -H new/hmmdefs dict ml/hmmlist")
    for path in Path("classes").iterdir():
        path.rename(f"new/{path.name}")
    found = Recogniser.load("new/hmmdefs", "dict").align("data/ann_0.fea", "a")
    assert_allclose(found.score, scores()[0], rtol=1e-5)
    assert "transform" in do("convert --to npz new/hmmdefs new.npz", status=1).err


@pytest.mark.parametrize("form", ["", "-C binary"])
def test_htk_reads_our_files(do, htk, form):
    do(f"HERest -u stw -C semi {form} -J classes -K classes {TRAIN} -M new ml/hmmlist")
    data = f"-J classes {SPEAKERS} -S all.scp -H new/hmmdefs"
    do(f"HERest -u a -C tree {form} -K x one -I all.mlf {data} ml/hmmlist")
    do(f"HERest -u stw -C hlda {form} {TRAIN} -M less ml/hmmlist")
    for options in (f"-k -J x one {data}", "-S all.scp -H less/hmmdefs"):
        line = f"HVite -w net -i rec.mlf {options} dict ml/hmmlist"
        do(line)
        ours = scores()
        htk(*line.split())
        assert_allclose(scores(), ours, rtol=1e-4)


def test_a_percentile_floors_variances_and_a_mask_names_labels(do):
    Path("more").write_text("VARFLOORPERCENTILE = 50\nLABFILEMASK = */%%%_*")
    Path("people.mlf").write_text('#!MLF!#\n"ann.lab"\na\n.\n"bob.lab"\nb\n.\n')
    do("HERest -C more -I people.mlf -S all.scp -H ml/hmmdefs -M new ml/hmmlist")
    variances = load_models(["new/hmmdefs"]).variances
    assert ((variances == variances.min(axis=0)).sum(axis=0) == 5).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-u a -C tree", "rtree.tree"),
        ("-u a -C tree -J classes -h nobody%", "does not fit"),
        (f"-a -J classes none {SPEAKERS}", "ann.none"),
        ("-u a -C semi", "TRANSKIND"),
        ("-u a -C blocks", "sum to 4"),
        ("-u a -J . -C some", "in none of its classes"),
    ],
)
def test_slips_are_named(do, options, cause):
    Path("blocks").write_text('BLOCKSIZE = "IntVec 2 2 2"')
    Path("some").write_text("BASECLASS = half")
    Path("half").write_text(
        '~b "half" <MMFIDMASK> * <PARAMETERS> MIXBASE <NUMCLASSES> 1 <CLASS> 1 {a.state[2].mix[1]}'
    )
    assert cause in do(f"HERest {options} {TRAIN} ml/hmmlist", status=1).err
