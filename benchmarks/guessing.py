"""Phone error of guessed pronunciations, on CMUdict words held out. Not in `make bench`.

    python benchmarks/guessing.py [test|dev]

It tries the shipped model, and those that `pyhmmk align` learns from dictionaries of several sizes.
The learner is told the spellings of the words to guess, as it is for a corpus.
"""

import sys
import time

from pyhmmk.corpus.speech.english import english_part
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.guess.sources import guesser_for, phone_error


def main(part: str = "test") -> None:
    held_out, training = english_part(part), list(english_part("train").items())
    lexicons = {"Shipped": Lexicon({}, adds_english=True)}
    for size in (len(training), 5000, 1000, 250):
        sample = (training[at * len(training) // size] for at in range(size))
        lexicons[f"Learnt from {size:,} words"] = Lexicon(dict(sample))
    print(f"{len(held_out):,} words\n\n| Model | Without stress | With stress | CPU seconds |")
    print("|---|---|---|---|")
    for name, lexicon in lexicons.items():
        start = time.process_time()
        guesser = guesser_for(lexicon, held_out)
        seconds = time.process_time() - start
        errors = [
            f"{phone_error(guesser, held_out, x):.1%}" if guesser else "refused"
            for x in (False, True)
        ]
        print(f"| {name} | {' | '.join(errors)} | {seconds:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
