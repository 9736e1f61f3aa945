"""A system, and the model folder that stores it. `hmmdefs` is the authority on the models."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import measured
from pyhmmk.errors import InputError
from pyhmmk.features.configured import HIGHEST_SPEECH_HZ, ConfigInput
from pyhmmk.features.loader import FeatureLoader, Loader, Transformed
from pyhmmk.files.guard import guarding, will_fill
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike, together, write_bytes
from pyhmmk.formats.config import Config, read_config
from pyhmmk.formats.dictionary import read_dictionary, write_dictionary
from pyhmmk.formats.models.files import load_models, read_model_list, write_model_list, write_models
from pyhmmk.formats.native import model_documents as names
from pyhmmk.formats.native.documents import write_document
from pyhmmk.formats.native.model_documents import document_in, read_model_document
from pyhmmk.formats.native.records import from_json_data
from pyhmmk.formats.trees import Forest, read_trees, write_trees
from pyhmmk.graph.contexts import RULE_VARIABLES
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.model.ngram import NGram

# What other people's folders have. Configs are read in this order: the last says what models take.
HTK_MODELS, HTK_LISTS = ("macros", "vFloors", "hmmdefs"), ("tiedlist", "hmmlist")
HTK_CONFIGS = ("wav_config", "config")
RECOGNISER_FILES = (
    *(names.MODELS, names.MODEL_LIST, names.TREES, names.DICTIONARY),
    *(names.SCORER, names.SAT_MODELS, names.NGRAM),
)
ENGLISH, LETTERS = "english", "letters"  # languages; the first is also a name for a folder
SECTIONS = ("classifier", "schedule", "boundaries", "language", "transcriber", "handwriting")


class System(NamedTuple):
    """Models, with all that is needed to use them."""

    models: ModelSet
    front_end: Preparation | None = None  # without one, the config says how features are made
    config: Config = Config()  # the rules for contexts are here too
    trees: Forest | None = None  # for triphones that training did not see
    dictionary: Dictionary | None = None  # in the models' own names
    scorer: Ellipsoids | Hybrid | None = None  # it then scores the states
    adds_pauses: bool = False  # as in training, a pause may stand on either side of any word
    sections: Mapping[str, Any] = {}  # what else its document says, such as a classifier's labels
    second_pass: ModelSet | None = None  # the same HMMs, for frames adapted to their speaker
    ngram: NGram | str | None = None  # its own language model, or that one's file

    @classmethod
    def load(
        cls,
        models: PathLike | Sequence[PathLike],
        model_list: PathLike | None = None,
        configs: Sequence[PathLike] = (),
    ) -> System:
        """From a model folder, a folder of HTK's files, or model files and what lies with them."""
        paths = path_list(models)

        def present(candidates: Sequence[str]) -> list[str]:
            return list(filter(os.path.isfile, (os.path.join(folder, x) for x in candidates)))

        if is_folder := len(paths) == 1 and os.path.isdir(folder := paths[0]):
            if not present([names.MODELS]) and document_in(os.path.join(folder, "model")):
                folder = os.path.join(folder, "model")  # the aligner's whole output
            if not present([names.MODELS]):
                raise InputError(f"{folder} has no file hmmdefs; name the folder of the models")
        else:
            folder = os.path.dirname(paths[-1]) if paths else ""
        is_ours = document_in(folder) if is_folder else names.describes(paths)
        if is_folder:
            paths = present([names.MODELS] if is_ours else HTK_MODELS)
            lists = present([names.MODEL_LIST] if is_ours else HTK_LISTS)
            model_list = model_list or next(iter(lists), None)
            configs = configs or present(() if is_ours else HTK_CONFIGS)
        listed = read_model_list(model_list) if model_list else None
        loaded = load_models(paths, listed)
        if loaded.parent_transform:
            from pyhmmk.adapt.store import TransformStore

            loaded = TransformStore(loaded, [folder]).models
        config = read_config(configs, tool="HVite")
        if not is_ours:
            return cls(loaded, None, config)
        system = cls.around(loaded, folder, config)
        stored = {name: os.path.join(folder, name) for name in system.sections["files"]}
        if is_folder and names.SAT_MODELS in stored:
            second = load_models([stored[names.SAT_MODELS]], listed)
            if second.hmms != loaded.hmms:
                raise InputError(
                    f"{stored[names.SAT_MODELS]} has other HMMs than hmmdefs beside it"
                )
            system = system._replace(second_pass=second)
        return system.with_scorer(stored.get(names.SCORER))

    @classmethod
    def around(cls, models: ModelSet, folder: str, config: Config) -> System:
        """These models with the rest of their folder, but for its scorer."""
        fields = read_model_document(folder)
        path = {name: os.path.join(folder, name) for name in fields["files"]}
        rules = from_json_data(dict[str, str], fields.get("config", {}), "the model's config")
        return cls(
            models,
            stored_front_end(fields),
            config.overridden(**{name: rules[name] for name in rules if name not in config}),
            read_trees(path[names.TREES]) if names.TREES in path else None,
            read_dictionary(path[names.DICTIONARY]) if names.DICTIONARY in path else None,
            adds_pauses=bool(fields.get("adds_pauses")),
            sections=fields | {"folder": folder},
            ngram=path.get(names.NGRAM),
        )

    def with_scorer(self, path: PathLike | None) -> System:
        """From HHybrid or HLargeMargin."""
        if not path:
            return self
        from pyhmmk.formats.native.scorer_files import read_scorer

        return self._replace(scorer=read_scorer(path, self.models))

    @property
    def language(self) -> str:
        """ENGLISH or LETTERS, if that is where words that its dictionary lacks get their phones."""
        return self.sections.get("language", "")

    @property
    def net_front_end(self) -> Preparation | None:
        """Of a net that sees other features than the Gaussians do, at the same times."""
        stored = self.scorer.input.preparation if isinstance(self.scorer, Hybrid) else None
        return Preparation.from_dict(stored) if stored else None

    def loader(self, speakers: Mapping[str, str] | None = None) -> Loader:
        """For the data that these models take. `speakers` says whose each path is."""
        if isinstance(self.scorer, Hybrid) and (variables := self.scorer.input.variables):
            return FeatureLoader(ConfigInput(variables).over(self.config))
        if not (front_end := self.net_front_end or self.front_end):
            return FeatureLoader(self.config, self.models.input_transform)
        if front_end.writing:
            from pyhmmk.corpus.writing.loader import Writings  # SciPy is slow to load

            return Writings(front_end, self.config)
        recordings = measured(front_end, self.config, speakers)
        transform = self.models.input_transform if front_end is self.front_end else None
        return Transformed(recordings, transform) if transform else recordings

    def will_save(self, folder: PathLike, has_models: bool = True) -> None:
        will_save(folder, self._files(folder, has_models))

    def save(
        self,
        folder: PathLike,
        more_files: Mapping[str, Callable[[str], None]] | None = None,
        has_models: bool = True,
    ) -> None:
        """Files that an earlier save wrote, and this one does not, are removed.

        `more_files` has a writer for each. Without `has_models`, a tool writes hmmdefs itself.
        """
        writers = self._files(folder, has_models) | dict(more_files or {})
        earlier, files = will_save(folder, writers), {names.DOCUMENT, names.MODELS, *writers}
        if not has_models:
            files |= {f"{names.MODELS}.priors"}
        rules = {name: self.config.text(name, "") for name in RULE_VARIABLES}
        fields = {
            "files": sorted(files),
            "front_end": self.front_end and self.front_end.to_dict(),
            "config": {name: value for name, value in rules.items() if value},
            "adds_pauses": self.adds_pauses,
            **{name: self.sections[name] for name in SECTIONS if name in self.sections},
        }
        with together():
            for name, write in writers.items():
                write(os.path.join(folder, name))
            write_document(
                os.path.join(folder, names.DOCUMENT), names.FORMAT, names.VERSION, fields
            )
        for name in set(earlier) - files:
            with suppress(FileNotFoundError):
                os.remove(os.path.join(folder, name))

    def _files(self, folder: PathLike, has_models: bool) -> dict[str, Callable[[str], None]]:
        from pyhmmk.formats.native.scorer_files import write_scorer

        models, trees, dictionary, scorer = self.models, self.trees, self.dictionary, self.scorer
        # Recipes keep their own list in the folder that they save to.
        has_list = has_models or names.MODEL_LIST in _earlier_files(folder)
        has_list |= not os.path.lexists(os.path.join(folder, names.MODEL_LIST))
        writers: dict[str, Any] = {
            names.MODELS: has_models and (lambda path: write_models(path, models)),
            names.MODEL_LIST: has_list and (lambda path: write_model_list(path, models)),
            names.TREES: trees and (lambda path: write_trees(path, trees)),
            names.DICTIONARY: dictionary and (lambda path: write_dictionary(path, dictionary)),
            names.SCORER: scorer and (lambda path: write_scorer(path, scorer, models)),
        }
        if isinstance(ngram := self.ngram, NGram):
            from pyhmmk.formats.arpa import write_arpa

            writers[names.NGRAM] = lambda path: write_arpa(path, ngram)
        elif ngram:
            writers[names.NGRAM] = lambda path: write_bytes(path, Path(ngram).read_bytes())
        if sat := self.second_pass:
            writers[names.SAT_MODELS] = lambda path: write_models(path, sat)
        return {name: write for name, write in writers.items() if write}


def will_save(folder: PathLike, files: Iterable[str]) -> list[str]:
    """Tell the output guard. Returns the files of the model that is there now."""
    will_fill(folder, [names.DOCUMENT, *files], earlier := _earlier_files(folder))
    return earlier


@guarding()  # the document is looked at, but is no input
def _earlier_files(folder: PathLike) -> list[str]:
    return read_model_document(folder).get("files", [])


def stored_front_end(fields: Mapping[str, Any]) -> Preparation | None:
    if "high_hz" in fields:  # all that the aligner's first format says of it
        high_hz = from_json_data(float, fields["high_hz"], "the model's high_hz")
        if not 100 < high_hz <= HIGHEST_SPEECH_HZ:
            raise InputError(f"the model is damaged: high_hz is {high_hz}")
        return Preparation.for_speech(high_hz)
    return None if fields.get("front_end") is None else Preparation.from_dict(fields["front_end"])
