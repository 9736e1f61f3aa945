"""A classifier's results as one HTML page: its training, confusions, margins and mistakes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.decode.classify import margins
from pyhmmk.decode.states import state_path
from pyhmmk.errors import InputError
from pyhmmk.evaluate.intervals import wilson_interval
from pyhmmk.evaluate.page import Html, grid_image, note, table, tag, write_page
from pyhmmk.features.views import Frames
from pyhmmk.files.writing import PathLike
from pyhmmk.model.arrays import Doubles
from pyhmmk.systems.classifier import confusion_table
from pyhmmk.systems.classifier.plots import history_plot, margin_plot, trace_plot
from pyhmmk.systems.classifier.trained import TrainedClassifier

N_EXAMPLES = 10
MOST_COLUMNS, MOST_ROWS = 300, 64  # of a sample's picture; more frames or features are thinned
MOST_NAMES_LISTED = 12
STYLE = """
.headline { font-size: 20px; margin: 12px 0 }
.sample { margin: 18px 0; break-inside: avoid }
.sample p { margin: 0 0 4px }
.views { display: flex; gap: 16px; align-items: flex-start }
.timeline { flex: 1; display: grid; grid-template-columns: 140px minmax(0, 1fr); gap: 3px 8px;
  align-items: center; font-size: 13px }
