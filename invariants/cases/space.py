"""The configurations that a subject admits.

A recipe picks one option on each axis. Options that depend on the size are `Shape`s, so that
the size can change, while shrinking or climbing, and the rest of a recipe keep its meaning.
"""

from copy import copy
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..errors import CannotCheck
from ..subjects.binding import REQUIRED, Binding
from ..subjects.roles import DATA, PER_ROW
from .case import Case, Config
from .values import Choice, Formula, formula, is_plain

Recipe = dict[str, Any]
OPERATIONS, REPEATED = "(operations)", "(repeated)"  # entries that no parameter can be named


class Default(Enum):
    OMITTED = "omitted"


OMITTED = Default.OMITTED


@dataclass(frozen=True)
class Shape:
    name: str
    k: int = 2
    u: int | None = None  # by default a chunk, since chunked samplers refuse shorter runs


_BY_SIZE: dict[str, Any] = {
    "whole": lambda n: slice(0, n),
    "all but the first": lambda n: slice(1, None),
    "all but the last": lambda n: slice(0, n - 1),
    "middle": lambda n: slice(n // 3, n - n // 4),
    "one range": lambda n: [slice(0, n)],
    "adjacent": lambda n: [slice(0, n // 2), slice(n // 2, n)],
    "apart": lambda n: [slice(0, n // 3), slice(n // 2, n)],
    "unsorted": lambda n: [slice(n - n // 3, n), slice(1, n // 2)],
    "as many": lambda n: n,
    "fewer": lambda n: max(1, n - 1 - n // 3),
    "one more": lambda n: n + 1,
    "over twice": lambda n: 2 * n + 1,
    "ten times": lambda n: 10 * n,
}

_SMALL: dict[str, list[Any]] = {
    "n": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 17],
    "world_size": [1, 2, 3, 4],
    "batch_size": [1, 2, 3, 4],
    "chunk_size": [1, 2, 3, 4],
    "preload_nchunks": [1, 2, 3, 4],
    "drop_last": [False, True],
    "shuffle": [False, True],
    "replacement": [False, True],
    "num_samples": [1, 2, Shape("fewer"), Shape("as many"), Shape("one more"), Shape("over twice")],
    "labels": [
        *(Shape("sorted", k) for k in (1, 2, 3)),
        *(Shape(name) for name in ("runs", "rare", "unused", "uneven")),
        Shape("scattered", 3),
    ],
    "weights": [
        *(Shape("equal weights"), Shape("zero weights"), Shape("leading zero", 3)),
        *(Shape("rising weights", 3), Shape("fractions")),
    ],
    "lengths": [
        *(Shape("rising lengths", 1), Shape("rising lengths", 8)),
        *(Shape("mixed lengths", 6), Shape("mixed lengths", 23)),
    ],
    "indices": [Shape("every row"), Shape("upper half"), Shape("backwards")],
    "mask": [Shape(name) for name in ("whole", "all but the first", "all but the last", "middle")],
    "masks": [Shape(name) for name in ("one range", "adjacent", "apart", "unsorted")],
    "inner": ["in order", "shuffled"],
}
_SMALL["class_weights"] = _SMALL["weights"]


class Space:
    def __init__(self, binding: Binding, seed: int, samples: dict[str, list[Any]], sized: bool) -> None:
        """`samples` stands in for each strategy under `params`; `sized` is whether `n` means anything."""
        self.binding, self.seed, self.sized = binding, seed, sized
        self.axes: dict[str, list[Any]] = {}
        self.fixed: set[str] = set()  # axes whose options the user chose
        for key in dict.fromkeys(["n", *binding.by_key, *sorted(binding.roles)]):
            bound = binding.by_key.get(key, [])
            options = next((each.options for each in bound if each.options is not None), None)
            if options is not None:
                self.fixed.add(key)
                self.axes[key] = samples.get(key) or [
                    each if is_plain(each) else Choice(key, index) for index, each in enumerate(options)
                ]
                continue
            # Zero is left to `falsy-seed`, so that its fault is not reported under other names too.
            own = [3 * (seed % 10**8) + each for each in (1, 2, 3)] if key == "seed" else _SMALL[key]
            optional = bound and all(each.default is not REQUIRED for each in bound)
            if optional and key not in ("n", "inner") and not any(bound[0].default is each for each in own):
                # Leaving out a seed or the ranks leaves little to check, so those come last.
                own = [*own, OMITTED] if key in ("seed", "world_size", *PER_ROW) else [OMITTED, *own]
            self.axes[key] = own

    def case(self, recipe: Recipe) -> Case | None:
        """None where the recipe makes no sense, or the subject's `assume` rules it out."""
        given = {key: recipe[key] for key in self.axes if recipe[key] is not OMITTED}
        n = given["n"] = self.size(recipe)
        chunk = Case(Config(given), self.binding).chunk_size
        for key in sorted(given, key=lambda key: key == "class_weights"):
            if key == "class_weights":
                self._fit_classes(given, n)
            elif isinstance(shape := given[key], Shape):
                by_size = _BY_SIZE.get(shape.name)
                given[key] = by_size(n) if by_size else formula(shape.name, n, shape.k, shape.u or chunk)
        if not self.sized:
            del given["n"]
        config = Config(given, tuple(recipe.get(OPERATIONS, ())), recipe.get(REPEATED, False))
        case = Case(config, self.binding)
        return case if self._makes_sense(case) and self.assumed(case) else None

    def recipe_of(self, config: Config) -> Recipe:
        given = {key: config.given.get(key, OMITTED) for key in self.axes} | {"n": config.given.get("n", 1)}
        return given | {OPERATIONS: config.operations, REPEATED: config.repeated}

    def of(self, binding: Binding) -> "Space":
        """The same configurations, under other promises."""
        other = copy(self)
        other.binding = binding
        return other

    def size(self, recipe: Recipe) -> int:
        """The recipe's `n`, unless a value that the user chose implies another."""
        chosen = Case(Config({key: recipe[key] for key in self.fixed}), self.binding)
        for key in self.fixed & {*PER_ROW, *DATA, "classes"}:
            if hasattr(value := getattr(chosen, key), "__len__"):
                return len(value)
        if "n" in self.fixed:
            return int(chosen.n)
        reach = [recipe["n"]]
        if "indices" in self.fixed and chosen.indices is not None:
            reach += [int(row) + 1 for row in chosen.indices]
        if self.fixed & {"mask", "masks"}:
            reach += [each.stop or 0 for each in (chosen.mask, *(chosen.masks or ())) if each]
        return int(max(reach))

    def assumed(self, case: Case) -> bool:
        return all(
            of_case("assume", level.promises.assume, case)
            for level in self.binding.levels
            if level.promises.assume
        )

    def _fit_classes(self, given: dict[str, Any], n: int) -> None:
        labels = given.get("labels")
        labels = labels.value if isinstance(labels, Formula) else labels
        if isinstance(labels, list) and "labels" not in self.fixed and not self.binding.names("classes"):
            # Plain labels cannot name an unused class, so a gap would leave the positions ambiguous.
            dense = {label: index for index, label in enumerate(sorted(set(labels)))}
            if len(dense) <= max(labels):
                labels = given["labels"] = [dense[label] for label in labels]
        if isinstance(shape := given["class_weights"], Shape):
            n_classes = max(labels) + 1 if isinstance(labels, list) else n
            given["class_weights"] = formula(shape.name, n_classes, shape.k)

    def _makes_sense(self, case: Case) -> bool:
        masks = [each for each in (case.mask, *(case.masks or ())) if each]
        if case.n and (not case.ranges or not all(range(*each.indices(case.n)) for each in masks)):
            return False
        if case.has("weights") and case.has("replacement") and not case.replacement:
            return (case.num_samples or 0) <= case.n and any(case.weights)
        if case.has("class_weights") and case.has("labels") and not self.fixed & {"class_weights", "labels"}:
            return any(case.class_weights[case.labels[row]] for part in case.ranges or () for row in part)
        return not case.has("weights") or any(case.weights)


def of_case(name: str, promise: Any, case: Case) -> Any:
    """The value of a promise that may be a function of the case."""
    try:
        return promise(case) if callable(promise) else promise
    except Exception as error:
        raise CannotCheck(f"the function given as {name}= raised {type(error).__name__}: {error}") from error
