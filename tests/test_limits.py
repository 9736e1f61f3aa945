"""Small files that ask for everything are refused, by a process that may have 1 GB."""

import resource
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from media import write_media
from PIL import Image

from pyhmmk.errors import InputError
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.formats.models.files import load_models
from pyhmmk.formats.pen.files import read_ink
from pyhmmk.formats.scans.images import read_image
from pyhmmk.formats.scans.pages import read_page
from pyhmmk.formats.sound.files import read_audio
from pyhmmk.formats.transcripts.elan import read_elan
from pyhmmk.systems.folder import System

TYPED = Path(__file__).parent / "samples/typed"
DOUBLING = "$v0 = A | B;\n" + "".join(f"$v{n + 1} = $v{n} $v{n};\n" for n in range(60)) + "($v60)"
NESTED = "SUBLAT=s0\nN=1 L=0\nI=0 W=A\n.\n" + "".join(
    f"{f'SUBLAT=s{n + 1}' * (n < 60)}\nN=2 L=1\nI=0 L=s{n}\nI=1 L=s{n}\nJ=0 S=0 E=1\n.\n"
    for n in range(61)
)
CYCLE = "N=4 L=4\nI=0 W=A\nI=1\nI=2\nI=3 W=B\nJ=0 S=0 E=1\nJ=1 S=1 E=2\nJ=2 S=2 E=1\nJ=3 S=2 E=3\n"
RECOGNISE = "HVite -H models.mmf -w bomb words.dict models.list models.list"
CASES = {
    "frames": (struct.pack(">iihh", 2_000_000_000, 100_000, 156, 9), "HList bomb", "truncated"),
    "grammar": (DOUBLING.encode(), "HParse bomb out", "expand"),
    "sub-lattices": (NESTED.encode(), RECOGNISE, "expand"),
    "cycle": (CYCLE.encode(), RECOGNISE, "without consuming a frame"),
    "brackets": (b"(" * 100_000, "HParse bomb out", "nest"),
    "include": (b'#include "bomb"\n' * 2, "HList -C bomb bomb", "include"),
    "states": (
        b"~o <VECSIZE> 1 <USER> ~h a <BEGINHMM> <NUMSTATES> 2000000000",
        "HHEd -H bomb /dev/null models.list",
        "states",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_with_its_cause(tmp_path, case):
    data, command, cause = CASES[case]
    shutil.copytree(TYPED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "bomb").write_bytes(data)
    done = subprocess.run(
        command.split(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


PAGE = "<PcGts><Page>{}</Page></PcGts>"
TRANSFORM = '<ADAPTKIND> BASE <BASECLASS> ~b "b" <PARENTXFORM> '
LINEAR = '~j "j" <MMFIDMASK> * <USER> <LINXFORM> <VECSIZE> '
ONE_PAST = {
    "order": (read_arpa, "\\data\\\nngram 33=1\n", "from 1 to 32"),
    "parents": (lambda x: load_models([x]), '~a "a" ' + TRANSFORM * 21, "over 20 parents"),
    "transform": (lambda x: load_models([x]), LINEAR + "2001", "2000"),
    "lines": (read_page, PAGE.format("<TextLine/>" * 10_001), "over 10,000 lines"),
    "nesting": (read_page, PAGE.format("<a>" * 99 + "</a>" * 99), "over 100 deep"),
    "coordinate": (read_page, '<alto><Page WIDTH="10000001"/></alto>', "over 10,000,000"),
    "entities": (read_elan, '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entities"),
    "chunks": (read_audio, "RIFF\0\0\0\0WAVE" + "JUNK\0\0\0\0" * 1000, "first 1000 chunks"),
}


@pytest.mark.parametrize("case", ONE_PAST)
def test_a_file_just_past_a_limit(tmp_path, case):
    read, text, cause = ONE_PAST[case]
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(str(tmp_path / "file"))


def test_too_many_pixels(tmp_path):
    Image.new("1", (10_000, 8001)).save(path := str(tmp_path / "large.png"))
    with pytest.raises(InputError, match="over 80,000,000 pixels"):
        read_image(path)


def test_too_high_a_rate_in_a_sound_track(tmp_path):
    with pytest.raises(InputError, match="over 768,000 Hz"):
        read_audio(write_media(tmp_path / "fast.mka", np.zeros(100), 768_001, "pcm_s16le"))


def test_any_nesting_in_xml_that_is_not_written_back(tmp_path):
    deep = "<a>" * 100_000 + "</a>" * 100_000
    for name, read in (("talk.eaf", read_elan), ("whiteboard.xml", read_ink)):
        head, mark, tail = (TYPED / name).read_text().rpartition("</")
        (tmp_path / name).write_text(head + deep + mark + tail)
        assert repr(read(str(tmp_path / name))) == repr(read(str(TYPED / name)))


def test_json_that_nests_too_deeply(tmp_path):
    shutil.copytree(TYPED.parent / "stored/model", tmp_path, dirs_exist_ok=True)
    (tmp_path / "pyhmmk-model.json").write_text("[" * 100_000)
    with pytest.raises(InputError, match="damaged"):
        System.load(tmp_path)
