"""Find out whether a subject takes its rank from somewhere other than its arguments."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from ..cases.case import Case
from ..cases.space import Recipe
from ..errors import OWN_FOLDER, CannotCheck
from ..probe.probe import Probe
from ..probe.references import import_lines
from ..runtime.accelerators import lacks_a_gpu
from ..runtime.launchers import LAUNCHER_VARIABLES, forget_rank
from ..runtime.passes import rows_of
from ..search.messages import SEVERAL_RANKS
from ..search.worker.runner import Verdict
from ..subjects.constants import constants_of
from ..subjects.imports import file_of
from .inputs import ASKS_ENVIRONMENT, ASKS_GROUP
from .modules import keeping_a_rank
from .surveyor import FIRST_ITEMS, Surveyor, listening, spelled_out

OF_GROUP = ("is_initialized", "get_rank", "get_world_size")
ASKING = (*OF_GROUP, *LAUNCHER_VARIABLES)
_AT_IMPORT = "it keeps its rank from the import of {}, so that is imported again for each rank"
_NEEDS_GPU = "in a process group it needs a GPU"

Callers = dict[str, set[str]]
MOST_FOR_A_SHARE = 0.7  # of an unseeded pass: one of two ranks gets half, and the length may vary by chance


def with_ranks(surveyor: Surveyor, callers: Callers) -> Surveyor:
    """Find out how it learns its rank. Many ask only to log, so the answer must change what it yields."""
    binding, learned = surveyor.binding, surveyor.binding.learned
    has_group = binding.promises.process_group or learned.group
    if SEVERAL_RANKS in surveyor.avoided:  # it has waited for other ranks, so it knows of them
        return surveyor.learning("" if has_group else ASKS_GROUP, group=True, environment=True)
    choices = [] if learned.constants else keeping_a_rank(binding)
    # One way of asking may stand behind another, so it is first given all that a launcher gives.
    may_ask = bool(_asked(callers) or choices) and "torch" in sys.modules
    launched, asked = surveyor.learning(environment=True, group=learned.group or may_ask), set[str]()
    for modules in (*choices, ()):  # a module may not bear being imported twice
        heard, has_run = _heard_from(launched.learning(modules=modules))
        asked |= heard
        if has_run:
            break
    asked |= _asked(callers)
    ranked, variables = surveyor, tuple(variable for variable in LAUNCHER_VARIABLES if variable in asked)
    if variables == LAUNCHER_VARIABLES:
        variables = tuple(variable for variable in variables if spelled_out(variable) in asked) or variables
    if asked & {*OF_GROUP} and "torch" in sys.modules and not has_group:
        ranked = ranked.learning(ASKS_GROUP, group=True)
        if not has_run and _needs_a_gpu(ranked):
            if "world_size" not in binding.roles:
                raise CannotCheck(f"{_NEEDS_GPU}, so its ranks cannot be tried; have it use the CPU there")
            return surveyor.learning(f"{_NEEDS_GPU}, so only its arguments tell it its rank")
    if variables:
        note = "" if learned.environment else ASKS_ENVIRONMENT
        ranked = ranked.learning(note, environment=True, variables=variables)
        if modules and _behaviour(ranked.learning(modules=modules)) != _behaviour(ranked):
            packages = ", ".join(dict.fromkeys(module.partition(".")[0] for module in modules))
            ranked = ranked.learning(_AT_IMPORT.format(packages), modules=modules)
    if ranked is surveyor or has_group or learned.environment or _depends_on_rank(surveyor, ranked):
        return ranked
    return surveyor


def with_constants(surveyor: Surveyor) -> Surveyor:
    """Set the constants that hold its rank for each rank, unless an import for each is seen to do that."""
    line, variables, note = constants_of(surveyor.binding)
    if not note or _follows_its_import(surveyor):
        return surveyor
    return surveyor.learning(
        note, environment=bool(line), variables=variables, constants=line, keeps_ranks=not line
    )


def _follows_its_import(surveyor: Surveyor) -> bool:
    binding = surveyor.binding
    if "fill_in" in "".join(import_lines(binding, binding.reference)):
        return False
    for modules in keeping_a_rank(binding):
        # In a simulated group, a script that joins its own fails at once, and waits for no other rank.
        ranked = surveyor.learning(environment=True, group="torch" in sys.modules, modules=modules)
        with _leaving_no_rank(ranked):
            pairs = [
                [ranked.steps(*trial, rank, FIRST_ITEMS) for rank in (0, 1)] for trial in _trials(ranked)
            ]
        if any(None not in pair and pair[0] != pair[1] for pair in pairs):
            return True
    return False


def _asked(callers: Callers) -> set[str]:
    """Name the ways in which the subject asked for its rank. torch's own uses count only in its samplers."""

    # Other libraries have a folder named torch too.
    torch = f"{home.parent}/" if (home := file_of(sys.modules.get("torch"))) else OWN_FOLDER

    def counts(file: str) -> bool:
        is_sampler = file.startswith(f"{torch}utils/data/") and not file.endswith("dataloader.py")
        return is_sampler or not file.startswith((torch, OWN_FOLDER))

    names = (*ASKING, *map(spelled_out, LAUNCHER_VARIABLES))
    return {name for name in names if any(map(counts, callers.get(name, ())))}


