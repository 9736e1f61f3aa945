"""Training ten digit models on FSDD: pyhmmk, HTK and hmmlearn on the same features."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import OUR_PROGRAMS, AbsentError, FailedError, Ratio, Session, Table, cpu_seconds

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, class_numbers
from pyhmmk.formats.feature_file import read_features
from pyhmmk.formats.labels import Label
from pyhmmk.formats.mlf import write_mlf
from pyhmmk.formats.models.files import load_models
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.topology import prototypes, transition_matrix
from pyhmmk.train.floors import default_floors
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.from_scratch import train_from_scratch

N_STATES, N_COMPONENTS = 5, 4
WORDS = [f"digit{digit}" for digit in range(10)]
KIND = ParameterKind.parse("MFCC_0_D_A")
CONFIG = (
    f"SOURCEFORMAT=WAV TARGETKIND={KIND} TARGETRATE=100000 WINDOWSIZE=250000 USEHAMMING=T "
    "PREEMCOEF=0.97 NUMCHANS=26 NUMCEPS=12 CEPLIFTER=22 SAVEWITHCRC=F"
)
N_TEST_RECORDINGS = 5
# Each program clusters in its own way, so the models differ a little.
MOST_ACCURACY_GAP = 0.03
IN_PROCESS, AS_PROGRAMS = "pyhmmk, in process", "pyhmmk, `HInit --all` and `HRest --all`"
HTK, HMMLEARN = "HTK, HInit and HRest for each word", "hmmlearn GMMHMM, in process (one run)"


class Samples(NamedTuple):
    sequences: list[Floats]
    words: list[str]

    def corpus(self) -> Corpus:
        return Corpus.from_arrays(self.sequences, self.words, KIND)


class Task(NamedTuple):
    session: Session
    train: Samples
    test: Samples
    n_iterations: int

    def decide(self, models: ModelSet) -> list[str]:
        classifier = Classifier(models, np.full(len(WORDS), 1 / len(WORDS)))
        best = classifier.scores(self.test.corpus()).argmax(axis=1)
        return [classifier.classes[number] for number in best]


class Contender(NamedTuple):
    train: Callable[[], None]  # what is timed
    classify: Callable[[], list[str]]  # the test set, after training


def prepare(session: Session) -> Task:
    """Write the features, scripts, labels and prototype of the official split."""
    session.unpack("fsdd/fsdd.tar.xz")
    folder = session.folder
    word_of = {p.stem: WORDS[int(p.stem[0])] for p in sorted(folder.glob("fsdd/recordings/*.wav"))}
    train = [name for name in word_of if int(name.split("_")[2]) >= N_TEST_RECORDINGS]
    test = sorted(word_of.keys() - set(train))
    texts = {
        "code.cfg": CONFIG.split(),
        "code.scp": [f"fsdd/recordings/{name}.wav mfc/{name}.mfc" for name in word_of],
        "train.scp": [f"mfc/{name}.mfc" for name in train],
        **{f"{w}.scp": [f"mfc/{name}.mfc" for name in train if word_of[name] == w] for w in WORDS},
    }
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    write_mlf(folder / "train.mlf", ((f"*/{n}.lab", [[Label(word_of[n])]]) for n in train))
    session.call(OUR_PROGRAMS, "HCopy -C code.cfg -S code.scp")
    proto = f"pyhmmk proto --states {N_STATES} --mixtures {N_COMPONENTS} -S train.scp"
    session.call(OUR_PROGRAMS, proto)

    def samples(names: list[str]) -> Samples:
        sequences = [read_features(folder / f"mfc/{name}.mfc").frames for name in names]
        return Samples(sequences, [word_of[name] for name in names])

    return Task(session, samples(train), samples(test), 2 if session.is_quick else 20)


def ours_in_process(task: Task) -> Contender:
    trained: list[ModelSet] = []

    def train() -> None:
        corpus = task.train.corpus()
        models = prototypes(dict.fromkeys(WORDS, (N_STATES, N_COMPONENTS)), KIND, [corpus.width])
        hmms = class_numbers(corpus, WORDS)
        update = MlUpdate(default_floors(models, moments(corpus).safe_variance))
        trained[:] = train_from_scratch(models, corpus, hmms, update, task.n_iterations, 0)[:1]

    return Contender(train, lambda: task.decide(trained[0]))


def programs(task: Task, folder: Path, commands: list[str], model_files: list[str]) -> Contender:
    def train() -> None:
        for line in commands:
            task.session.call(folder, line.replace("HRest", f"HRest -i {task.n_iterations}"))

    paths = [task.session.folder / name for name in model_files]
    return Contender(train, lambda: task.decide(load_models(paths)))


def ours_as_programs(task: Task) -> Contender:
    commands = [
        "HInit --all -I train.mlf -S train.scp -M init proto",
        "HRest --all -e 0 -I train.mlf -S train.scp -H init/hmmdefs -M ml init/hmmlist",
    ]
    return programs(task, OUR_PROGRAMS, commands, ["ml/hmmdefs"])


def htk(task: Task) -> Contender:
    folder = task.session.htk_programs()
    for name in ("h0", "h1"):
        (task.session.folder / name).mkdir(exist_ok=True)
    commands = [f"HInit -S {word}.scp -o {word} -M h0 proto" for word in WORDS]
    commands += [f"HRest -v 0.01 -S {word}.scp -M h1 h0/{word}" for word in WORDS]
    return programs(task, folder, commands, [f"h1/{word}" for word in WORDS])


def hmmlearn(task: Task) -> Contender:
    library = task.session.peer_module("hmmlearn.hmm")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it warns at every iteration
    moves = transition_matrix(N_STATES, "linear")[1:-1, 1:-1]
    models = {
        word: library.GMMHMM(
            N_STATES, N_COMPONENTS,
            n_iter=task.n_iterations, tol=-np.inf, init_params="mcw", random_state=0,
        )
        for word in WORDS
    }  # fmt: skip

    def train() -> None:
        for word, model in models.items():
            examples = [frames for frames, label in zip(*task.train, strict=True) if label == word]
            model.startprob_ = np.eye(N_STATES)[0]
            model.transmat_ = moves / moves.sum(axis=1, keepdims=True)  # it has no exit state
            model.fit(np.concatenate(examples).astype(np.float64), list(map(len, examples)))

    def classify() -> list[str]:
        scores = [[models[word].score(frames) for word in WORDS] for frames in task.test.sequences]
        return [WORDS[best] for best in np.argmax(scores, axis=1)]

    return Contender(train, classify)


def run(session: Session) -> Table:
    task = prepare(session.within("fsdd"))
    makers = {
        IN_PROCESS: ours_in_process, AS_PROGRAMS: ours_as_programs, HTK: htk, HMMLEARN: hmmlearn,
    }  # fmt: skip
    contenders, absent = {}, []
    for name, make in makers.items():
        try:
            contenders[name] = make(task)
        except AbsentError as reason:
            absent.append([name, f"absent: {reason}"])

    seconds = session.medians({n: c.train for n, c in contenders.items() if n != HMMLEARN})
    if HMMLEARN in contenders:  # it takes minutes
        seconds[HMMLEARN] = cpu_seconds(contenders[HMMLEARN].train)
    truth = np.array(task.test.words)
    accuracy = {name: float((truth == c.classify()).mean()) for name, c in contenders.items()}
    if max(accuracy.values()) - min(accuracy.values()) > MOST_ACCURACY_GAP:
        raise FailedError(f"the test accuracies disagree: {accuracy}")

    def row(name: str) -> list[str]:
        ratios = (f"{seconds[name] / seconds[ours]:.1f}" for ours in (IN_PROCESS, AS_PROGRAMS))
        return [name, f"{seconds[name]:.2f}", *ratios, f"{accuracy[name]:.1%}"]

    return Table(
        f"FSDD's {len(task.train.words):,} training recordings, {len(WORDS)} models of {N_STATES} "
        f"states x {N_COMPONENTS} Gaussians: initialisation, then {task.n_iterations} Baum-Welch "
        f"iterations. hmmlearn initialises by k-means; pyhmmk adds 4, and HTK 20, Viterbi "
        "iterations, and HTK may stop sooner. "
        "Programs' times include start-up and reading the files. "
        f"Medians of {session.n_repeats} runs.",
        ["Trainer", "CPU s", "x pyhmmk in process", "x pyhmmk's programs", "Test accuracy"],
        [*map(row, contenders), *absent],
        [
            Ratio("ML training in process", peer, seconds[name] / seconds[IN_PROCESS])
            for peer, name in (("hmmlearn", HMMLEARN), ("HTK's programs", HTK))
            if name in seconds
        ],
    )
