"""The score-space stage: a linear classifier of what each state of an HMM saw.

One HMM, trained on all classes, aligns each sequence. Within each of its states, and over the whole
sequence, the responses of a bank of filters are counted. Since no label enters the alignment,
leaving a sample out of the linear classifier alone shows how it does on new data.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.decode.classify import margins
from pyhmmk.features.filter_bank import FilterBank
from pyhmmk.features.views import Frames, pieces, positions
from pyhmmk.kernels.responses import N_FILTERS, N_LEVELS
from pyhmmk.model.arrays import Doubles, Floats, Indices, Mask, Offsets
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.classifier.background import N_STATES, Background
from pyhmmk.train.least_squares import Labels, best_penalty, fit_least_squares

# Each block's groups of each kind of filter, and over what their responses are pooled.
BLOCKS = {
    "shapes": ((64, 64, 0, 0), "whole"),
    "steps": ((0, 0, 40, 0), "whole"),
    "levels": ((0, 0, 0, 24), "whole"),
    "states": ((0, 12, 2, 8), "aligned"),
    "eighths": ((0, 12, 2, 8), "even"),
}
USUAL = {"shapes": 0.66, "steps": 0.12, "levels": 0.12, "states": 0.1}
# Each is tried with this share beside the usual blocks.
TRIALS = (
    ("states", 0.3),
    ("states", 0.7),
    ("eighths", 0.3),
    ("eighths", 0.7),
    ("steps", 0.5),
    ("levels", 0.4),
)
WINNERS_WEIGHT = 2.0  # of a count of wins, against that of a level
CODE_LENGTH = 32
NUDGED_LEAD, NUDGE_PENALTY = 6.0, 0.2
MOST_TRIED = 600  # samples on which blocks and the penalty are chosen
FULL_SIZE_SAMPLES, LEAST_SIZE, MOST_SAMPLES = 1500, 0.16, 20_000


class Block(NamedTuple):
    name: str
    bank: FilterBank
    weights: Floats  # (n_features, n_classes)


class ScoreSpace(NamedTuple):
    mean: Doubles  # the filters see (frame - mean) / deviation
    deviation: Doubles
    blocks: Sequence[Block]
    biases: Doubles
    background: Background

    def scaled(self, factor: float) -> ScoreSpace:
        blocks = [
            block._replace(weights=block.weights * np.float32(factor)) for block in self.blocks
        ]
        return self._replace(blocks=blocks, biases=self.biases * factor)

    def scores(self, sequences: Sequence[Frames], n_threads: int | None) -> Doubles:
        states = self.background.states(sequences)
        banks = {block.name: block.bank for block in self.blocks}
        weights = np.concatenate([block.weights for block in self.blocks])

        def of_piece(rows: slice) -> Doubles:
            return self.features(banks, sequences[rows], states[rows]) @ weights + self.biases

        return np.concatenate(list(ordered_map(of_piece, list(pieces(sequences, 32)), n_threads)))

    def nudged(self, sequences: Sequence[Frames], targets: Indices) -> ScoreSpace:
        """With a small change of the weights that gives these sequences a clear lead."""
        sequences, targets = sequences[:MOST_TRIED], targets[:MOST_TRIED]
        states, scores = self.background.states(sequences), self.scores(sequences, 1)
        parts = [self.features({x.name: x.bank}, sequences, states) for x in self.blocks]
        centres, scales = zip(*map(_standardise, parts), strict=True)
        is_right = targets[:, None] == np.arange(scores.shape[1])
        leads = margins(scores, targets)
        wanted = is_right * np.maximum(NUDGED_LEAD - leads, 0)[:, None]
        products = np.mean([part @ part.T for part in parts], axis=0)
        duals = np.linalg.solve(products + NUDGE_PENALTY * np.eye(len(leads)), wanted) / len(parts)
        steps = [
            (x.T @ duals * scale[:, None]).astype(np.float32)
            for x, scale in zip(parts, scales, strict=True)
        ]
        blocks = [
            x._replace(weights=x.weights + step) for x, step in zip(self.blocks, steps, strict=True)
        ]
        return self._replace(
            blocks=blocks, biases=self.biases - np.concatenate(centres) @ np.concatenate(steps)
        )

    def features(
        self,
        banks: Mapping[str, FilterBank],
        sequences: Sequence[Frames],
        states: Sequence[Indices],
    ) -> Floats:
        """A row for each sequence, in which the blocks stand side by side."""
        frames, lengths = self.standardised(sequences)
        sequence, time = positions(lengths)
        paths: dict[str, Any] = {
            "whole": np.zeros_like(time),
            "aligned": np.concatenate(states),
            "even": time * N_STATES // lengths[sequence],
        }
        parts = (
            bank.responses(frames, lengths, paths[BLOCKS[name][1]], _n_pools(name))
            for name, bank in banks.items()
        )
        return np.hstack([part.reshape(len(lengths), -1) for part in parts])

    def standardised(self, sequences: Sequence[Frames]) -> tuple[Floats, Offsets]:
        frames = (np.concatenate(sequences, dtype=np.float64) - self.mean) / self.deviation
        lengths = np.array(list(map(len, sequences)))
        return frames.clip(-1e15, 1e15).astype(np.float32, order="C"), lengths


def train_score_space(
    sequences: Sequence[Frames], labels: Labels, n_threads: int | None
) -> tuple[ScoreSpace, Doubles]:
    """Also gives each sequence's held-out scores."""
    rng = np.random.default_rng(0)
    is_tried, is_used = (_sample(labels, most, rng) for most in (MOST_TRIED, MOST_SAMPLES))
    space = _untrained(list(compress(sequences, is_tried)), Background.trained(sequences))
    states = space.background.states(sequences)
    frames, lengths = space.standardised(list(compress(sequences, is_tried)))
    size = np.clip((FULL_SIZE_SAMPLES / len(sequences)) ** 1.3, LEAST_SIZE, 1)
    banks = {
        name: FilterBank.drawn(
            frames,
            lengths,
            [math.ceil(size ** (1 if _n_pools(name) == 1 else 1.5) * n) for n in sizes],
            rng,
        )
        for name, (sizes, _) in BLOCKS.items()
    }
    widths = {
        name: len(bank.levels) * _n_pools(name) * (N_LEVELS + 1) * N_FILTERS
        for name, bank in banks.items()
    }

    def features_of(names: Collection[str], is_wanted: Mask) -> Floats:
        chosen, paths = list(compress(sequences, is_wanted)), list(compress(states, is_wanted))
        result = np.empty((len(chosen), sum(widths[name] for name in names)), np.float32)

        def fill(rows: slice) -> None:
            result[rows] = space.features({x: banks[x] for x in names}, chosen[rows], paths[rows])

        list(ordered_map(fill, list(pieces(chosen, 32)), n_threads))
        return result

    tried = {name: features_of([name], is_tried) for name in BLOCKS}
    scalings = {name: _standardise(features) for name, features in tried.items()}
    mix, penalty, products = _best_mix(tried, labels.only(is_tried))
    centre = np.concatenate([scalings[name][0] for name in mix])
    scale = np.concatenate([scalings[name][1] * np.float32(mix[name] ** 0.5) for name in mix])
    if is_tried.all():
        features = np.hstack([tried.pop(name) * np.float32(mix[name] ** 0.5) for name in mix])
    else:
        tried.clear()
        features = features_of(mix, is_used)
        features -= centre
        features *= scale
    known = products if is_tried.all() else None
    weights, biases, held_out = fit_least_squares(features, labels.only(is_used), penalty, known)
    weights *= scale[:, None]
    parts = np.split(weights, np.cumsum([widths[name] for name in mix])[:-1])
    blocks = [Block(name, banks[name], part) for name, part in zip(mix, parts, strict=True)]
    space = space._replace(blocks=blocks, biases=biases - centre.astype(np.float64) @ weights)
    scores = np.empty(labels.signs.shape)
    scores[is_used] = held_out
    if not is_used.all():
        scores[~is_used] = space.scores(list(compress(sequences, ~is_used)), n_threads)
    return space, scores


