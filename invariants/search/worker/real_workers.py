"""Try the few cases of a stream that real DataLoader workers decide, whatever simulated ones showed."""

import multiprocessing
import sys
from collections.abc import Iterable
from itertools import islice
from random import Random
from types import ModuleType

from ...cases import sized
from ...cases.searches import Search
from ...cases.space import Recipe
from ...probe.placement import SECONDS_TO_START
from ...runtime.processes import starting_by
from ...scenarios.registry import Invariant
from .trials import Trials

MOST_TRIED = 10  # recipes, since some are refused or have no room to show anything
N_DRAWN = 6 * MOST_TRIED  # since only some have few ranks and several workers
MOST_RANKS = 2  # since each rank starts workers of its own


def decide(trials: Trials, group: list[Invariant], how: Search, rng: Random) -> None:
    """Try a fixed number of cases in real workers, with no time limit."""
    setup, space = trials.setup, trials.space
    is_stream = setup.offers and setup.offers.protocol.runs_in_workers
    if not (is_stream and how.n_real and group[0].in_workers) or setup.real_ranks:
        return
    if how.n_in_workers:
        drawn = sized.with_workers(space, rng, N_DRAWN, has_room=True)
    else:
        drawn = how.special(space, rng, N_DRAWN)
    cases = [(case, recipe) for recipe in drawn if (case := space.case(recipe)) and case.n_workers]
    recipes = [recipe for case, recipe in cases if case.world_size <= MOST_RANKS and case.n_workers > 1]
    recipes = recipes or [recipe for _, recipe in cases]
    if not setup.binding.learned.real_workers:
        with trials.in_real_workers():
            _visit(trials, group, recipes, how.n_real)
    if how.shared and trials.start_method != "fork" and _can_be_imported(setup.binding.subject.factory):
        _in_new_interpreters(trials, group, [recipe for case, recipe in cases if case.world_size == 1])


def _visit(trials: Trials, group: list[Invariant], recipes: Iterable[Recipe], wanted: int) -> None:
    judged: list[str] = []
    for recipe in islice(recipes, MOST_TRIED):
        if not group or trials.is_over(group):
            return
        judged += trials.visit(group, recipe)
        group = [invariant for invariant in group if judged.count(invariant.id) < wanted]


def _can_be_imported(factory: object) -> bool:
    name = getattr(factory, "__qualname__", "")
    return "<locals>" not in name and getattr(factory, "__module__", "") != "__main__"


def _in_new_interpreters(trials: Trials, group: list[Invariant], recipes: list[Recipe]) -> None:
    """Try one case in workers that get the stream by pickle, as on macOS and from Python 3.14."""
    sys.modules["__main__"] = ModuleType("__main__")  # or each worker would run the caller's script again
    multiprocessing.set_forkserver_preload(["torch"])
    trials.setup.journal.timeout += SECONDS_TO_START
    with starting_by(trials.start_method), trials.in_real_workers():
        _visit(trials, group, recipes, 1)
    trials.setup.journal.timeout -= SECONDS_TO_START
