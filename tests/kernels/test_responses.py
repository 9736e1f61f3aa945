import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk.kernels.responses import N_FILTERS, N_LEVELS, N_TAPS, pooled_responses
from pyhmmk.kernels.scoring import instruction_set, instruction_sets

LENGTHS = [70, 1, 17, 2, 9, 33]


def arguments(rng, width, n_states):
    """Small whole numbers, whose sums are exact in any order."""
    return {
        "frames": rng.integers(-5, 6, (sum(LENGTHS), width)).astype(np.float32),
        "lengths": LENGTHS,
        "states": rng.integers(n_states, size=sum(LENGTHS)).repeat(3)[: sum(LENGTHS)],
        "n_states": n_states,
        "channels": rng.integers(2 * width, size=(6, 3)),
        "signs": np.c_[np.ones(6), rng.integers(-1, 2, (6, 2))],
        "dilations": [1, 1, 2, 2, 5, 40],
        "skips_edges": [0, 1, 0, 1, 1, 1],
        "filters": rng.integers(-4, 5, (6, N_TAPS, N_FILTERS)),
        "levels": rng.integers(-20, 21, (6, N_LEVELS, N_FILTERS)),
    }


def plain(frames, states, n_states, channels, signs, dilation, skips_edges, filters, levels):
    """For one sequence and one group."""
    signal = np.c_[frames, np.diff(frames, axis=0, prepend=frames[:1])][:, channels] @ signs
    times, reach = np.arange(len(frames)), N_TAPS // 2 * dilation
    if skips_edges and len(frames) > 2 * reach:
        times = times[reach:-reach]
    responses = np.pad(signal, reach)[times[:, None] + dilation * np.arange(N_TAPS)] @ filters
    wins = (responses == responses.max(axis=1, keepdims=True)) & (responses > 0)
    events = np.concatenate([responses[:, None] > levels, wins[:, None]], axis=1)
    parts = [events[states[times] == state] for state in range(n_states)]
    shares = np.array([(x.sum(axis=0) + events.mean(axis=0)) / (len(x) + 1) for x in parts])
    shares[:, -1] **= 0.5
    return shares


@pytest.mark.parametrize("variant", instruction_sets())
@pytest.mark.parametrize(("width", "n_states"), [(1, 1), (3, 1), (3, 4)])
def test_shares_equal_numpy(rng, monkeypatch, variant, width, n_states):
    monkeypatch.setenv("PYHMMK_SIMD", variant)
    assert instruction_set() == variant
    frames, _, states, _, *bank = (given := arguments(rng, width, n_states)).values()
    cuts = np.cumsum(LENGTHS)[:-1]
    expected = [
        [plain(*sequence, n_states, *group) for group in zip(*bank, strict=True)]
        for sequence in zip(np.split(frames, cuts), np.split(states, cuts), strict=True)
    ]
    assert_allclose(pooled_responses(**given), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lengths", LENGTHS[1:]),
        ("lengths", [0, *LENGTHS]),
        ("states", [2] * sum(LENGTHS)),
        ("states", [0]),
        ("n_states", 0),
        ("channels", np.full((6, 3), 4)),
        ("channels", np.full((6, 3), -1)),
        ("channels", np.zeros((6, 2), int)),
        ("signs", np.ones((5, 3))),
        ("dilations", [0] * 6),
        ("dilations", [1 << 30] * 6),
        ("skips_edges", [0]),
        ("filters", np.ones((6, N_TAPS - 1, N_FILTERS))),
        ("levels", np.ones((5, N_LEVELS, N_FILTERS))),
    ],
)
def test_bad_arguments_are_refused(rng, name, value):
    with pytest.raises(ValueError, match=name.removeprefix("n_")):
        pooled_responses(**arguments(rng, 2, 2) | {name: value})
