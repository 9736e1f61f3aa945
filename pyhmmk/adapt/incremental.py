"""Adapting to each speaker while decoding, from the words found so far."""

from __future__ import annotations

from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.estimation import Method, SpeakerSums
from pyhmmk.adapt.passes import Setting
from pyhmmk.adapt.posteriors import Posteriors, matched
from pyhmmk.adapt.store import Naming
from pyhmmk.decode.forced import BEAMS
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.graph.engine import Engine, HmmNetwork
from pyhmmk.model.arrays import Floats
from pyhmmk.model.statistics import PassTotals
from pyhmmk.model.transforms import Transform
from pyhmmk.train.ml.embedded import LEAST_OCCUPANCY, Matcher


def hypothesis_posteriors(
    engine: Engine, frames: Floats, hypothesis: Hypothesis
) -> Posteriors | None:
    """From a forward-backward pass over its phones."""
    models = engine.models
    numbers = {hmm.name: number for number, hmm in enumerate(models.hmms)}
    chain = HmmNetwork.chain([numbers[phone.name] for phone in hypothesis.phones])
    matcher = Matcher(engine, PassTotals.zeros(models), BEAMS, LEAST_OCCUPANCY, records=True)
    return matched(matcher, frames, (), chain)[1]


class Incremental:
    """It gives each file's engine, and must then be told its result. Files come in order."""

    def __init__(
        self,
        engine: Engine,
        classes: Classes,
        method: Method,
        setting: Setting,
        naming: Naming,
        period: int,
    ) -> None:
        self._first, self._classes, self._method = engine, classes, method
        self._setting, self._naming, self._period, self._n_seen = setting, naming, period, 0
        self._sums: dict[str, tuple[SpeakerSums, str | None]] = {}
        self._engines: dict[str, Engine] = {}

    def __call__(self, entry: ScriptEntry) -> Engine:
        if (name := self._naming.of(entry)) not in self._engines:
            setting, models = self._setting, self._first.models
            start, parent = setting.names(entry)
            sums = SpeakerSums(setting.under(parent, models), self._classes, self._method)
            self._sums[name] = sums, parent or models.parent_transform or None
            self._engines[name] = self._first.with_gaussians(setting.under(start, models))
        return self._engines[name]

    def learn(self, entry: ScriptEntry, frames: Floats, hypothesis: Hypothesis) -> None:
        sums, _ = self._sums[name := self._naming.of(entry)]
        if found := hypothesis_posteriors(self(entry), frames, hypothesis):
            sums.add(found)
        self._n_seen += 1
        if not self._n_seen % self._period:
            self._engines[name] = self._first.with_gaussians(sums.adapted_models())

    def transforms(self) -> dict[str, Transform]:
        return {name: sums.transform(parent) for name, (sums, parent) in self._sums.items()}
