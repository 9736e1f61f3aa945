"""Each parser, with its samples. Where it is cheap, what was read is also used."""

import gzip
import lzma
import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from media import write_media
from PIL import Image
from scipy.io import savemat

from pyhmmk import HMM, HandwritingReader, InputError, Transcriber
from pyhmmk.adapt.store import TransformStore
from pyhmmk.align.conventions import N_CHANNELS, STEP, Boundaries
from pyhmmk.align.output_folder import OutputFolder
from pyhmmk.align.search import stored_conventions
from pyhmmk.corpus.data.clocks import row_times, time_order
from pyhmmk.corpus.feature_folder import read_front_end
from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.corpus.speech.kaldi import kaldi_items
from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.corpus.speech.passages import read_passages
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.corpus.writing.lines import find_lines
from pyhmmk.corpus.writing.loader import Tracer
from pyhmmk.decode.decoder import Decoder, Pruning
from pyhmmk.edit.dictionaries.editor import DictionaryEditor
from pyhmmk.edit.dictionaries.merging import merge, read_source
from pyhmmk.edit.labels.editor import LabelEditor
from pyhmmk.edit.models import script as edit_script
from pyhmmk.edit.models.editor import Editor
from pyhmmk.features.configured import Clip
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.quantise import quantise
from pyhmmk.features.writing import WritingSettings
from pyhmmk.files import kinds
from pyhmmk.files.text import line_blocks, read_text
from pyhmmk.formats import arpa, bigrams, labels
from pyhmmk.formats.arrays import kaldi
from pyhmmk.formats.arrays.matrices import read_matrices
from pyhmmk.formats.codebook import read_codebook
from pyhmmk.formats.config import Config, read_config
from pyhmmk.formats.dictionary import read_dictionary, write_dictionary
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.grammar import read_grammar
from pyhmmk.formats.htk_text import read_lines
from pyhmmk.formats.models.files import load_models, read_model_list, write_models
from pyhmmk.formats.models.npz import read_npz_models
from pyhmmk.formats.native import accumulators
from pyhmmk.formats.native.priors import read_priors
from pyhmmk.formats.native.scorer_files import read_stack
from pyhmmk.formats.occupancy import read_occupancy
from pyhmmk.formats.pen.files import read_ink
from pyhmmk.formats.scans.filled import Box, write_filled
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.formats.slf import read_network
from pyhmmk.formats.sound.files import read_audio
from pyhmmk.formats.speaker_moments import read_cluster_moments
from pyhmmk.formats.tables.conll import read_conll
from pyhmmk.formats.tables.manifests import read_manifest
from pyhmmk.formats.tables.sheets import read_sheet
from pyhmmk.formats.tables.time_series import read_time_series
from pyhmmk.formats.transcripts.listings import read_listing
from pyhmmk.formats.trees import read_trees
from pyhmmk.graph.acoustics import acoustics_of
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.grammars import grammar_network
from pyhmmk.graph.ngram_networks import bigram_network
from pyhmmk.graph.word_graph import Weights
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.systems import schedule
from pyhmmk.systems.classifier.score_space_file import read_score_space
from pyhmmk.systems.classifier.trained import TrainedClassifier
from pyhmmk.systems.folder import System
from pyhmmk.systems.handwriting.language import read_word_list
from pyhmmk.systems.transcriber.language import read_commands
from pyhmmk.tagger.files import read_tagger
from pyhmmk.tagger.templates import read_templates

from .workbooks import use_workbook

SAMPLES = Path(__file__).parents[1] / "samples"
FRAMES = np.random.default_rng(0).normal(size=(12, 2)).astype(np.float32)
USER = ParameterKind("USER")
TRACKS = dict.fromkeys(("sound.m4a", "sound.mka", "sound.aac", "sound.flv"), "aac")
TRACKS |= {"sound.avi": "pcm_u8"}
IMAGES = {"small.png": "LA", "small.jpg": "RGB", "small.tif": "L", "float.tif": "F"}
IMAGES |= {"small.bmp": "P", "small.webp": "RGBA", "small.jp2": "L"}


