"""Whatever a reader accepts can be written, and then reads back to the same file."""

import random
from pathlib import Path

import pytest
from fuzzing.mutations import mutated_text
from fuzzing.parsers import SAMPLES

from pyhmmk.errors import InputError
from pyhmmk.formats import arpa, bigrams, codebook, dictionary, labels, slf, trees
from pyhmmk.formats import speaker_moments as cluster_moments
from pyhmmk.formats.models.files import load_models, write_models

FORMATS = {
    "models.mmf": (lambda path: load_models([path]), write_models),
    "streams.mmf": (lambda path: load_models([path]), write_models),
    "models.trees": (trees.read_trees, trees.write_trees),
    "words.dict": (dictionary.read_dictionary, dictionary.write_dictionary),
    "words.lab": (labels.read_labels, labels.write_labels),
    "words.slf": (slf.read_network, slf.write_network),
    "lattice.slf": (slf.read_network, slf.write_network),
    "words.arpa": (arpa.read_arpa, arpa.write_arpa),
    "words.bigram": (bigrams.read_matrix_bigram, bigrams.write_matrix_bigram),
    "full.codebook": (codebook.read_codebook, codebook.write_codebook),
    "speaker.moments": (
        cluster_moments.read_cluster_moments,
        cluster_moments.write_cluster_moments,
    ),
}


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
@pytest.mark.parametrize("name", FORMATS)
def test_writing_is_a_fixed_point(tmp_path, name):
    (read, write), original = FORMATS[name], (SAMPLES / "typed" / name).read_bytes()
    given, first, second = (Path(tmp_path, step) for step in ("given", "first", "second"))
    n_accepted = 0
    for seed in range(400):
        given.write_bytes(mutated_text(original, random.Random(seed), [original]))
        try:
            write(first, read(given))
        except InputError:
            continue
        write(second, read(first))
        assert first.read_bytes() == second.read_bytes(), given.read_bytes()
        n_accepted += 1
    assert n_accepted > 10
