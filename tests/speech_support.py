"""Made-up speech, whose phones are bands of noise with known boundaries."""

import numpy as np
import soundfile
from scipy.signal import butter, sosfilt

BANDS = {"a": 400, "ʃ": 3600, "i-": 2300, "u": 900, "k": 1500}
WORDS = {"ash": "a ʃ", "she's": "ʃ i- k", "cue": "k u", "ouija": "u i- a", "ika": "i- k a"}


def record(rng, path, rate, n_words=6):
    """Returns the true start of every phone."""
    words, pieces, starts = [], [np.zeros(int(0.3 * rate))], []
    while len(words) < n_words:
        word = rng.choice(list(WORDS))
        if words and WORDS[word].split()[0] == WORDS[words[-1]].split()[-1]:
            continue  # nothing would mark the boundary
        words.append(word)
        for phone in WORDS[word].split():
            starts.append(sum(map(len, pieces)) / rate)
            band = butter(
                2, [0.85 * BANDS[phone], 1.15 * BANDS[phone]], "band", fs=rate, output="sos"
            )
            sound = sosfilt(band, rng.normal(size=int(rate * rng.uniform(0.06, 0.14))))
            pieces.append(0.1 * sound / sound.std())
        pieces.append(np.zeros(int(0.3 * rate) * (rng.random() < 0.3 or len(words) == n_words)))
    samples = np.concatenate(pieces)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples + 0.01 * rng.normal(size=len(samples)), rate)
    path.with_suffix(".txt").write_text(", ".join(words).capitalize().replace("'", "\u2019") + "!")
    return starts