def lay_out_samples():
    """In the working folder. Other programs' binary formats are made here, not kept."""
    for folder in SAMPLES.iterdir():
        shutil.copytree(folder, ".", dirs_exist_ok=True)
    write_models("binary.mmf", models(), binary=True)
    write_features("plain.fea", Features(FRAMES, 100_000, USER))
    packed = Features(FRAMES, 100_000, ParameterKind.parse("MFCC_E"))
    write_features("packed.fea", packed, compressed=True)
    write_features("checked.fea", packed, crc=True, big_endian=False)
    samples = np.sin(np.arange(400)) / 4
    soundfile.write("sound.wav", samples, 8000)
    soundfile.write("sound.sph", samples, 8000, format="NIST")
    soundfile.write("float.wav", samples[:40], 8000, "FLOAT")
    for name in PARSERS["compressed-audio"][0].split():
        soundfile.write(name, samples, 8000)
    for name, codec in TRACKS.items():
        write_media(name, samples, 8000, codec)
    Image.open("line.png").crop((0, 0, 60, 48)).save("word.png")
    small = Image.open("line.png").reduce(4)
    for name, mode in IMAGES.items():
        small.convert(mode).save(name)
    text = "café, naïve\r\nsecond line\r"
    Path("wide.txt").write_bytes(text.encode("utf-16"))
    Path("text.gz").write_bytes(gzip.compress(text.encode("cp1252"), mtime=0))
    Path("text.xz").write_bytes(lzma.compress(text.encode(), preset=0))
    for folder in ("aligned", "killed"):
        shutil.copy("short.TextGrid", f"{folder}/take.TextGrid")
    np.save("frames.npy", FRAMES)
    kaldi.write_archive("binary.ark", [("a", FRAMES), ("b", FRAMES[:2])], "kaldi.scp")
    sizes = np.array([0, 1], "<f4").tobytes() + np.array([3, 2], "<i4").tobytes()
    Path("packed.ark").write_bytes(b"a \0BCM " + sizes + bytes(range(22)))
    Path("ranges.scp").write_text("a binary.ark:2[0:3,1:1]\n")
    strokes = np.empty((1, 2), object)
    strokes[0, 0] = strokes[0, 1] = np.ones((3, 4))
    constants = {"key": np.array([["a", "b"]], object), "charlabels": [[1, 2]]}
    savemat("pen.mat", {"mixout": strokes, "consts": constants})


@cache
def models():
    return load_models(
        [SAMPLES / "typed/models.mmf"], read_model_list(SAMPLES / "typed/models.list")
    )


@cache
def dictionary():
    return read_dictionary(SAMPLES / "typed/words.dict")


@cache
def decoder():
    return Decoder(Engine(models()), dictionary(), ContextRules())


@cache
def lexicon():
    return read_lexicon([SAMPLES / "typed/lexicon.txt"])


def use_transforms(path):
    write_models("written.mmf", loaded := load_models([path]), binary=True)
    (store := TransformStore(loaded, [])).tree("tree")
    Engine(store.applied("ann"))


def use_models(loaded):
    if loaded.hmms:
        engine = Engine(loaded, stored_constants=True)
        frames = np.ones((4, engine.scorer.width), np.float32)
        Trellis(engine.scorer).trace(engine.chain([0]), frames)


def search(network):
    decoder().search(FRAMES, decoder().compile(network, Weights(), "phones"), Pruning()).best()


def use_dictionary(path):
    write_dictionary(os.devnull, read_dictionary(path))


def use_labels(path):
    format = {"timit.phn": "TIMIT", "esps.lab": "ESPS"}.get(path, "HTK")
    list(labels.format_labels(labels.read_labels(path, format)))


def use_hed(path):
    text = Path(path).read_bytes()
    commands = edit_script.read_script(path)
    if b"/" not in text and b"\\" not in text:  # so that it writes only to the working folder
        Editor(models(), Config(), lambda *_: None, 0).run(commands)


def use_led(path):
    transcription = labels.read_labels(SAMPLES / "typed/words.lab")
    LabelEditor(read_lines(path), path, dictionary()).edit(transcription)


def use_ded(path):
    source = read_source(str(SAMPLES / "typed/words.dict"), DictionaryEditor())
    merge([source], DictionaryEditor(read_lines(path), path)).text(
        outputs=True, probabilities=True, tags=False, octal=True
    )


def use_scorer(path):
    acoustics = acoustics_of(System(models()).with_scorer(path).scorer, models())
    acoustics.check(USER, 2, "the frames")
    acoustics.scorer.scores(acoustics.arranged(FRAMES))


def use_conll(path):
    document = read_conll(path)
    document.with_tags(document.labelled()[1])


def use_classifier(path):
    TrainedClassifier.load(Path(path).parent).scores([np.tile(FRAMES, 2)], 1)