.timeline > span { text-align: right; overflow: hidden; text-overflow: ellipsis; white-space: pre }
.states { display: flex }
.states div { min-width: 0; overflow: hidden; white-space: nowrap; text-align: center;
  box-shadow: inset -1px 0 #fff }
"""


class Evaluation(NamedTuple):
    """How a classifier did on some labelled samples."""

    title: str
    description: str  # which data this is: held-out training data, or a test set
    names: list[str]
    sequences: Sequence[Frames]
    targets: NDArray[np.integer[Any]]  # class numbers
    scores: Doubles  # (samples, classes) log scores
    ml_scores: Doubles | None = None
    traces: Sequence[Sequence[Frames]] | None = None  # each sample's pen strokes, y upwards


def write_classifier_report(
    path: PathLike, trained: TrainedClassifier, outcome: Evaluation
) -> None:
    """Write one page that needs no other file."""
    if not len(outcome.targets):
        raise InputError("there are no samples to report on")
    classes = trained.classifier.classes
    predictions = outcome.scores.argmax(axis=1)
    counts = Counter(zip(outcome.targets.tolist(), predictions.tolist(), strict=True))
    parts = [
        tag("p", outcome.description),
        *_summary(trained, outcome),
        *_training(trained),
        tag("h2", "Confusions"),
        *confusion_table.confusion_parts(classes, counts),
        *_margin_section(outcome),
        *_examples(trained, outcome),
    ]
    write_page(path, outcome.title, parts, STYLE + confusion_table.STYLE)


def _accuracy(scores: Doubles, targets: NDArray[np.integer[Any]]) -> tuple[str, str]:
    n_correct, n_total = int((scores.argmax(axis=1) == targets).sum()), len(targets)
    low, high = wilson_interval(n_correct, n_total)
    details = f"95% interval {low:.1%} to {high:.1%}; {n_total - n_correct:,} wrong of {n_total:,}"
    return f"{n_correct / n_total:.1%}", f" ({details})"


def _summary(trained: TrainedClassifier, outcome: Evaluation) -> list[Html]:
    accuracy, details = _accuracy(outcome.scores, outcome.targets)
    parts = [tag("p", "Accuracy ", tag("b", accuracy), details, class_="headline")]
    if outcome.ml_scores is not None:
        accuracy, details = _accuracy(outcome.ml_scores, outcome.targets)
        parts.append(tag("p", "With maximum-likelihood (ML) training alone: ", accuracy, details))
    classes = trained.classifier.classes
    by_size: dict[tuple[int, int], list[str]] = {}
    for name, n_states, n_mix in zip(classes, *trained.sizes, strict=True):
        by_size.setdefault((n_states, n_mix), []).append(name)
    rows = []
    for (n_states, n_mix), names in sorted(by_size.items()):
        listed = f"all {len(names)}" if len(by_size) == 1 else ", ".join(names[:MOST_NAMES_LISTED])
        if len(by_size) > 1 and len(names) > MOST_NAMES_LISTED:
            listed += f" and {len(names) - MOST_NAMES_LISTED} more"
        rows.append((str(n_states), str(n_mix), listed))
    return [*parts, table(("States", "Gaussians per state", "Classes"), rows)]


def _training(trained: TrainedClassifier) -> list[Html]:
    if not trained.history:
        return []
    if trained.n_iterations:
        guide = "Discriminative training starts from the ML models, which are its iteration 0."
    else:
        guide = "These are the ML models: no discriminative iteration was kept."
    return [tag("h2", "Training"), note(guide), history_plot(trained.history)]


def _margin_section(outcome: Evaluation) -> list[Html]:
    systems = {"": outcome.scores}
    if outcome.ml_scores is not None:
        systems = {"Before: ML models": outcome.ml_scores, "After: final models": outcome.scores}
    guide = (
        "A sample's margin is its true class's log score less the best rival's, so mistakes "
        "(red) lie below 0. The end bars include the tails."
    )
    plot = margin_plot({name: margins(scores, outcome.targets) for name, scores in systems.items()})
    return [tag("h2", "Margins"), note(guide), plot]


def _examples(trained: TrainedClassifier, outcome: Evaluation) -> list[Html]:
    gaps = margins(outcome.scores, outcome.targets)
    is_wrong = outcome.scores.argmax(axis=1) != outcome.targets
    rows = np.flatnonzero(is_wrong) if is_wrong.any() else np.arange(len(gaps))
    worst = rows[np.argsort(gaps[rows], kind="stable")[:N_EXAMPLES]]
    heading = "Worst mistakes" if is_wrong.any() else "No mistakes: the narrowest wins"
    guide = (
        f"{len(worst)} of {len(rows):,}, lowest margin first. Time runs to the right, with one row "
        "for each feature, the first at the bottom: purple is below that feature's mean and orange "
        "above. The bars show the best path through the final models' states, numbered from 1."
    )
    spread = _mean_and_deviation(outcome.sequences)
    cards = (_example(trained, outcome, row, gaps[row], spread) for row in worst)
    return [tag("h2", heading), note(guide), *cards]


def _mean_and_deviation(sequences: Sequence[Frames]) -> tuple[Doubles, Doubles]:
    """Of each feature, from enough frames to set a colour scale."""
    some = [
        frames[_thinned(len(frames), 100)] for frames in sequences[:: len(sequences) // 300 + 1]
    ]
    frames = np.concatenate(some, dtype=np.float64)
    return frames.mean(axis=0), np.where(np.ptp(frames, axis=0) > 0, frames.std(axis=0), 1)


def _thinned(length: int, most: int) -> NDArray[np.intp]:
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


def _example(
    trained: TrainedClassifier,
    outcome: Evaluation,
    row: int,
    margin: float,
    spread: tuple[Doubles, Doubles],
) -> Html:
    classes = trained.classifier.classes
    frames, scores = outcome.sequences[row], outcome.scores[row]
    true = int(outcome.targets[row])
    rival = max((n for n in range(len(classes)) if n != true), key=scores.__getitem__, default=true)
    role = "runner-up" if scores.argmax() == true else "predicted"
    posteriors = trained.classifier.posteriors(scores[None])[0]
    verdict = (
        tag("b", outcome.names[row]),
        tag("br"),
        "true ",
        tag("b", classes[true]),
        f" (posterior {posteriors[true]:.1%}), {role} ",
        tag("b", classes[rival]),
        f" ({posteriors[rival]:.1%}); margin {margin:.1f}",
    )
    mean, deviation = spread
    standard = (frames[_thinned(len(frames), MOST_COLUMNS)] - mean) / deviation
    standard = standard[:, _thinned(len(mean), MOST_ROWS)]
    timeline = [
        tag("span", f"{len(frames):,} frame{'s' * (len(frames) != 1)}"),
        grid_image(standard, "The sample's features", 90, (-3, 3), "PuOr_r"),
    ]
    for number, caption, hue in ((true, "true", 212), (rival, role, 0)):
        timeline.append(tag("span", f"{caption}: {classes[number]}", title=classes[number]))
        timeline.append(_state_bar(trained, classes[number], frames, hue))
    views = [tag("div", *timeline, class_="timeline")]
    if outcome.traces is not None:
        views.append(trace_plot(outcome.traces[row]))
    return tag("div", tag("p", *verdict), tag("div", *views, class_="views"), class_="sample")


def _state_bar(trained: TrainedClassifier, name: str, frames: Frames, hue: int) -> Html:
    models = trained.classifier.models
    hmm = models.logical[name]
    try:
        _, positions = state_path(models, hmm, next(trained.corpus([frames]).batches()).frames)
    except InputError:
        return tag("div", "no path through this model fits the sample")
    n_states = len(models.hmms[hmm].states)
    runs = []
    for state, run in groupby(positions[_thinned(len(positions), MOST_COLUMNS)].tolist()):
        lightness = 92 - 28 * state // max(n_states - 1, 1)
        style = f"flex:{len(list(run))};background:hsl({hue} 70% {lightness}%)"
        runs.append(tag("div", str(state + 1), style=style))
    return tag("div", *runs, class_="states")
