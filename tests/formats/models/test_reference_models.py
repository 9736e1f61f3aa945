"""Model files that HTK and other people wrote."""

import re

import numpy as np
import pytest

from pyhmmk.formats.models.files import load_models, read_model_list, write_models

NUMBER = re.compile(r"-?\d\.\d+e[-+]\d+")


def blocks(path):
    """The text of each macro with its numbers masked, and the numbers, in the order of the text."""
    pieces = re.split(
        r'(?m)^(?=~h)|^(?=~[uvimws] ".*"\n<(?!STATE|TRANSP|GCONST))|^(?=~t ".*"\n<TRANSP)',
        path.read_text(),
    )
    pieces.sort()
    return [NUMBER.sub("#", piece) for piece in pieces], np.float64(NUMBER.findall("".join(pieces)))


def test_htks_files_are_rewritten_line_for_line(shared, tmp_path):
    paths = sorted((shared / "htk-reference/inputs").glob("*/*.mmf"))
    assert len(paths) > 10
    for path in paths:
        write_models(tmp_path / "out", load_models([path]))
        (our_text, our_numbers), (text, numbers) = blocks(tmp_path / "out"), blocks(path)
        assert our_text == text, path
        if path.name == "xword.mmf":
            continue  # HHEd left stale <GCONST> values in it
        np.testing.assert_allclose(our_numbers, numbers, rtol=1e-5, atol=0, err_msg=str(path))


@pytest.mark.parametrize("name", ["mono", "streams", "fullcov", "discrete"])
def test_htks_binary_files_agree_with_its_text(shared, name):
    folder = shared / "htk-reference/cases/hhed-binary/expected"
    binary, text = (load_models([folder / f"{name}.{form}"]) for form in ("bin", "txt"))
    assert binary.hmms == text.hmms
    for field in ("means", "variances", "precisions", "component_weight", "stream_weights"):
        np.testing.assert_allclose(getattr(binary, field), getattr(text, field), rtol=1e-6, atol=0)


def test_published_models(shared):
    folder = shared / "wild/voxforge"
    names = read_model_list(folder / "tiedlist")
    models = load_models([folder / "macros", folder / "hmmdefs"], names)
    used = {state for hmm in models.hmms for state in hmm.states}
    assert (len(models.logical), len(models.hmms), len(used)) == (24_402, 810, 125)
    assert (sum(m.type == "t" for m in models.macros), models.vector_size) == (39, 25)

    folder = shared / "wild/ldc-bpcsad"
    models = load_models([folder / "macros", folder / "hmmdefs"])
    assert (len(models.hmms), models.n_states, models.n_gaussians) == (6, 18, 288)

    models = load_models([shared / "wild/alex/proto"])
    assert (models.n_states, models.vector_size, str(models.kind)) == (3, 39, "MFCC_D_A_0")
