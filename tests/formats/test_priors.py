import pytest
from tied_model_sets import ODD_NAMES

from pyhmmk.errors import InputError
from pyhmmk.formats.native.priors import ClassPriors, priors_path, read_priors, write_priors


def test_round_trip(tmp_path):
    names = [*ODD_NAMES, "#1", "scale", "prior", "a#b", "x", "y"]
    priors = ClassPriors(dict.fromkeys(names, 1 / 16), scale=1 / 3)
    write_priors(priors_path(tmp_path / "hmmdefs"), priors)
    assert read_priors(tmp_path / "hmmdefs.priors") == priors


def test_a_typed_file(tmp_path):
    text = "\ufeff# counts\r\npyhmmk-priors 1\r\n\r\nPRIOR\ta 3 # most\r\nprior b 1\r\nprior c 0"
    (tmp_path / "p").write_bytes(text.encode())
    assert read_priors(tmp_path / "p") == ClassPriors({"a": 0.75, "b": 0.25, "c": 0}, 1.0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prior a 1", "line 1: .* begins with"),
        ("pyhmmk-priors 2", "line 1: version 2"),
        ("@prior a 0,5", "line 2: .*0,5"),
        ("@prior a -1", "line 2: .*-1"),
        ("@prior a nan", "line 2: .*nan"),
        ("@prior a 1\nprior a 1", "line 3: a already"),
        ("@a 1", "line 2: expected 'prior"),
        ("@scale 0", "line 2: .*above 0"),
        ("@scale 1\nscale 2", "line 3: .*twice"),
        ("@prior a 0", "sum above 0"),
    ],
)
def test_faults(tmp_path, text, message):
    (tmp_path / "p").write_text(text.replace("@", "pyhmmk-priors 1\n"))
    with pytest.raises(InputError, match=message):
        read_priors(tmp_path / "p")
