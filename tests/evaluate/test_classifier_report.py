import html
import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from pyhmmk.decode.classify import margins
from pyhmmk.errors import InputError
from pyhmmk.systems.classifier.automatic import train_classifier
from pyhmmk.systems.classifier.confusion_table import confusion_parts
from pyhmmk.systems.classifier.report import Evaluation, write_classifier_report
from pyhmmk.systems.classifier.search import Request

LABELS = ["$x^$", "<script>", "漢字"]
TARGETS = np.arange(30) % 3


@pytest.fixture(scope="module")
def case():
    """Each sample steps up after 3 of its 10 frames, far enough from 0 to need an offset."""
    noise = np.random.default_rng(0).normal(size=(30, 10, 2))
    step = 20.0 * (np.arange(10) >= 3)[:, None]
    sequences = list(1e6 + step + noise + 3 * TARGETS[:, None, None])
    trained, _ = train_classifier(sequences, [LABELS[n] for n in TARGETS], Request(2, 1))
    names = [f"sample{n}\udcff" for n in range(30)]
    scores = trained.scores(sequences)
    return trained, Evaluation("<script>", "<script>", names, sequences, TARGETS, scores, scores)


def report(tmp_path, trained, outcome):
    write_classifier_report(tmp_path / "report.html", trained, outcome)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="([^,"]*)', page)) == {"data:image/png;base64"}
    return page, html.unescape(re.sub("<[^>]*>", "", page))


def test_margins_are_against_the_best_rival():
    scores = np.array([[1, 4, 2], [1, 4, 2], [-np.inf, 0, 0], [0, -np.inf, -np.inf]])
    assert margins(scores, np.array([1, 0, 0, 0])).tolist() == [2, -3, -np.inf, np.inf]


def test_mistakes_are_listed_worst_first_with_their_alignments(tmp_path, case):
    trained, outcome = case
    assert trained.offset.all()
    scores = np.where(np.arange(3) == TARGETS[:, None], 0.0, -50)
    scores[4], scores[6] = [-np.inf, 0, np.log(3)], [-np.inf, 0, -np.inf]
    trained = trained._replace(classifier=trained.classifier._replace(scale=1.0))
    traces = [[frames[:1], frames[1:]] for frames in outcome.sequences]
    page, text = report(tmp_path, trained, outcome._replace(scores=scores, traces=traces))
    assert "Accuracy 93.3% (95% interval 78.7% to 98.2%; 2 wrong of 30)" in text
    assert "training alone: 100.0%" in text
    assert re.findall(r"sample(\d+)", text) == ["6", "4"]
    assert "true <script> (posterior 25.0%), predicted 漢字 (75.0%); margin -1.1" in text
    assert re.findall(r"flex:(\d+);[^>]*>(\d)", page) == [("3", "1"), ("7", "2")] * 4
    assert page.count('alt="The pen trace') == 2


@pytest.mark.parametrize("n_steps", [0, 1])
def test_without_mistakes_the_narrowest_wins_are_shown(tmp_path, case, n_steps):
    trained, outcome = case
    scores = np.where(np.arange(3) == TARGETS[:, None], 30.0 - np.arange(30)[:, None], 0)
    trained = trained._replace(history=trained.history[:n_steps])
    outcome = outcome._replace(scores=scores, ml_scores=None)
    page, text = report(tmp_path, trained, outcome)
    assert "narrowest wins" in text
    assert re.findall(r"sample(\d+)", text) == [str(n) for n in range(29, 19, -1)]
    assert page.count("<h2>Training</h2>") == n_steps


def test_a_sample_shorter_than_the_models_is_reported(tmp_path, case):
    trained, outcome = case
    short = [outcome.sequences[0][:1]]
    outcome = Evaluation("", "", ["short"], short, TARGETS[:1], trained.scores(short))
    page, text = report(tmp_path, trained, outcome)
    assert "1 frame" in text
    assert page.count('class="states"') == 2


def test_no_samples_are_refused(tmp_path, case):
    with pytest.raises(InputError, match="no samples"):
        report(tmp_path, case[0], Evaluation("", "", [], [], TARGETS[:0], np.empty((0, 3))))


def matrix_rows(classes, counts):
    body = ElementTree.fromstring(confusion_parts(classes, Counter(counts))[1]).find(".//tbody")
    return [["".join(cell.itertext()) for cell in row] for row in body]


def test_rows_of_the_matrix_are_true_classes():
    rows = matrix_rows(["<a>", "b"], {(0, 0): 5, (0, 1): 2, (1, 1): 7})
    assert rows == [["<a>", "5", "2"], ["b", "", "7"]]


def test_a_huge_matrix_keeps_the_confused_classes():
    rows = matrix_rows([str(n) for n in range(3000)], {(2999, 1500): 1})
    assert len(rows) == 100
    assert [row[0] for row in rows[-2:]] == ["1500", "2999"]
