"""Recipes start tools hundreds of times, so a tool's common path imports nothing heavy."""

import os
import subprocess
import wave

import numpy as np
import pytest

from pyhmmk_tools.dispatch import COMMANDS

HEAVY = {"scipy", "sklearn", "matplotlib", "tqdm", "torch"}
DATA = "-I words.mlf -S train.scp"
CHAIN = [
    "HCopy -C code.cfg -S code.scp",
    "HList -h low0.mfc",
    "pyhmmk proto --mixtures 2 -S train.scp",
    "HQuant -n 1 4 -S train.scp codebook",
    "HCompV -m -S train.scp -M flat proto",
    f"HInit --all -i 2 {DATA} -M init proto",
    f"HRest --all -i 2 {DATA} -H init/hmmdefs -M ml init/hmmlist",
    f"HDisc -i 2 {DATA} -H ml/hmmdefs -M mm init/hmmlist",
    "HClassify -H mm/hmmdefs -S train.scp -i rec.mlf init/hmmlist",
    "HResults -I words.mlf init/hmmlist rec.mlf",
    f"HERest {DATA} -H ml/hmmdefs -M embedded init/hmmlist",
    "HHEd -H ml/hmmdefs -w tied tie init/hmmlist",
    *(f"HERest {DATA} -H tied -p {part} init/hmmlist" for part in (1, 2)),
    "HSmooth -H tied init/hmmlist HER1.acc HER2.acc",
    "HLEd -i copy.mlf empty words.mlf",
    "HDMan sorted dict",
    f"HLargeMargin -i 1 {DATA} -H ml/hmmdefs -o margin.safetensors init/hmmlist",
    f"HHybrid targets {DATA} -H ml/hmmdefs -l targets init/hmmlist",
    "HParse grammar grammar.slf",
    "HLStats -b bigram -o init/hmmlist words.mlf",
    "HBuild init/hmmlist loop.slf",
    "HVite -w grammar.slf -H ml/hmmdefs -S train.scp -i rec.mlf dict init/hmmlist",
    "HSGen grammar.slf dict",
    "pyhmmk lm dict -o words.arpa",
    "LPlex -t words.arpa dict",
    "HDecode -w words.arpa -H ml/hmmdefs -S train.scp -i rec.mlf dict init/hmmlist",
    "HLRescore -f -i rec.mlf dict grammar.slf",
    "HTag train dict -o words.tagger",
]


@pytest.fixture
def recordings(tmp_path, rng):
    names = {f"{word}{take}": word for word in ("low", "high") for take in range(3)}
    for name, word in names.items():
        tone = np.sin(np.arange(4000) * (0.3 if word == "low" else 1.1))
        with wave.open(str(tmp_path / f"{name}.wav"), "wb") as audio:
            audio.setparams((1, 2, 8000, 0, "NONE", ""))
            audio.writeframes((3000 * tone + rng.normal(0, 500, 4000)).astype("<i2").tobytes())
    texts = {
        "empty": "",
        "tie": "JO 4 2.0\nTI pool {*.state[2-9].mix}\n",
        "dict": "low low\nhigh high\n",
        "grammar": "( low | high )",
        "code.cfg": "SOURCEFORMAT=WAV\nTARGETKIND=MFCC_D\nTARGETRATE=100000\n",
        "code.scp": "".join(f"{name}.wav {name}.mfc\n" for name in names),
        "train.scp": "".join(f"{name}.mfc\n" for name in names),
        "words.mlf": "#!MLF!#\n" + "".join(f'"{n}.lab"\n{w}\n.\n' for n, w in names.items()),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_chain_has_every_htk_named_tool():
    assert {name for name in COMMANDS if name.startswith("H")} <= {c.split()[0] for c in CHAIN}


def test_no_tool_imports_a_heavy_package(recordings):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    for command in CHAIN:
        done = subprocess.run(
            command.split(), cwd=recordings, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-500:]
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "pyhmmk" in imported
        assert not HEAVY & imported, command
