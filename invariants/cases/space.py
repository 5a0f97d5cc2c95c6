"""A space holds the configurations that a subject admits.

A recipe picks one option on each axis. Options that depend on the size are `Shape`s, so that
the size can change, while shrinking or climbing, and the rest of a recipe keep its meaning.
"""

from copy import copy
from typing import Any

from ..errors import CannotCheck, blamed
from ..roles import ROLES
from ..roles.role import OMITTED, Role, Shape
from ..roles.values import Choice, is_long, is_plain
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED
from ..subjects.parameters import Bound
from .case import Case, Config

Recipe = dict[str, Any]
OPERATIONS, REPEATED = "(operations)", "(repeated)"  # entries that no parameter can be named
MOST_RANKS_THAT_IMPORT = 3  # where each of them imports a whole library anew
FEW_SHARES = 3  # ranks times workers, for which one step of a call's smallest batch is data enough


class Space:
    def __init__(self, binding: Binding, seed: int, samples: dict[str, list[Any]], sized: bool) -> None:
        """Lay out the axes. `samples` stands in for strategies, and `sized` says whether `n` matters."""
        self.binding, self.seed, self.sized = binding, seed, sized
        self.axes: dict[str, list[Any]] = {}
        of_roles = (binding.keys.get(role, role) for role in sorted(binding.roles))
        for key in dict.fromkeys(["n", *binding.by_key, *of_roles]):
            if key in binding.fixed:
                self.axes[key] = samples.get(key) or [
                    option if not is_long(option) and is_plain(option) else Choice(key, index)
                    for index, option in enumerate(binding.fixed_options[key])
                ]
            else:
                self.axes[key] = _small(ROLES[key], binding.by_key.get(key, []), seed)
        if binding.learned.varies_size and "n" not in binding.fixed:
            self.axes["n"] = [n + binding.learned.fewest_rows - 1 for n in self.axes["n"]]
        if binding.learned.n_rows and "world_size" in self.axes.keys() - binding.fixed:
            self.axes["world_size"] = [*self.axes["world_size"], 5, 7]  # for rows that all the others divide
        if binding.learned.real_workers and "num_workers" in self.axes.keys() - binding.fixed:
            self.axes["num_workers"] = [0]  # one stage of each search starts workers
        # The axes whose options are their role's.
        self.free = {key: role for key, role in ROLES.items() if key in self.axes.keys() - binding.fixed}

    def may_omit(self, key: str) -> bool:
        return any(option is OMITTED for option in self.axes[key])

    def mended(self, recipe: Recipe, purpose: str = "") -> Recipe:
        """Make the roles of a recipe agree. The recipe itself comes back if they already do."""
        for role in self.free.values():
            if role.mend and (changes := role.mend(recipe, purpose)):
                recipe = recipe | changes
        return recipe

    def without_workers(self, recipe: Recipe) -> Recipe:
        return self.mended(recipe | {"num_workers": 0}) if "num_workers" in self.free else recipe

    def case(self, recipe: Recipe) -> Case | None:
        """Turn a recipe into values. It gives None where they make no sense, or `assume` rules them out."""
        given = {key: recipe[key] for key in self.axes if recipe[key] is not OMITTED}
        given["n"] = self.size(recipe)
        so_far = Case(Config(given), self.binding)
        for key, role in self.free.items():
            if key == "class_weights" and key in given:
                self._close_gaps(given)
            if isinstance(given.get(key), Shape):
                given[key] = role.resolve(given[key], so_far)
        if not self.sized:
            del given["n"]
        config = Config(given, tuple(recipe.get(OPERATIONS, ())), recipe.get(REPEATED, False))
        case = Case(config, self.binding)
        if self.binding.learned.imports_a_library and case.world_size > MOST_RANKS_THAT_IMPORT:
            return None
        if self.binding.example and not _has_enough_rows(case):
            return None
        senses = (ROLES[key].makes_sense for key in self.binding.roles if case.has(key))
        is_possible = all(makes_sense(case) for makes_sense in senses if makes_sense)
        return case if is_possible and is_assumed(case) else None

    def recipe_of(self, config: Config) -> Recipe:
        given = {key: config.given.get(key, OMITTED) for key in self.axes} | {"n": config.given.get("n", 1)}
        return given | {OPERATIONS: config.operations, REPEATED: config.repeated}

    def of(self, binding: Binding) -> "Space":
        """Give the same configurations, under other promises."""
        other = copy(self)
        other.binding = binding
        return other

    def size(self, recipe: Recipe) -> int:
        """Give the recipe's `n`, unless a value that the user chose implies another."""
        fixed = self.binding.fixed
        if not fixed:
            return int(recipe["n"])
        chosen = Case(Config({key: recipe[key] for key in fixed}), self.binding)
        for key in self.binding.size_keys:
            if hasattr(value := getattr(chosen, key), "__len__"):
                return sum(value) if key == self.binding.keys.get("sizes") else len(value)
        if "n" in fixed:
            return int(chosen.n)
        reach = [recipe["n"]]
        if "indices" in fixed and chosen.indices is not None:
            reach += [int(row) + 1 for row in chosen.indices]
        if fixed & {"mask", "masks"}:
            reach += [mask.stop or 0 for mask in (chosen.mask, *(chosen.masks or ())) if mask]
        return int(max(reach))

    def _close_gaps(self, given: dict[str, Any]) -> None:
        """Number the labels densely, since an unused class would make the weights' positions ambiguous."""
        if "labels" in given and "labels" in self.free and not self.binding.has_parameter("classes"):
            labels = getattr(given["labels"], "value", given["labels"])
            dense = {label: index for index, label in enumerate(sorted(set(labels)))}
            if len(dense) <= max(labels):
                given["labels"] = [dense[label] for label in labels]


def is_assumed(case: Case) -> bool:
    """Say whether the case is one that the subject's `assume=` allows."""
    assumptions = (level.promises.assume for level in case.binding.levels)
    return all(of_case("assume", assumption, case) for assumption in assumptions if assumption)


def _has_enough_rows(case: Case) -> bool:
    """Say whether a call's data fills two steps on every rank, and has the rows its numbers need."""
    binding = case.binding
    if binding.learned.varies_size:
        return case.n is None or case.n >= binding.learned.fewest_rows
    n_shares, sizes = case.world_size * max(1, case.n_workers), binding.fixed_options.get("batch_size")
    if not binding.learned.n_rows or n_shares == 1:
        return True
    is_smallest = not isinstance(sizes, list) or case.batch_size == min(sizes)
    n_steps = 1 if is_smallest and n_shares <= FEW_SHARES else 2
    return bool(case.n_allowed >= case.batch_size * n_shares * n_steps)


def _small(role: Role, takers: list[Bound], seed: int) -> list[Any]:
    own = role.small(seed) if callable(role.small) else list(role.small)
    is_optional = takers and all(parameter.default is not REQUIRED for parameter in takers)
    if not is_optional or role.default == "never" or any(takers[0].default is option for option in own):
        return own
    return [*own, OMITTED] if role.default == "last" else [OMITTED, *own]


def of_case(name: str, promise: Any, case: Case) -> Any:
    """Give the value of a promise that may be a function of the case."""
    try:
        return promise(case) if callable(promise) else promise
    except Exception as error:
        raise CannotCheck(blamed(f"the function given as {name}=", error)) from error
