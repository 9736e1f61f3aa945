"""A machine small enough to sum over all its states."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

torch = pytest.importorskip("torch")
from pyhmmk.hybrid.rbm import Rbm  # noqa: E402

HIDDEN = np.array(list(product((0.0, 1.0), repeat=3)))
# Gaussian units are summed over a grid, which is exact to many digits for so smooth a density.
VISIBLE = {
    False: np.array(list(product((0.0, 1.0), repeat=4))),
    True: np.array(list(product(np.arange(-12, 12, 0.4), repeat=2))),
}


def energies(visible, is_gaussian, weight, visible_bias, hidden_bias):
    own = 0.5 * ((visible - visible_bias) ** 2).sum(1) if is_gaussian else -visible @ visible_bias
    return own[:, None] - HIDDEN @ hidden_bias - visible @ weight @ HIDDEN.T


@pytest.fixture(params=[False, True], ids=["binary", "gaussian"])
def machine(request, rng):
    rbm = Rbm(VISIBLE[request.param].shape[1], 3, request.param).double()
    for parameter in rbm.parameters():
        parameter.data = torch.tensor(rng.normal(size=parameter.shape))
    return rbm, [parameter.detach().numpy() for parameter in rbm.parameters()]


def test_free_energy_is_the_sum_over_hidden_states(machine):
    rbm, parameters = machine
    visible = VISIBLE[rbm.is_gaussian]
    expected = -logsumexp(-energies(visible, rbm.is_gaussian, *parameters), axis=1)
    np.testing.assert_allclose(rbm.free_energy(torch.tensor(visible)).detach(), expected, atol=1e-7)


def test_the_contrast_has_the_gradient_of_the_exact_likelihood(machine, rng):
    rbm, parameters = machine
    visible = VISIBLE[rbm.is_gaussian]
    data = rng.normal(size=(5, 2)) if rbm.is_gaussian else rng.choice(visible, 5)

    def loss():
        every, own = (-energies(v, rbm.is_gaussian, *parameters) for v in (visible, data))
        return logsumexp(every) - logsumexp(own, axis=1).mean()

    shares = softmax(logsumexp(-energies(visible, rbm.is_gaussian, *parameters), axis=1))
    for share, fantasy in zip(shares, torch.tensor(visible), strict=True):
        if share > 1e-12:
            (share * rbm.free_energy_gap(torch.tensor(data), fantasy[None])).backward()
    for parameter, array in zip(rbm.parameters(), parameters, strict=True):
        for place in np.ndindex(array.shape):
            array[place] += 1e-5
            above = loss()
            array[place] -= 2e-5
            slope = (above - loss()) / 2e-5
            array[place] += 1e-5
            assert float(parameter.grad[place]) == pytest.approx(slope, abs=1e-6)


def test_reconstructions_average_to_one_exact_gibbs_step(machine):
    rbm, parameters = machine
    visible, start = VISIBLE[rbm.is_gaussian], np.ones((1, len(parameters[1])))
    hidden_given_start = softmax(-energies(start, rbm.is_gaussian, *parameters))[0]
    visible_given_hidden = softmax(-energies(visible, rbm.is_gaussian, *parameters), axis=0)
    torch.manual_seed(0)
    drawn = rbm.reconstruction(torch.tensor(start).repeat(40_000, 1)).mean(0)
    np.testing.assert_allclose(
        drawn, visible_given_hidden @ hidden_given_start @ visible, atol=0.02
    )
