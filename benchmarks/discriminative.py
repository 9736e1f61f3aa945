"""What an iteration of HDisc costs, beside classifying the same files."""

from collections.abc import Callable
from functools import partial

from harness import FailedError, Session, Table
from training import KIND, N_COMPONENTS, N_STATES, WORDS, prepare

from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, class_frequencies, class_numbers
from pyhmmk.model.topology import prototypes
from pyhmmk.train.discriminative.ascent import AscentSettings
from pyhmmk.train.discriminative.classes import train_discriminatively
from pyhmmk.train.floors import default_floors
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.from_scratch import train_from_scratch

N_ITERATIONS = 5


def run(session: Session) -> Table:
    corpus = prepare(session.within("fsdd")).train.corpus()
    models = prototypes(dict.fromkeys(WORDS, (N_STATES, N_COMPONENTS)), KIND, [corpus.width])
    hmms, floors = (
        class_numbers(corpus, WORDS),
        default_floors(models, moments(corpus).safe_variance),
    )
    models = train_from_scratch(models, corpus, hmms, MlUpdate(floors))[0]
    classifier = Classifier(models, class_frequencies(hmms, len(WORDS)))

    def train(settings: AscentSettings) -> None:
        *_, last = train_discriminatively(classifier, corpus, floors, settings)
        if last.number < N_ITERATIONS:
            raise FailedError(f"{settings.criterion} training stopped at iteration {last.number}")

    settings = AscentSettings(max_iterations=N_ITERATIONS, tolerance=0)
    jobs: dict[str, Callable[[], object]] = {
        "Classifying": partial(classifier.scores, corpus),
        "An iteration, margin": partial(train, settings),
        "An iteration, CLL": partial(train, settings._replace(criterion="cll")),
    }
    seconds = session.medians(jobs)
    classifying = seconds.pop("Classifying")
    each = {"Classifying": classifying, **{name: t / N_ITERATIONS for name, t in seconds.items()}}
    return Table(
        f"The same models and recordings, in process. An iteration is a fifth of a run of "
        f"{N_ITERATIONS}, which also scores its start. Medians of {session.n_repeats} runs.",
        ["Work", "CPU s", "Times classifying"],
        [[name, f"{taken:.3f}", f"{taken / classifying:.2f}"] for name, taken in each.items()],
    )