def _untrained(sequences: Sequence[Frames], background: Background) -> ScoreSpace:
    frames = np.concatenate(sequences, dtype=np.float64)
    mean, deviation = frames.mean(axis=0), frames.std(axis=0)
    deviation = np.where(deviation <= 1e-12 * abs(mean), 1 + abs(mean), deviation)
    return ScoreSpace(mean, deviation, (), np.zeros(0), background)


def _n_pools(block: str) -> int:
    return 1 if BLOCKS[block][1] == "whole" else N_STATES


def _best_mix(
    features: Mapping[str, Floats], labels: Labels
) -> tuple[dict[str, float], float, Floats]:
    """The blocks' shares and the penalty that do best held out, and the samples' products then."""
    products = {name: rows @ rows.T for name, rows in features.items()}
    mixes = [USUAL] + [
        {name: (1 - share) * USUAL.get(name, 0) + share * (name == more) for name in [*USUAL, more]}
        for more, share in TRIALS
    ]
    blends = [np.sum([share * products[x] for x, share in mix.items()], axis=0) for mix in mixes]
    verdicts = [best_penalty(blend, labels) for blend in blends]
    best = verdicts.index(min(verdicts))
    return mixes[best], verdicts[best][1], blends[best]


def as_real(sequences: Sequence[Frames], n_symbols: int | None) -> Sequence[Frames]:
    """Symbols become a column each, or if there are many, codes of a fixed length."""
    if not n_symbols:
        return sequences
    codes = (
        np.eye(n_symbols)
        if n_symbols <= CODE_LENGTH
        else np.sin(np.outer(np.arange(n_symbols) + 1.0, np.arange(1, CODE_LENGTH + 1) ** 1.5))
    )
    return [codes[frames[:, 0].astype(int) - 1] for frames in sequences]


def _sample(labels: Labels, most: int, rng: np.random.Generator) -> Mask:
    """About so many, of which the rarer classes get their full share."""
    targets = labels.signs.argmax(axis=1)
    order = np.lexsort((rng.random(len(targets)), targets))
    counts, ranks = np.bincount(targets), np.empty(len(targets))
    ranks[order] = positions(counts)[1]
    return ranks < np.maximum(counts * most / len(targets), most / 4 / len(counts))[targets]


def _standardise(features: Floats) -> tuple[Floats, Floats]:
    """In place, to a mean squared norm of 1. Returns what was taken off, and the factors."""
    features -= (centre := features.mean(axis=0))
    spread = np.sqrt(np.einsum("nd,nd->d", features, features) / len(features))
    by_level = spread.reshape(-1, N_LEVELS + 1, N_FILTERS)
    # A feature that hardly varies must not be blown up to the size of the others.
    scale = (by_level > 1e-6) / (by_level + 0.05 * spread.mean() + 1e-9)
    wins = by_level[:, -1]
    scale[:, -1] = WINNERS_WEIGHT * (wins > 1e-6) / (wins + 0.5 * wins.mean() + 1e-9)
    scale = scale.ravel() / max(np.linalg.norm(scale.ravel() * spread), 1e-9)
    features *= scale
    return centre, scale
