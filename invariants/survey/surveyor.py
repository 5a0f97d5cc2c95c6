"""Make the quick runs of a subject from which the survey learns."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from types import FrameType
from typing import Any, TypeVar

from ..cases import generated, sized
from ..cases.case import Case
from ..cases.space import Recipe, Space
from ..config.settings import Settings
from ..errors import CannotCheck
from ..probe.handles import endless_prefix
from ..probe.journal import Journal
from ..probe.probe import Probe
from ..probe.protocols import Offers
from ..probe.record import Crash, Skip
from ..probe.setup import Setup
from ..probe.stopwatch import Stopwatch
from ..runtime.passes import attempt
from ..runtime.refusals import Refused
from ..scenarios.registry import INVARIANTS
from ..scenarios.tracing import trace_of
from ..search.messages import is_avoided
from ..search.worker.runner import Runner, Status, Verdict
from ..subjects.binding import Binding
from ..subjects.examples import Example
from ..trace.model import Trace

T = TypeVar("T")
FIRST_ITEMS = 60
_WAYS_TO_THE_ENVIRONMENT = ("os", "collections.abc", "_collections_abc")


@dataclass(frozen=True)
class TrialRun:
    """This is one case that ran."""

    case: Case
    recipe: Recipe
    built: Any
    offers: Offers
    has_length: bool
    items: list[Any]  # the first few, unread
    seconds: float


@dataclass(frozen=True)
class Surveyor:
    binding: Binding
    settings: Settings
    journal: Journal
    avoided: set[Any]
    offers: Offers | None = None
    is_torchs: bool = True  # a DataLoader takes it as it is
    seconds_to_start: float = 0  # to build it and take its first items, once that is known
    names: dict[str, Any] = field(
        default_factory=dict
    )  # that recorded lines get in place of the usual helpers

    def learning(self, note: str = "", **changes: Any) -> "Surveyor":
        return replace(self, binding=self.binding.learning(note, **changes))

    def trying(self, options: dict[str, list[Any]], note: str = "") -> "Surveyor":
        """Give a surveyor that tries these values for some parameters, by name."""
        return self.learning(note, options={**self.binding.learned.options, **options})

    @property
    def example(self) -> Example:
        assert self.binding.example
        return self.binding.example

    def observing(self, note: str = "", **changes: Any) -> "Surveyor":
        return self.learning(note, observed=replace(self.binding.observed, **changes))

    @cached_property
    def samples(self) -> dict[str, list[Any]]:
        return generated.samples(self.binding, self.settings.seed)

    @cached_property
    def space(self) -> Space:
        return Space(self.binding, self.settings.seed, self.samples, sized=True)

    @cached_property
    def runner(self) -> Runner:
        setup = Setup(self.binding, self.journal, self.offers, is_torchs=self.is_torchs)
        setup.names.update(self.names)
        return Runner(setup, self.settings, frozenset())

    def recipes(self, count: int, *purposes: str) -> list[Recipe]:
        """Make recipes for these purposes, with no workers, which change nothing that the survey asks."""
        found = sized.varied(self.space, Random(self.settings.seed), count, *purposes, "tidy")
        return [self.space.without_workers(recipe) for recipe in found]

    def at_defaults(self, recipe: Recipe) -> Recipe:
        """Turn the shuffle on, and give each parameter that has no role its usual or its neutral value."""
        axes = self.space.axes
        usual = {key: axes[key][0] for key in self.binding.fixed - self.binding.roles}
        for parameter in self.binding.influential:
            effect = self.binding.observed.effects.get(parameter.name)
            if effect and parameter.key in usual and any(map(axes[parameter.key].count, effect.neutral)):
                usual[parameter.key] = effect.neutral[0]
        return recipe | usual | ({"shuffle": True} if "shuffle" in self.space.free else {})

    def usual_recipe(self) -> Recipe | None:
        """Find a recipe that yields rows, with sizes that divide and a batch of several rows."""
        recipes = list(map(self.at_defaults, self.recipes(8, "even")))
        recipes.sort(key=lambda recipe: (recipe["n"], recipe.get("batch_size") != 4))
        candidates = self.cases([*recipes, *self.recipes(4, "roomy")])
        return next((recipe for case, recipe in candidates if self.steps(case, recipe, most=2)), None)

    def usual_cases(self, *changes: Recipe) -> Iterator[tuple[Case, Recipe]]:
        """Give the usual case, or one for each set of changes to it."""
        if usual := self.usual_recipe():
            yield from self.cases([self.changed(usual, change) for change in changes] or [usual])

    def changed(self, recipe: Recipe, changes: Recipe) -> Recipe:
        """Make the changes that are possible: to a role that is free, or to another value on a list."""
        free, axes = self.space.free, self.space.axes
        possible = {key: new for key, new in changes.items() if key in free or new in axes.get(key, ())}
        return self.space.mended(recipe | possible)

    def cases(self, recipes: Iterable[Recipe]) -> Iterator[tuple[Case, Recipe]]:
        """Give the case of each recipe that makes sense. A time limit would make the contract vary."""
        plainest = {key: axis[0] for key, axis in self.space.axes.items()}
        for recipe in (plainest | given for given in recipes):  # a role may have been learned since
            if (case := self.space.case(recipe)) and not is_avoided(case, self.avoided):
                yield case, recipe

    def trial_runs(
        self, recipes: Iterable[Recipe], failures: list[Verdict] | None = None
    ) -> Iterator[TrialRun]:
        for case, recipe in self.cases(recipes):
            seen: list[TrialRun] = []

            def trial(probe: Probe, recipe: Recipe = recipe, seen: list[TrialRun] = seen) -> None:
                probe.rank, watch = 0, Stopwatch()
                sampler = probe.build()
                sampler.validate()
                items = sampler.open().take(FIRST_ITEMS, probe.name_of(copy)).value
                built, has_length = sampler.name.value, attempt(len, sampler.name.value) is None
                run = TrialRun(probe.case, recipe, built, sampler.offers, has_length, items, watch.seconds)
                seen.append(run)

            verdict = self.verdict(trial, case, recipe)
            yield from seen
            if failures is not None and not seen:
                failures.append(verdict)

    def verdict(self, calls: Callable[[Probe], None], case: Case, recipe: Recipe) -> Verdict:
        verdict = self.runner.attempt(replace(INVARIANTS["completes"], function=calls), case, recipe)
        if verdict.outcome is Status.MISTAKEN:
            raise CannotCheck(verdict.reason)
        return verdict

    def result(self, calls: Callable[[Probe], T], case: Case, recipe: Recipe) -> T | None:
        """Give what the calls return, or None where the sampler refuses them or fails."""
        found: list[T] = []

        def keep(probe: Probe) -> None:
            with suppress(Crash, Refused, Skip):
                found.append(calls(probe))

        self.verdict(keep, case, recipe)
        return found[0] if found else None

    def steps(self, case: Case, recipe: Recipe, rank: int = 0, most: int = 0) -> list[Any] | None:
        """Give one rank's pass, cut off where it seems to have no end. None where it fails."""

        def one_pass(probe: Probe) -> list[Any]:
            probe.rank = rank
            return probe.build().open().take(most or endless_from(case)).value

        return self.result(one_pass, case, recipe)

    def trace(
        self, case: Case, recipe: Recipe, epoch: int = 0, n_before: int = 0, asks_length: bool = True
    ) -> Trace | None:
        """Give one epoch on every rank, after `n_before` others, and cut off as `steps` is."""
        most = endless_prefix(case) or endless_from(case)

        def on_each_rank(probe: Probe) -> Iterator[tuple[list[Any], dict[str, Any]]]:
            for rank in probe.ranks():
                # Not the case's own global seeds, which would differ with the value that is tried.
                probe.record.run(f"seed_globals({1000 * epoch + rank})")
                sampler = probe.build(None)
                for number in range(epoch, epoch + n_before + 1):
                    sampler.set_epoch(number)
                    length = sampler.length().value if asks_length else None
                    steps = sampler.open().take(most).value
                ending = "cut" if len(steps) == most else "finished"
                yield steps, {"rank": rank, "length": length, "ending": ending}

        recorded = self.result(lambda probe: list(on_each_rank(probe)), case, recipe)
        return trace_of(case, recorded) if recorded else None


