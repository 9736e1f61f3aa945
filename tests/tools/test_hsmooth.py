from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine_support import blank_models
from scipy.optimize import minimize_scalar

from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.formats.native.accumulators import fingerprint, write_accumulators
from pyhmmk.model.statistics import PassTotals
from pyhmmk.train.ml.smoothing import deleted_interpolation

NAMES = ["a-x+b", "b-y", "x+a", "y", "b-x"]
LOAD = ["-H", "models", "-M", "out", "list"]


def shares(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


def best_blend(own, pooled):
    """From (block, symbol) counts, by maximising the held-out likelihood itself."""
    rest, pooled_rest = shares(own.sum(0) - own), shares(pooled.sum(0) - pooled)

    def cost(share):
        return -(own * np.log(share * rest + (1 - share) * pooled_rest)).sum()

    share = minimize_scalar(cost, bounds=(0, 1), options={"xatol": 1e-8}).x
    return share, share * shares(own.sum(0)) + (1 - share) * shares(pooled.sum(0))


def test_each_blend_is_the_best_for_held_out_counts(rng):
    models = blank_models("discrete", dict.fromkeys(NAMES, (2, 4)), [1, 1])
    shape = len(NAMES), 2, 2, 4  # model, state, stream, symbol
    counts = rng.gamma(3, 1, shape) * rng.gamma(3, 2, (3, *shape))
    smoothed = deleted_interpolation(models, list(counts.reshape(3, -1)), 30, 0)
    weights, found = smoothed.weights.reshape(shape), smoothed.own_share.reshape(shape[:3])
    for model, state, stream in np.ndindex(shape[:3]):
        phone = [1, 3] if "y" in NAMES[model] else [0, 2, 4]
        here = counts[:, :, state, stream]
        share, blend = best_blend(here[:, model], here[:, phone].sum(1))
        assert found[model, state, stream] == pytest.approx(share, abs=1e-5)
        assert weights[model, state, stream] == pytest.approx(blend, abs=1e-5)
    assert {0.0, 1.0} < set(found.ravel())


def test_a_context_seen_in_one_block_takes_its_monophones_weights():
    models = blank_models("discrete", dict.fromkeys(["a-x", "b-x", "y"], (1, 4)), [1])
    blocks = np.array([[4, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0]])
    weights = deleted_interpolation(models, list(blocks.astype(float))).weights
    assert weights[:4] == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])
    assert not weights[8:].any()


def test_tied_mixtures_differ_from_herests_only_in_their_weights(run, rng):
    plain = blank_models("diag", dict.fromkeys(NAMES, (1, 4)), [2])
    write_models("plain", replace(plain, means=rng.normal(size=plain.means.shape).astype("f4")))
    Path("list").write_text("\n".join(NAMES))
    Path("tie").write_text("JO 4 2.0\nTI pool {*.state[2].mix}\nHK TIEDHS\n")
    run("HHEd", "-H", "plain", "-w", "models", "tie", "list")
    models = load_models(["models"])
    counts = rng.gamma(3, 2, (2, len(NAMES), 4))
    for path, block in zip("12", counts, strict=True):
        totals = PassTotals.zeros(models)
        totals.n_frames, totals.n_examples[:] = 100, [2, 2, 2, 2, 1]
        totals.statistics.component_counts[:] = block.ravel()
        totals.statistics.first[:], totals.statistics.second[:] = 3, 40
        write_accumulators(path, totals, fingerprint(models))
    run("HERest", "-p", 0, *LOAD, 1, 2)
    unsmoothed = load_models(["out/models"])
    done = run("HSmooth", "-T", 2, *LOAD, 1, 2)
    new = load_models(["out/models"])

    assert np.array_equal(new.means, unsmoothed.means)
    assert np.array_equal(new.variances, unsmoothed.variances)
    share, blend = best_blend(counts[:, 0], counts[:, ::2].sum(1))
    assert share < 0.9
    assert new.component_weight[:4] == pytest.approx(blend, abs=1e-3)
    assert float(done.out.split("=")[1].split()[0]) == pytest.approx(share, abs=1e-3)
    assert "b-x (2)" in done.err
    assert new.component_weight[-4:] == pytest.approx(models.component_weight[-4:])

    assert "at least two" in run("HSmooth", *LOAD, 1, status=2).err
    assert "twice" in run("HSmooth", *LOAD, 1, "./1", status=1).err
    assert "tied-mixture" in run("HSmooth", "-H", "plain", "list", 1, 2, status=1).err