def use_stages(_):
    trained = TrainedClassifier.load("staged")
    frames = [np.ones((12, 1)).cumsum(axis=0) % 3]
    trained.scores(frames, 1)
    if trained.familiarity:
        trained.familiarities(frames, 1)


def use_score_space(_):
    space = read_score_space("staged/score-space.safetensors", "staged/background.hmm", 2)
    space.scores([np.ones((12, 1)).cumsum(axis=0) % 3], 1)


def use_sheet(path):
    sheet = read_sheet(path)
    if (times := row_times(sheet, range(sheet.values.shape[1]))) is not None:
        time_order(times)


def use_text(path):
    kinds.other_kind(path, (kinds.TEXT,))
    list(line_blocks(path))
    read_text(path)


def use_kinds(path):
    if found := kinds.other_kind(path, (kinds.MODELS, kinds.NETWORK, kinds.NAMES, kinds.FEATURES)):
        raise InputError(found.name)


@cache
def folder_models(folder):
    return System.load(folder).models


def around(folder):
    """Without reading hmmdefs again, which has a target of its own."""
    return System.around(folder_models(SAMPLES / "stored" / folder), folder, Config())


def use_boundaries(_):
    if conventions := stored_conventions(around("corrected")):
        fine = Clip(np.zeros((40, N_CHANNELS), np.float32), 1, STEP, STEP)
        assert np.isfinite(conventions.moved(Boundaries(fine, np.arange(3.0), "au"))).all()


def resumed(folder):
    """The training that was stopped there. Its one utterance is long enough to have been cut."""
    frames = np.tile(FRAMES[:10], (400, 1))
    utterance = Utterance(parse_entry("long"), "ann", "ABA", (), range(len(frames)), frames)
    corpus = TranscribedCorpus([utterance], FeatureLoader(Config()))
    training = schedule.Training(corpus, folder, 1, print)
    schedule._resume(training, ["", schedule._digest("a sample")])
    return training


def use_writing(path):
    lines, _ = find_lines([path], False)
    for line in lines:
        assert np.isfinite(Tracer(lines).traced(line, WritingSettings(not line.image)).frames).all()
    if path in ("alto.xml", "page.xml") and lines[0].image:
        write_filled("filled.xml", path, {len(lines) - 1: [Box("<", 0, 0, 1, 1)]})


def use_reader(_):
    if cause := getattr(HandwritingReader("reader").transcribe("word.png")[0], "cause", None):
        raise InputError(cause)


def matrices(format):
    return lambda path: list(read_matrices(path, format))


