import pickle

import pytest

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.config import Config, read_config
from pyhmmk.formats.config_variables import KNOWN, LACKING


@pytest.fixture
def parse(tmp_path):
    def parse(*texts, tool="HCopy"):
        paths = [tmp_path / f"{n}.cfg" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_config(paths, tool)

    return parse


def test_values_as_people_type_them(parse):
    config = parse(
        "\ufeff#!/bin/sh\r\n# include the energy\r\n\r\nnumchans=020 # octal\r\n"
        "HParm :\tUSEPOWER = true\r\nVQTABLE = 'a #b' WINDOWSIZE = 2.5E5\r\nNUMCEPS = 0xC"
    )
    assert (config.integer("NUMCHANS", 0), config.integer("NUMCEPS", 0)) == (16, 12)
    assert config.boolean("USEPOWER", False) is True
    assert config.text("VQTABLE", "") == "a #b"
    assert config.real("WINDOWSIZE", 0) == 250000
    assert "LOFREQ" not in config and config.real("LOFREQ", None) is None


def test_later_settings_win_unless_the_earlier_has_a_prefix(parse):
    config = parse("NUMCEPS = 1\nHPARM: NUMCHANS = 1", "NUMCEPS = 2\nNUMCHANS = 2")
    assert config == Config().overridden(NUMCEPS=2, NUMCHANS=1)


def test_other_tools_and_modules_keep_their_settings(parse):
    text = "HPARM: TRACE = 7\nHVITE: TRACE = 3\nHCOPY: NSTREAMS = 2"
    assert parse(text) == Config().overridden(NSTREAMS=2)
    assert parse(text, tool="HVite") == Config().overridden(TRACE=3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ENORMALIZE = F", "0.cfg:1: .*did you mean ENORMALISE"),
        ("HPRAM: NUMCHANS = 2", "did you mean HPARM"),
        ("HLABEL: V1COMPAT = T", "HLABEL does not read"),
    ],
)
def test_a_setting_without_effect_gets_a_warning(parse, line, message):
    with pytest.warns(InputWarning, match=message):
        assert parse(line) == Config()


def test_what_we_lack_is_refused_only_where_it_matters(parse):
    assert set(LACKING) <= KNOWN
    assert "HNETFILTER" in parse("USESILDET = F\nHNETFILTER = 'gunzip -c $'")
    for line in ("USESILDET = T", "HNETFILTER = 'gunzip -c $'", "HWAVEFILTER = x"):
        with pytest.raises(InputError, match=f"{line.split()[0]} .* not supported"):
            parse(line, tool="HVite")


def test_includes_are_relative_to_their_file_and_cannot_loop(parse, tmp_path):
    (tmp_path / "more").write_text("NUMCEPS = 5")
    assert parse('#include "more"').integer("NUMCEPS", 0) == 5
    with pytest.raises(InputError, match="include itself"):
        parse('#include "0.cfg"')


@pytest.mark.parametrize("value", ["0,97", "nan", "1e999", "12.5", "", "12 13"])
def test_bad_values_name_their_line(parse, value):
    with pytest.raises(InputError, match=r"0\.cfg:2: .*NUMCEPS"):
        parse(f"\nNUMCEPS = {value}").integer("NUMCEPS", 0)


def test_copies_leave_the_original_alone(parse):
    config = parse("HPARM: NUMCEPS = 5")
    assert config.overridden(NUMCEPS=None, USEPOWER=True).boolean("USEPOWER", False)
    assert pickle.loads(pickle.dumps(config)) == Config().overridden(NUMCEPS=5)
    assert config.describe().split()[-3:] == ["HPARM", "NUMCEPS", "5"]
