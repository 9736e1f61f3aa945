"""Train the English models that ship with the aligner, for wide-band and telephone speech.

python recipes/english/model.py LibriSpeech/test-clean pyhmmk/data/english
"""

import os
import sys
from functools import partial

from pyhmmk.align.models import ENGLISH_BANDS_HZ, sharp_front_end
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.folders import find_items
from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.formats.models.files import write_models
from pyhmmk.guess.vocabulary import completed
from pyhmmk.systems.folder import ENGLISH
from pyhmmk.systems.schedule import train_system
from pyhmmk.systems.speech import measure_items, speech_corpus
from pyhmmk.systems.stages import ALIGNER


def main(corpus: str, folder: str) -> None:
    lexicon = read_lexicon([], adds_english=True)
    items, lexicon, _ = completed(find_items(corpus, lexicon)[0], lexicon)
    for name, high_hz in ENGLISH_BANDS_HZ.items():
        measure_items(recordings := Recordings(sharp_front_end(high_hz)), items, None)
        system = train_system(speech_corpus(items, recordings, lexicon.dictionary), ALIGNER)
        system = system._replace(dictionary=None, sections={"language": ENGLISH})
        write = partial(write_models, models=system.models, binary=True)
        system.save(os.path.join(folder, name), {"hmmdefs": write})


if __name__ == "__main__":
    main(*sys.argv[1:])
