"""Carrying out an HHEd script."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from pyhmmk.edit.models import cloning, grouping, mixtures, shapes, tying
from pyhmmk.edit.models.items import ITEM_NAMES, ItemFinder, ItemList, Items
from pyhmmk.edit.models.script import Command, Increment, parse_script
from pyhmmk.edit.models.transitions import set_transition
from pyhmmk.edit.pools import components_of
from pyhmmk.errors import InputError, blaming, warn
from pyhmmk.features.streams import default_stream_widths
from pyhmmk.formats.config import Config
from pyhmmk.formats.models.files import load_single_model, read_model_list, write_model_list
from pyhmmk.formats.models.keywords import SET_ID, TIED_MIXTURES
from pyhmmk.formats.models.reader import ModelReader, read_input_transform
from pyhmmk.formats.occupancy import read_occupancy
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet
from pyhmmk.model.selection import compacted
from pyhmmk.model.transforms import Definition

if TYPE_CHECKING:
    from pyhmmk.edit.trees.commands import TreeEditor


def edit(models: ModelSet, script: str) -> ModelSet:
    """For example `edit(models, "MU 4 {*.state[2-4].mix}")`."""
    return Editor(models).run(parse_script(script))


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        with blaming(place), np.errstate(over="raise"):
            yield
    except FloatingPointError:
        raise InputError(f"{place}: it would make a number that is too large") from None
    except OSError as error:
        raise InputError(f"{place}: {error.filename}: {error.strerror}") from None


class Editor:
    """The state of a script. The command XY is the method `_xy`."""

    def __init__(
        self,
        models: ModelSet,
        config: Config | None = None,
        show: Callable[[str], None] = lambda text: None,
        trace: int = 0,
    ) -> None:
        """`show` receives the output of SH, and a line for each command while tracing is on."""
        self._finder = ItemFinder(models)
        self._config, self._show, self._trace = config, show, trace
        self._occupancy: Doubles | None = None
        self._min_occupancy = 0.0
        self._pool: tuple[int, float] | None = None
        self._place = ""
        self.regression: dict[tuple[str, str], Definition] = {}  # what RC made, by type and name

    @property
    def models(self) -> ModelSet:
        return self._finder.models

    def run(self, commands: Sequence[Command]) -> ModelSet:
        for tied_type, run in groupby(commands, _tied_type):
            if tied_type:
                self._tie_together(list(run))
                continue
            for name, arguments, self._place in run:
                self._report(name, arguments)
                with _blaming(self._place):
                    self._take(self._carry_out(name, *arguments), name)
        return compacted(self.models)

    def _carry_out(self, name: str, *arguments: Any) -> ModelSet | None:
        """A command gets the items that its list selects, and is skipped if there are none."""
        if name != "QS" and arguments and type(arguments[-1]) is tuple:
            if not (items := self._find(arguments[-1])):
                return None
            arguments = (*arguments[:-1], items)
        return getattr(self, f"_{name.lower()}")(*arguments)

    def _tie_together(self, commands: Sequence[Command]) -> None:
        """Ties of one type do not change each other's owners, so they need one pass in all."""
        taken = {(macro.type, macro.name) for macro in self.models.macros}
        ties = []
        for _, (name, item_list), self._place in commands:
            self._report("TI", [name])
            with _blaming(self._place):
                if items := self._find(item_list):
                    tying.claim(taken, items.type, name)
                    ties.append((name, items))
        try:
            for type in dict.fromkeys(items.type for _, items in ties):
                self._take(tying.tie(self.models, [t for t in ties if t[1].type == type]), "TI")
        except tying.UnequalSizesError as error:
            place = next(c.place for c in commands if c.arguments[0] == error.name)
            raise InputError(f"{place}: {error}") from None

    def _take(self, edited: ModelSet | None, command: str) -> None:
        if edited is None:
            return
        before, self._finder = self._finder, self._finder.following(edited)
        if (occupancy := self._occupancy) is None:
            return
        if command in ("TI", "UT", "TC", "NC") and edited.logical is before.models.logical:
            # A state now accounts for the frames of all those that it has replaced.
            old, new = np.unique([before.slot_state, self._finder.slot_state], axis=1)
            self._occupancy = np.bincount(new, occupancy[old], edited.n_states).astype(np.float64)
        else:
            self._occupancy = np.pad(occupancy, (0, edited.n_states - len(occupancy)))

    def _report(self, name: str, arguments: Sequence[object]) -> None:
        if self._trace & 7:
            words = ("{}" if type(value) is tuple else str(value) for value in arguments)
            self._show(" ".join([name, *words]))

    def _find(self, item_list: ItemList) -> Items | None:
        items = self._finder.find(item_list)
        if not len(items.owners):
            warn(f"{self._place}: the item list matches no {ITEM_NAMES[items.type]}")
            return None
        return items

    def _setting(self, name: str) -> bool:
        return self._config is None or self._config.boolean(name, True)

    def _loaded_occupancy(self) -> Doubles:
        if self._occupancy is None:
            raise InputError("the states' occupancies are needed; load them with LS or RO first")
        return self._occupancy

    @cached_property
    def _trees(self) -> TreeEditor:
        from pyhmmk.edit.trees.commands import TreeEditor

        merges, pools = self._setting("TREEMERGE"), self._setting("USELEAFSTATS")
        return TreeEditor(merge_leaves=merges, use_leaf_stats=pools)

    def _at(self, source: int, target: int, chance: float, items: Items) -> ModelSet:
        return set_transition(self.models, items.owners.tolist(), source, target, chance)

    def _rt(self, source: int, target: int, items: Items) -> ModelSet:
        return self._at(source, target, 0, items)

    def _mu(self, count: int, items: Items) -> ModelSet:
        base = mixtures.live_counts(self.models)[items.owners] * isinstance(count, Increment)
        return mixtures.split_mixtures(self.models, base + count, items.owners)

    def _md(self, count: int, items: Items) -> ModelSet:
        return mixtures.merge_mixtures(self.models, count, items.owners)

    def _ps(self, average: float, power: float, n_steps: int = 1) -> ModelSet:
        occupancy = self._loaded_occupancy()
        return mixtures.resize_by_occupancy(self.models, occupancy, average, power, n_steps)

    def _ti(self, name: str, items: Items) -> ModelSet:
        if items.type == "h":
            return cloning.tie_hmms(self.models, name, items.owners.tolist())
        if self._pool is None:
            raise InputError("tying mixtures needs the size of their pool; set it with JO first")
        return grouping.tie_mixtures(self.models, name, items.owners, *self._pool)

    def _jo(self, size: int, min_weight: float) -> None:
        self._pool = size, min_weight * MIN_WEIGHT

    def _ut(self, items: Items) -> ModelSet:
        return tying.untie(self.models, items)

    def _mm(self, stem: str, items: Items) -> ModelSet:
        return tying.make_macros(self.models, stem, items)

    def _nc(self, count: int, stem: str, items: Items, threshold: float = np.inf) -> ModelSet:
        return grouping.cluster_states(
            self.models,
            stem,
            items,
            n_clusters=count,
            threshold=threshold,
            occupancy=self._loaded_occupancy() if self._min_occupancy else None,
            min_occupancy=self._min_occupancy,
        )

    def _tc(self, threshold: float, stem: str, items: Items) -> ModelSet:
        return self._nc(1, stem, items, threshold)

    def _cl(self, path: str) -> ModelSet:
        return cloning.clone_models(self.models, _listed(path))

    def _co(self, path: str) -> ModelSet:
        write_model_list(path, models := cloning.compact_models(self.models))
        return models

    def _mt(self, path: str, new_path: str | None = None) -> ModelSet:
        models = cloning.make_triphones(self.models, [*_listed(path)])
        if new_path:
            write_model_list(new_path, models)
        return models

    def _dp(self, types: str, suffixes: Sequence[str]) -> ModelSet:
        if unknown := set(types) - set("hstwmuvidx"):
            raise InputError(f"{min(unknown)} is not a type of macro")
        return cloning.duplicate_models(self.models, types.replace("h", ""), suffixes)

    def _sk(self, kind: ParameterKind) -> ModelSet:
        if (kind.base == "DISCRETE") != (self.models.kind.base == "DISCRETE"):
            raise InputError(f"{self.models.kind} models cannot become {kind}")
        return replace(self.models, kind=kind)

    def _ss(self, n_streams: int) -> ModelSet:
        return self._su(default_stream_widths(self.models.kind, self.models.vector_size, n_streams))

    def _su(self, widths: Sequence[int]) -> ModelSet:
        return shapes.split_streams(self.models, widths)

    def _sw(self, stream: int, width: int) -> ModelSet:
        return shapes.set_stream_width(self.models, stream - 1, width)

    def _fc(self) -> ModelSet:
        return shapes.with_full_covariances(self.models)

    def _fa(self, scale: float) -> ModelSet:
        if not scale:
            raise InputError("the scale must be above 0")
        averages = shapes.average_variances(self.models, self._loaded_occupancy())
        floors = [average * np.float32(scale) for average in averages]
        return shapes.with_floors(self.models, floors, self._setting("APPLYVFLOOR"))

    def _fv(self, path: str) -> ModelSet:
        reader = ModelReader()
        entries = {macro.name: macro.entry for macro in reader.read(path) if macro.type == "v"}
        names = [f"{shapes.FLOOR}{stream + 1}" for stream in range(self.models.n_streams)]
        if missing := [name for name in names if name not in entries]:
            raise InputError(f"{path}: there is no macro ~v {missing[0]}")
        try:
            read = reader.builder.build(self.models.kind, self.models.stream_widths)
        except ValueError:
            raise InputError(f"{path}: its vectors do not fit the models' streams") from None
        floors = [read.variances[entries[n], : read.variance_widths[entries[n]]] for n in names]
        return shapes.with_floors(self.models, floors, self._setting("APPLYVFLOOR"))

    def _rm(self, path: str) -> ModelSet:
        return shapes.subtract_mean(self.models, load_single_model([], path))

    def _rn(self, name: str) -> ModelSet:
        return replace(self.models, file_options=self.models.file_options | {SET_ID: name})

    def _hk(self, kind: str) -> ModelSet:
        if kind == "TIEDHS":
            return grouping.as_tied_mixtures(self.models)
        if self.models.is_discrete != (kind == "DISCRETEHS"):
            raise InputError("conversion to or from discrete models is not supported")
        options = {k: v for k, v in self.models.file_options.items() if k != TIED_MIXTURES}
        return replace(self.models, file_options=options)

    def _rc(self, n_leaves: int, name: str, items: Items | None = None) -> None:
        from pyhmmk.edit.models.regression import regression_tree

        models, apart = self.models, None
        if items:
            components = items.owners if items.type == "m" else components_of(models, items.owners)
            apart = models.component_gaussian[components]
        tree, classes = regression_tree(
            models, self._loaded_occupancy(), n_leaves, apart, f"{name}.base"
        )
        self.regression |= {("b", tree.classes): classes, ("r", f"{name}.tree"): tree}

    def _xf(self, path: str) -> ModelSet:
        return replace(self.models, input_transform=read_input_transform(path))

    def _ls(self, path: str) -> None:
        self._occupancy = read_occupancy(path, self.models)

    def _ro(self, threshold: float, path: str | None = None) -> None:
        self._min_occupancy = threshold
        if path:
            self._ls(path)

    def _tr(self, trace: int) -> None:
        self._trace = trace

    def _sh(self) -> None:
        models = self.models
        names = {
            (macro.type, macro.entry): f"~{macro.type} {macro.name}" for macro in models.macros
        }
        self._show("Summary of Current HMM Set\n")
        for number, entry in enumerate(dict.fromkeys(models.logical.values()), 1):
            name, states, transition = models.hmms[entry]
            parts = {f"state {at}": ("s", state) for at, state in enumerate(states, 2)}
            parts["transP"] = "t", transition
            ties = (f"\n  {part}: {names[key]}" for part, key in parts.items() if key in names)
            self._show(f"{number}.Name: {name}{''.join(ties)}")

    def _qs(self, name: str, item_list: ItemList) -> None:
        patterns = [pattern for item_set in item_list for pattern in item_set.patterns]
        self._trees.add_question(self.models, name, patterns)

    def _tb(self, threshold: float, stem: str, items: Items) -> ModelSet:
        pairs: list[tuple[int, int | None]] = [(hmm, None) for hmm in items.owners.tolist()]
        if items.type == "s":
            starts = self._finder.slot_starts
            hmms = starts.searchsorted(items.owners, "right") - 1
            pairs = list(zip(hmms.tolist(), (items.owners - starts[hmms]).tolist(), strict=True))
        return self._trees.build_tree(
            self.models, threshold, stem, pairs, self._occupancy, self._min_occupancy
        )

    def _au(self, path: str) -> ModelSet:
        return self._trees.add_unseen(self.models, _listed(path))

    def _st(self, path: str) -> None:
        self._trees.save_trees(path)

    def _lt(self, path: str) -> None:
        self._trees.load_trees(path)


def _tied_type(command: Command) -> str:
    type: str = command.arguments[1][0].type if command.name == "TI" else ""
    return "" if type in "hp" else type.replace("t", "s")  # these two cannot affect each other


def _listed(path: str) -> dict[str, str]:
    if not (names := read_model_list(path)):
        raise InputError(f"{path}: the model list is empty")
    return names
