"""The models that the aligner can use: the English ones that ship, a saved one, or HTK's."""

from __future__ import annotations

import os
import statistics
from collections.abc import Sequence

import pyhmmk
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.speech.records import Item
from pyhmmk.errors import InputError, warn
from pyhmmk.features.configured import ConfigInput
from pyhmmk.files.writing import PathLike
from pyhmmk.systems.folder import ENGLISH, System
from pyhmmk.systems.speech import common_band_hz

ENGLISH_BANDS_HZ = {"model-16k": 7600.0, "model-8k": 3800.0}
MOST_SAMPLED = 40
WIDE_BAND_HZ = 5000.0  # what recordings need for the first


def means_english(model: PathLike) -> bool:
    """A folder of that name comes first."""
    return model == ENGLISH and not os.path.exists(model)


def sharp_front_end(high_hz: float) -> Preparation:
    """Short windows, and deltas from the next frame only, smear a boundary less."""
    front_end = Preparation.for_speech(high_hz)
    assert front_end.config
    variables = front_end.config.variables | {"WINDOWSIZE": "150000"}
    return front_end._replace(config=front_end.config._replace(variables=variables), delta_window=1)


def english_model(items: Sequence[Item]) -> System:
    """The one for the band that most recordings have."""
    wide, narrow = ENGLISH_BANDS_HZ
    bands = [common_band_hz([item]) for item in items[:: len(items) // MOST_SAMPLED + 1]]
    name = wide if statistics.median_high(bands) >= WIDE_BAND_HZ else narrow
    return System.load(os.path.join(os.path.dirname(pyhmmk.__file__), "data", ENGLISH, name))


def load_aligner(folder: PathLike, configs: Sequence[PathLike], rate_hz: float | None) -> System:
    """A model folder, or someone else's HTK models with their config, as a system for audio."""
    system = System.load(folder, configs=configs)
    if system.front_end:
        if configs or rate_hz:
            raise InputError(f"{folder} has its own front end; leave out the config and the rate")
        return system
    if "TARGETRATE" not in system.config:
        raise InputError(f"{folder} has no config with TARGETRATE; name the models' HTK config")
    if not rate_hz and (period_100ns := system.config.real("SOURCERATE", 0.0)):
        rate_hz = round(1e7 / period_100ns)
    if not rate_hz:
        warn("the config does not give the models' sample rate, so recordings keep their own")
    # Whatever the config was for, here it must lead from audio to the models' kind.
    config = system.config.overridden(TARGETKIND=str(system.models.kind))
    return system._replace(front_end=Preparation(config=ConfigInput.of(config, rate_hz)))
