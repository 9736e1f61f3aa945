"""Random model sets with every kind of tying, and a way to compare sets without their indices."""

import numpy as np

from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT

ODD_NAMES = ("a-b+c", "two words", "'em", 'say "', "back\\slash", "é", "\udce9", "<s>", "~h", "7")


def random_set(seed, prefix=""):
    """One to three streams. Each part is new, or shared through a macro, or of the plain kind."""
    rng = np.random.default_rng(seed)
    builder, named = ModelSetBuilder(), {}
    widths = rng.integers(1, 5, rng.integers(1, 4)).tolist()
    tying, share_full = rng.choice([0, 0.3]), rng.choice([0, 0, 0.5, 1])

    def part(type, size, make):
        earlier = named.setdefault((type, size), [])
        if earlier and rng.random() < tying:
            return earlier[rng.integers(len(earlier))]
        entry = make()
        if rng.random() < tying:
            earlier.append(entry)
            builder.add_macro(type, f"{ODD_NAMES[entry % len(ODD_NAMES)]}{entry}", entry)
        return entry

    def shares(n):
        return (rng.multinomial(64 - n, [1 / n] * n) + 1) / 64  # exact as floats

    def gaussian(width):
        scale = 10.0 ** rng.integers(-20, 20)
        mean = part("u", width, lambda: builder.add_mean(scale * rng.normal(size=width)))
        if rng.random() < share_full:
            root = rng.normal(size=(width, width))
            matrix = root @ root.T + np.eye(width)
            precision = part("i", width, lambda: builder.add_precision(matrix))
            return builder.add_gaussian(mean, precision=precision)
        variance = part("v", width, lambda: builder.add_variance(scale * (rng.random(width) + 0.1)))
        return builder.add_gaussian(mean, variance)

    def mixture(width):
        n = rng.integers(1, 4)
        return [part("m", width, lambda: gaussian(width)) for _ in range(n)], shares(n)

    def state():
        weights = ABSENT
        if rng.random() < 0.3:
            weights = part("w", 0, lambda: builder.add_stream_weights(rng.random(len(widths))))
        return builder.add_state([mixture(width) for width in widths], weights)

    def transition(n):
        rows = [[0, *shares(n - 1)] for _ in range(n - 1)]
        return part("t", n, lambda: builder.add_transition([*rows, [0] * n]))

    builder.add_macro("v", "varFloor1", builder.add_variance(np.full(widths[0], 0.01)))
    for name in rng.permutation(len(ODD_NAMES))[: rng.integers(1, 5)]:
        states = [part("s", 0, state) for _ in range(rng.integers(1, 4))]
        builder.add_hmm(prefix + ODD_NAMES[name], states, transition(len(states) + 2))
    return builder.build(ParameterKind.parse("USER_D"), widths)


def described(models, *, names=True):
    """Every macro as nested lists of numbers, with the macros' names unless `names` is off."""
    name_of = {(m.type, m.entry): m.name for m in models.macros if names}

    def mixture(number):
        span = slice(*models.mixture_start[number : number + 2])
        gaussians = [part("m", gaussian) for gaussian in models.component_gaussian[span]]
        return gaussians, models.component_weight[span].tolist()

    bodies = {
        "u": lambda e: (models.means[e].tolist(), models.mean_widths[e]),
        "v": lambda e: (models.variances[e].tolist(), models.variance_widths[e]),
        "i": lambda e: (models.precisions[e].tolist(), models.precision_widths[e]),
        "w": lambda e: models.stream_weights[e].tolist(),
        "t": lambda e: models.transitions[e].tolist(),
        "m": lambda e: [
            part("u", models.gaussian_mean[e]),
            part("v", models.gaussian_variance[e]),
            part("i", models.gaussian_precision[e]),
        ],
        "s": lambda e: [
            part("w", models.state_stream_weights[e]),
            *(mixture(e * models.n_streams + s) for s in range(models.n_streams)),
        ],
        "h": lambda e: [
            part("t", models.hmms[e].transition),
            *(part("s", state) for state in models.hmms[e].states),
        ],
    }

    def part(type, entry):
        return None if entry == ABSENT else (name_of.get((type, entry)), bodies[type](entry))

    return {(m.type, m.name): part(m.type, m.entry) for m in models.macros}