PARSERS = {
    "models": ("models.mmf streams.mmf discrete.mmf", lambda p: use_models(load_models([p]))),
    "binary-models": ("binary.mmf", lambda path: use_models(load_models([path]))),
    "transforms": ("transforms.mmf", use_transforms),
    "model-list": ("models.list", read_model_list),
    "occupancy": ("models.stats", lambda path: read_occupancy(path, models())),
    "trees": ("models.trees", read_trees),
    "features": (
        "plain.fea packed.fea checked.fea",
        lambda p: FeatureLoader(Config()).load(parse_entry(p)),
    ),
    "audio": ("sound.wav sound.sph float.wav", read_audio),
    "compressed-audio": (
        "sound.mp3 sound.ogg sound.flac sound.w64 sound.rf64 sound.aiff sound.caf",
        read_audio,
    ),
    "sound-track": (" ".join(TRACKS), read_audio),
    "labels": ("words.lab timit.phn esps.lab", use_labels),
    "mlf": ("words.mlf", lambda path: [LabelFinder([path]).find(n) for n in ("a.fea", "x/b1.fea")]),
    "dictionary": ("words.dict", use_dictionary),
    "network": ("words.slf lattice.slf", lambda path: search(read_network(path))),
    "grammar": (
        "words.gram loop.gram",
        lambda path: grammar_network(read_grammar(path), weighted=True),
    ),
    "arpa": (
        "words.arpa trigram.arpa",
        lambda path: bigram_network(arpa.read_arpa(path), "<s>", "</s>"),
    ),
    "matrix-bigram": (
        "words.bigram",
        lambda path: bigram_network(bigrams.read_matrix_bigram(path)),
    ),
    "model-edits": ("mixtures.hed ties.hed trees.hed shapes.hed", use_hed),
    "label-edits": ("edits.led levels.led", use_led),
    "dictionary-edits": ("edits.ded", use_ded),
    "config": (
        "mfcc.cfg plp.cfg",
        lambda p: FeatureLoader(read_config([p])).load(parse_entry("sound.wav")),
    ),
    "script": ("files.scp", lambda path: list(map(parse_entry, read_script(path)))),
    "moments": ("speaker.moments", read_cluster_moments),
    "codebook": ("tree.codebook full.codebook", lambda p: quantise(read_codebook(p), FRAMES, USER)),
    "conll": ("columns.conll words.conllu", use_conll),
    "templates": ("tagger.templates", read_templates),
    "text": ("wide.txt text.gz text.xz", use_text),
    "kinds": ("words.slf plain.fea discrete.mmf", use_kinds),
    "sheet": ("sensor.csv logger.csv stamped.csv", use_sheet),
    "manifest": ("manifest.csv segments.tsv", read_manifest),
    "workbook": ("list.xlsx list.ods list.xls", use_workbook),
    "time-series": ("series.ts series.arff series_TRAIN.tsv", read_time_series),
    "unipen": ("pen.unipen including.unipen", read_ink),
    "uji": ("pen.uji", read_ink),
    "inkml": ("pen.inkml", read_ink),
    "iam": ("whiteboard.xml", read_ink),
    "image": (" ".join(IMAGES), use_writing),
    "page": ("alto.xml page.xml", use_writing),
    "pen-words": ("pen.unipen whiteboard.xml", use_writing),
    "reader": ("reader/pyhmmk-model.json reader/scorer.safetensors", use_reader),
    "matlab": ("pen.mat", read_ink),
    "transcript": (
        "short.TextGrid transcript.txt timed.txt",
        lambda p: read_passages(p, lexicon()),
    ),
    "textgrid": (
        "long.TextGrid chronological.TextGrid binary.TextGrid",
        lambda path: read_passages(path, lexicon()),
    ),
    "elan": ("talk.eaf", lambda path: read_passages(path, lexicon())),
    "subtitles": ("talk.srt talk.vtt", lambda path: read_passages(path, lexicon())),
    "fave": ("talk.txt", lambda path: read_passages(path, lexicon())),
    "listing": ("metadata.csv metadata.tsv", read_listing),
    "lexicon": ("lexicon.txt", lambda path: read_lexicon([path])),
    "commands": ("commands.txt", lambda path: read_commands(path, lexicon())),
    "word-list": ("word-list.txt", lambda path: read_word_list([path])),
    "kaldi-folder": (
        "kaldi/wav.scp kaldi/text kaldi/segments kaldi/utt2spk",
        lambda _: kaldi_items("kaldi", lexicon()),
    ),
    "kaldi-archive": ("text.ark binary.ark packed.ark", matrices("ark")),
    "kaldi-script": ("kaldi.scp ranges.scp", matrices("kaldi-script")),
    "npy": ("frames.npy", matrices("npy")),
    "npz-features": ("features.npz", matrices("npz")),
    "npz-models": ("models.npz", read_npz_models),
    "priors": ("classifier/hmmdefs.priors", read_priors),
    "accumulators": (
        "HER1.acc",
        lambda path: accumulators.read_accumulators(
            path, models(), accumulators.fingerprint(models())
        ),
    ),
    "scorer": ("large-margin.safetensors hybrid.safetensors", use_scorer),
    "stack": ("stack.safetensors", read_stack),
    "tagger": ("tagger.safetensors", lambda path: read_tagger(path).tag([["Ann", "sings"]])),
    "classifier": ("classifier/classifier.json", use_classifier),
    "front-end": ("front-end.json front-end-2.json", read_front_end),
    "aligner": ("aligner/aligner.json", lambda _: System.load("aligner")),
    "model": ("model/pyhmmk-model.json", lambda _: TrainedClassifier.load("model")),
    "score-space": ("staged/score-space.safetensors staged/background.hmm", use_score_space),
    "stages": ("staged/pyhmmk-model.json", use_stages),
    "recogniser": ("recogniser/pyhmmk-model.json", lambda _: Transcriber(around("recogniser"))),
    "boundaries": ("corrected/pyhmmk-model.json", use_boundaries),
    "resume": ("stopped/pyhmmk-model.json", lambda _: resumed("stopped").pieces),
    "align-output": (
        "aligned/pyhmmk-align.json killed/.pyhmmk-align.journal",
        lambda path: OutputFolder(str(Path(path).parent), overwrite=False).is_unedited("take"),
    ),
    "symbols": ("weather.symbols", lambda _: HMM.load("weather").decode(["sun", "rain"])),
}
