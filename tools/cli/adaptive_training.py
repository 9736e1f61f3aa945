"""HERest's other jobs: speakers' transforms, MAP, projections, and aligning with other data."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from pyhmmk.adapt.passes import Retraining, Setting, speaker_transforms
from pyhmmk.adapt.priors import USUAL_TAU, map_update
from pyhmmk.adapt.projections import Scatters, hlda, semi_tied
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import MODELS
from pyhmmk.files.writing import file_named, together
from pyhmmk.formats.models.files import load_models, read_model_list, write_models
from pyhmmk.formats.script import parse_entry
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.model.transforms import Transform
from pyhmmk.train.floors import htk_floors
from pyhmmk.train.ml.embedded import Outcome, data_variance, only_well_fed

from .model_options import saves_binary
from .standard import HtkCall
from .transform_options import (
    configured_classes,
    configured_method,
    has_aligner,
    iteration_count,
    output_naming,
    transform_store,
    will_write_transforms,
    write_transforms,
)


def by_speaker(call: HtkCall, corpus: TranscribedCorpus) -> dict[str, list[Utterance]]:
    speakers, naming = dict[str, list[Utterance]](), output_naming(call)
    for utterance in corpus.utterances:
        speakers.setdefault(naming.of(utterance.entry), []).append(utterance)
    return {name: said[: call.options.most_files] for name, said in speakers.items()}


def estimate_transforms(
    call: HtkCall,
    models: ModelSet,
    corpus: TranscribedCorpus,
    speakers: dict[str, list[Utterance]],
    setting: Setting,
    report: Callable[[list[Outcome]], None],
) -> dict[str, Transform]:
    assert setting.store
    method = configured_method(call.config)
    classes = configured_classes(call.config, setting.store)
    method.slices(models.vector_size)
    will_write_transforms(call, speakers)
    for name in speakers if call.config.boolean("SAVESPKRMODELS", False) else ():
        if method.kind != "MLLRMEAN":
            raise InputError(
                f"{method.kind} changes the features, so SAVESPKRMODELS cannot hold it"
            )
        will_write(_speaker_models_path(call, models, name), MODELS)
    work, transforms, total, n_frames = list(speakers.values()), {}, 0.0, 0
    estimates = speaker_transforms(models, corpus, work, classes, method, setting, call.workers)
    for name, estimate in zip(speakers, estimates, strict=True):
        report(estimate.outcomes)
        transforms[name] = estimate.transform
        total, n_frames = total + estimate.log_likelihood, n_frames + estimate.n_frames
    if unchanged := [name for name, transform in transforms.items() if not transform.linears]:
        warn(
            f"too few frames for any transform (SPLITTHRESH = {method.least_frames:g}), so these "
            f"change nothing: {listing(unchanged)}"
        )
    call.report(
        "Reestimation complete - average log prob per frame = "
        f"{total / max(n_frames, 1):e} ({n_frames} frames)"
    )
    return transforms


def save_transforms(call: HtkCall, setting: Setting, transforms: dict[str, Transform]) -> None:
    with together():
        write_transforms(call, transforms)
        if call.config.boolean("SAVESPKRMODELS", False) and setting.store:
            for name, transform in transforms.items():
                models = setting.store.applied(transform)
                write_models(
                    _speaker_models_path(call, models, name), models, binary=saves_binary(call)
                )


def _speaker_models_path(call: HtkCall, models: ModelSet, name: str) -> str:
    stem = os.path.splitext(os.path.basename(["hmmdefs", *models.sources][-1]))[0]
    return file_named(
        call.options.output_folder or (call.options.output_place or ("",))[0], f"{stem}.{name}"
    )


def retraining(call: HtkCall, corpus: TranscribedCorpus, seconds: Sequence[str]) -> Retraining:
    config, result = call.config, Retraining(is_full="s" in call.options.flags)
    if seconds:
        pairs = zip(corpus.utterances, seconds, strict=True)
        utterances = [first._replace(entry=parse_entry(word)) for first, word in pairs]
        result = result._replace(
            second=TranscribedCorpus(utterances, FeatureLoader(config.of_channel(2)))
        )
    if has_aligner(call):
        names = read_model_list(config.text("ALIGNHMMLIST", call.arguments[0]))
        files = filter(None, [config.text("ALIGNMODELMMF", None)])
        folder, extension = (config.text(f"ALIGNMODEL{part}", None) for part in ("DIR", "EXT"))
        aligner = load_models(files, names, folder=folder, extension=extension)
        aligner.check_plain("two-model re-estimation")
        result = result._replace(aligner=aligner)
    return result


def with_priors(call: HtkCall, models: ModelSet, totals: PassTotals) -> ModelSet:
    given, config = call.options, call.config
    if (tau := config.real("MAPTAU", USUAL_TAU)) < 0:
        raise config.invalid("MAPTAU", "0 or more")
    least_weight = (given.min_weight or config.real("MIXWEIGHTFLOOR", 0.0)) * MIN_WEIGHT
    least_variance = given.min_variance or config.real("MINVAR", 0.0)
    floors = htk_floors(models, data_variance(models, totals), least_variance, least_weight)
    new = map_update(models, totals.statistics, floors, given.flags, tau)
    return only_well_fed(models, new, totals, config.integer("MINEGS", 0))


def projected(call: HtkCall, models: ModelSet, totals: PassTotals, updated: ModelSet) -> ModelSet:
    """`updated` has the new weights and transitions. The transform's own file is written too."""
    config, scatters = call.config, Scatters.of(models, totals.statistics)
    name = config.text("SEMITIEDMACRO", "SEMITIED")
    method = configured_method(config, ["SEMIT"])
    n_rounds = iteration_count(config, "MAXSEMITIEDITER")
    n_dropped = config.integer("NUMNUISANCEDIM", 0)
    if n_dropped or config.boolean("SEMITIED2INPUTXFORM", False):
        updated = hlda(updated, scatters, method, n_dropped, n_rounds)
        assert updated.input_transform
        write_transforms(call, {name: updated.input_transform}, "j")
        return updated
    classes = configured_classes(config, transform_store(call, models))
    updated, transform = semi_tied(updated, scatters, classes, method, n_rounds)
    write_transforms(call, {name: transform})
    return replace(updated, parent_transform=name)