def endless_from(case: Case) -> int:
    """Give the steps after which the survey takes a pass to be endless: far more than repeats explain."""
    return 40 * max(case.n or 0, case.num_samples or 0) + 2000


def spelled_out(variable: str) -> str:
    """Give the key under which `listening` files the callers that have this variable's name in their code.

    That leaves out code which copies the whole environment, and so reads every variable.
    """
    return f"{variable} by name"


@contextmanager
def listening(*functions: str) -> Iterator[dict[str, set[str]]]:
    """Collect the files that call each of these functions, or read each of these environment variables.

    It uses a profiler, since a patch would miss names that were already imported.
    """
    callers, profiler = dict[str, set[str]](), sys.getprofile()

    def hear(frame: FrameType, event: str, _: Any) -> None:
        name = frame.f_code.co_name
        if event == "call" and frame.f_back:
            if name == "__getitem__" and frame.f_globals.get("__name__") == "os":
                name = frame.f_locals["key"]  # a variable of the environment
            if name in functions:
                caller = frame.f_back
                while caller.f_back and caller.f_globals.get("__name__") in _WAYS_TO_THE_ENVIRONMENT:
                    caller = caller.f_back
                callers.setdefault(name, set()).add(caller.f_code.co_filename)
                if name.isupper() and name in caller.f_code.co_consts:
                    callers.setdefault(spelled_out(name), set()).add(caller.f_code.co_filename)

    sys.setprofile(hear)
    try:
        yield callers
    finally:
        sys.setprofile(profiler)