@contextmanager
def _leaving_no_rank(ranked: Surveyor) -> Iterator[None]:
    modules = {name: sys.modules[name] for name in ranked.binding.learned.modules if name in sys.modules}
    yield
    sys.modules.update(modules)
    forget_rank()
    if (dist := sys.modules.get("torch.distributed")) and dist.is_initialized():
        dist.destroy_process_group()


def _trials(ranked: Surveyor, world_size: int = 2) -> list[tuple[Case, Recipe]]:
    # Small ones may be all that a narrow `assume=` admits.
    small = [recipe for recipe in ranked.recipes(30) if ranked.space.size(recipe) > 2]
    recipes = [recipe | {"world_size": world_size} for recipe in (*ranked.recipes(6, "even"), *small)]
    if ranked.offers and ranked.offers.protocol.runs_in_workers and not ranked.binding.learned.real_workers:
        recipes[1] |= {"num_workers": 2}  # it may ask only there
    return list(islice(ranked.cases(recipes), 3))


def _needs_a_gpu(ranked: Surveyor) -> bool:
    """Say whether ranks fail as they start CUDA, as when they broadcast a seed on it."""
    failures = list[Verdict]()
    with _leaving_no_rank(ranked):
        list(ranked.trial_runs((recipe for _, recipe in _trials(ranked)), failures))
    return any(verdict.finding and lacks_a_gpu(verdict.finding.message) for verdict in failures)


def _heard_from(ranked: Surveyor) -> tuple[set[str], bool]:
    """Give the ways in which the subject asks for its rank, and whether it ran."""
    with _leaving_no_rank(ranked), listening(*ASKING) as callers:
        runs = [ranked.steps(case, recipe, 1, most=8) for case, recipe in _trials(ranked)]
    return _asked(callers), any(steps is not None for steps in runs)


def _behaviour(ranked: Surveyor) -> tuple[list[list[Any] | None], bool]:
    with _leaving_no_rank(ranked):
        passes = [ranked.steps(case, recipe, rank) for case, recipe in _trials(ranked) for rank in (0, 1)]
    return passes, _keeps_its_place(ranked)


def _depends_on_rank(plain: Surveyor, ranked: Surveyor) -> bool:
    takes_rank, trials = "world_size" in plain.binding.roles, _trials(ranked)
    unranked = [(unranked_case, recipe) for _, recipe in trials for unranked_case, _ in plain.cases([recipe])]
    alone = [(plain.steps(case, recipe, 1), plain.steps(case, recipe, 1)) for case, recipe in unranked]
    with _leaving_no_rank(ranked), listening("get_rank", "get_world_size") as callers:
        together = [ranked.steps(case, recipe, 1) for case, recipe in trials]
    home = sys.modules.get(getattr(plain.binding.subject.factory, "__module__", ""))
    own_file = getattr(home, "__file__", None)
    asks_for_both = len(callers) == 2 and all(own_file in files for files in callers.values())
    if not takes_rank and (asks_for_both or _keeps_its_place(ranked)):
        return True  # it means to shard, whether or not it does
    return any(
        steps is None
        or (steps != one if one == again else len(rows_of(steps)) < MOST_FOR_A_SHARE * len(rows_of(one)))
        for (one, again), steps in zip(alone, together, strict=False)
        if one
    )


def _keeps_its_place(ranked: Surveyor) -> bool:
    """Say whether one of its attributes follows the rank, and another the number of ranks."""

    def held(probe: Probe) -> set[tuple[str, str]]:
        probe.rank = probe.case.world_size - 1
        place = {probe.rank: "rank", probe.case.world_size: "world size"}
        attributes = getattr(probe.build().name.value, "__dict__", {}).items()
        return {(name, place[value]) for name, value in attributes if type(value) is int and value in place}

    with _leaving_no_rank(ranked):
        found = [ranked.result(held, *pair) or set() for size in (2, 3) for pair in _trials(ranked, size)[:1]]
    return len(found) == 2 and len({what for _, what in found[0] & found[1]}) == 2
