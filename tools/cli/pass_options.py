"""The end of an embedded pass: the options of its update, and saving the result."""

from __future__ import annotations

from pyhmmk.files.writing import together
from pyhmmk.formats.occupancy import write_occupancy
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet
from pyhmmk.model.statistics import PassTotals

from .model_options import save
from .options import Option, whole
from .standard import HtkCall

PASS_OPTIONS = (
    Option("-m n", "min_examples", "leave models with fewer examples unchanged", (whole,), 3),
    Option(
        "-o ext",
        "output_extension",
        "extension for new models that are saved in separate files",
        (str,),
    ),
    Option("-s file", "occupancy_file", "write each state's occupancy, for HHEd", (str,)),
)


def floors(call: HtkCall) -> tuple[float, float]:
    """Of variances and of weights."""
    return call.options.min_variance or 0.0, (call.options.min_weight or 0.0) * MIN_WEIGHT


def save_pass(call: HtkCall, models: ModelSet, totals: PassTotals, new: ModelSet) -> None:
    """`totals` were gathered with `models`."""
    given = call.options
    with together():
        save(call, new, given.output_extension)
        if given.occupancy_file:
            occupancy = totals.state_occupancy(models)
            write_occupancy(given.occupancy_file, models, totals.n_examples, occupancy)
    call.report(
        f"Saving hmm's to dir {given.output_folder or 'Current'}",
        "Reestimation complete - average log prob per frame = "
        f"{totals.log_likelihood / totals.n_frames:e}",
        f"     - total frames seen          = {totals.n_frames:e}",
    )
