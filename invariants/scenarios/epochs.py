"""Check the randomness from one epoch to the next, and from one interpreter to the next."""

import os
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..cases.searches import ELSEWHERE
from ..contract.experiments import of_order
from ..contract.settling import contract_of, is_told_to_keep_order
from ..judges.epochs import ORDERS, RUNS
from ..judges.epochs import epochs as judge_epochs
from ..judges.verdicts import Violation
from ..probe.handles import Sampler, Steps
from ..probe.placement import in_others
from ..probe.probe import Probe
from ..probe.protocols import has
from ..probe.record import Crash, Evidence
from ..probe.value import Value
from ..runtime.orders import looks_shuffled, unrepeatable
from ..runtime.refusals import Refused
from ..subjects.observed import Kind
from . import needs
from .comparing import REPEATABLE, fresh_epochs, need_seed
from .judging import RecordedPasses
from .randomness import can_reseed
from .registry import invariant, judged_by
from .shuffling import has_many_orders, has_room, is_surely_shuffled
from .tracing import trace_of

_IN_WORKERS = (
    "Each worker has its own copy, so an epoch that it counts is thrown away, and a persistent worker never "
    "hears of set_epoch. Set the epoch from the training loop, in shared memory if the workers persist."
)
NO_ORDERS = "it has no set_epoch, and does not shuffle"
# Of so many epochs, chance among few orders makes neither nearly all distinct nor nearly all alike at a lag.
MANY_EPOCHS, NEARLY_ALL = 400, 396
MANY_ORDERS, ABOUT_HALF = 50, 190  # as under `epoch // 2`, where every other epoch repeats the last


@judged_by(
    judge_epochs,
    needs=[needs.rows, needs.an_object],
    _presumes=REPEATABLE,
    _permits=[{"draws_go_on": True}, {"order": "fixed"}],
    _permitted_by="`draws_go_on=True`, where `set_epoch` does not rewind its generator; `next_epoch=`; "
    '`order="fixed"`, where all epochs are meant to have one order',
    _in_workers=True,
    _follows=["seed-matters"],
)
def epochs(probe: Probe) -> None:
    has_epoch = probe.offers.set_epoch
    inner_has_epoch = probe.binding.wraps and probe.scratch().build_inner().offers.set_epoch
    if passes_on := has_epoch and (inner_has_epoch or _keeps_a_sampler_with_epochs(probe)):
        _expect_epoch_passed_on(probe.scratch())
    replays = has_epoch and probe.case.seeding != "none" and (inner_has_epoch or not probe.binding.wraps)
    # One stream has no epoch to go back to.
    replays &= probe.promises.length != "endless" and not probe.binding.has_cursor
    # A loader's sampler may shuffle on from pass to pass, while only its dataset is told the epoch.
    replays = replays and (not probe.offers.protocol.reads_data or _repeats_an_epoch(probe.scratch()))
    # Where draws go on, only the caller can rewind them.
    replays = replays and (not probe.promises.draws_go_on or can_reseed(probe))
    if replays:
        _expect_epoch_replayed(probe.scratch())
    # Where only the wrapped sampler has set_epoch, the caller sets it there.
    is_built_for_one = not has_epoch and Kind.EPOCH in map(probe.binding.kind_of, probe.binding.influential)
    if is_built_for_one:
        probe.skip("it is built for one epoch, and each was seen to have its own order")
    if not has_epoch and probe.binding.observed.goes_round and probe.binding.offset:
        probe.skip("it is given a run's length and where to resume in it, so one pass is the whole run")
    # The stand-in counts its own passes, but not in a worker's copy.
    is_set_inside = inner_has_epoch and (probe.binding.inner or probe.case.n_workers)
    # What it draws once, such as its buckets, may differ from seed to seed and be no shuffle.
    contract = contract_of(probe.case)
    is_told_not_to = is_told_to_keep_order(probe.case)
    is_in_order = is_told_not_to and contract.coverage.value not in ("any", "subset")
    is_fixed = is_in_order or contract.order.source == "declared"
    if is_fixed or not has_many_orders(probe) or (is_set_inside and not has_epoch):
        if not replays and not passes_on:
            probe.skip(contract.order.because if is_fixed else NO_ORDERS)
    elif has_epoch or probe.promises.length != "endless":
        _expect_epochs_differ(probe, must_judge=not replays)
        _expect_so_without_workers(probe)
    else:
        _expect_laps_differ(probe)


def _keeps_a_sampler_with_epochs(probe: Probe) -> bool:
    example, kept = probe.binding.example, [one for one in probe.binding.parameters if one.is_kept_sampler]
    return bool(example and len(kept) == 1 and has(example.arguments[kept[0].name], "set_epoch"))


def _expect_so_without_workers(probe: Probe) -> None:
    """Try the case without workers too, whose new seeds would hide a fixed order."""
    if probe.case.n_workers and not probe.binding.by_key.get("num_workers"):
        with suppress(Refused, Crash):  # `completes` judges those
            _expect_epochs_differ(probe.scratch(probe.case.but(num_workers=0)), must_judge=False)


def _repeats_an_epoch(probe: Probe) -> bool:
    if probe.offers.epoch_owner == "" and not probe.case.n_workers:
        return True
    sampler = probe.build()
    sampler.set_epoch(2)
    return has_room(probe) and sampler.full_pass().value == sampler.full_pass().value


def _expect_epoch_passed_on(probe: Probe) -> None:
    wrapper = probe.build()
    wrapper.full_pass()
    for epoch in (3, 0):
        told, body = probe.let("told", Value[list[int]]("[]", probe.record)), probe.sketch()
        body.record.stems = probe.record.stems
        wrapper.on(body.record).set_epoch(epoch)
        wrapper.on(body.record).full_pass()
        # It listens on the class, since a wrapper may hold a copy of the sampler that it was given.
        listener = f"lambda _, *given, **named: {told}.extend([*given, *named.values()])"
        calls = textwrap.indent("\n".join(body.record.lines), "    ")
        probe.record.run(f"with patch.object(type({wrapper.call.inner}), 'set_epoch', {listener}):\n{calls}")
        cause = "The wrapper keeps the epoch to itself. Call the wrapped sampler's set_epoch."
        message = f"set_epoch({epoch}) never reaches the wrapped sampler"
        probe.expect(told.holds(epoch), message, _evidence=Evidence(cause=cause))


def _expect_epoch_replayed(probe: Probe) -> None:
    def pass_of(sampler: Sampler, epoch: int) -> Steps:
        if probe.promises.draws_go_on:
            sampler.reseed(5)
        probe.seed_globals(1)  # first, since it may shuffle as it is told the epoch
        sampler.set_epoch(epoch)
        return sampler.full_pass()

    used, evidence = probe.build(), Evidence(cause=_IN_WORKERS if probe.case.n_workers else "")
    for epoch in (2, 0):
        expected = pass_of(probe.build(), epoch)
        for before in (5, epoch):
            used.set_epoch(before)
            used.full_pass()
            steps = pass_of(used, epoch)
            message = f"set_epoch({epoch}) gives {{}} on a new sampler, but {{}} after epoch {before}"
            probe.expect_equal(expected, steps, message, _evidence=evidence)


def _five_epochs(probe: Probe, seed: int, count: int = 5) -> list[Steps]:
    sampler, passes = probe.build(seed, seed=seed), []
    for epoch in range(count):
        sampler.offer_epoch(epoch)
        passes.append(sampler.full_pass())
    return passes


class _Runs:
    """This makes the epochs of one run for each seed, as they are needed."""

    def __init__(self, probe: Probe, make: Callable[[Probe, int, int], list[Steps]], count: int) -> None:
        self.probe, self.make, self.count, self.made = probe, make, count, dict[int, list[list[Any]]]()

    def __call__(self, seed: int) -> list[list[Any]]:
        if seed not in self.made:
            self.made[seed] = [steps.value for steps in self.make(self.probe.scratch(), seed, self.count)]
        return self.made[seed]

    def expect_new_orders(self, seeds: range, order: str, context: str = "", cause: str = "") -> None:
        """Fail if the same two epochs are alike under every seed. One seed clears most samplers."""
        contract, answer = of_order(order), None
        for some in (seeds[:1], seeds[:2], seeds):
            passes_of = [(seed, *numbered) for seed in some for numbered in enumerate(self(seed))]
            facts = [(steps, {"run": seed, "epoch": epoch}) for seed, epoch, steps in passes_of]
            if (answer := judge_epochs(trace_of(self.probe.case, facts), contract)) is None:
                return
        if isinstance(answer, Violation):
            recording = RecordedPasses(self.probe, self.probe.case)
            numbers = [shown.epoch for shown in answer.passes]
            passes = self.make(self.probe, seeds[0], numbers[-1] + 1)
            for epoch in numbers:
                recording.add(passes[epoch], epoch=epoch)
            violation = replace(answer, passes=tuple(recording.trace.passes))
            recording.fail(judge_epochs, violation, context, cause=cause)


def _expect_epochs_differ(probe: Probe, must_judge: bool) -> None:
    runs = _Runs(probe, _five_epochs, 5)
    one = runs(1)
    surely = is_surely_shuffled(probe, one[0])
    if must_judge and not surely and one[0] == one[1] and one == runs(2):
        probe.skip(NO_ORDERS)
    is_unseeded = len(set(map(repr, one))) < len(one) and surely and probe.offers.set_epoch and one == runs(2)
    is_fixed_shuffle = is_unseeded and _repeats_by_rule(probe.scratch(), one)
    cause = _IN_WORKERS if probe.case.n_workers else ""
    runs.expect_new_orders(range(1, RUNS + 1), "shuffled" if is_fixed_shuffle else "varied", cause=cause)
    if surely and probe.case.has("seed") and not probe.case.n_workers:
        # As under `seed * epoch`. A sampler may refuse seed 0, and `completes` judges a crash.
        with suppress(Refused, Crash):
            zero = runs(0)
            is_stuck = looks_shuffled(zero[0]) and zero == zero[:1] * 5
            if is_stuck and len({repr(runs(seed)) for seed in range(1, RUNS + 1)}) >= ORDERS:
                runs.expect_new_orders(range(1), "shuffled", "with seed 0, ")


def _expect_laps_differ(probe: Probe) -> None:
    if not (n := len(probe.case.allowed_rows or ())):
        probe.skip("it is one endless stream, whose rows are not known")

    def laps(body: Probe, seed: int, count: int) -> list[Steps]:
        rows = body.let("rows", body.build(seed, seed=seed).open().take(count * n).rows())
        return [Steps(f"{rows}[{lap * n}:{(lap + 1) * n}]", body.record) for lap in range(count)]

    runs = _Runs(probe, laps, 2)
    if runs(1) == runs(2):
        probe.skip(NO_ORDERS)
    cause = "One order is made, or one seed is used, for every lap. Shuffle again each time round."
    runs.expect_new_orders(range(1, RUNS + 1), "varied", f"counting each {n:,} rows as an epoch, ", cause)


def _repeats_by_rule(probe: Probe, first: list[list[Any]]) -> bool:
    """Say whether epochs repeat by a rule, and not by chance among few orders."""
    if len(set(map(repr, first))) in (1, len(first)):
        return True
    sampler, orders = probe.build(), []
    for epoch in range(MANY_EPOCHS):
        sampler.set_epoch(epoch)
        orders.append(repr(sampler.full_pass().value))
    at_a_lag = max(sum(a == b for a, b in zip(orders, orders[lag:], strict=False)) for lag in range(1, 5))
    n_distinct = len(set(orders))
    return max(n_distinct, at_a_lag) >= NEARLY_ALL or (n_distinct >= MANY_ORDERS and at_a_lag >= ABOUT_HALF)


@invariant(
    "cross-process",
    why="each rank and each restart is another interpreter, and they must agree on the order",
    fix="The seed or the order comes from `hash()` or from a set of strings. Use `SeedSequence`, and sort.",
    needs=needs.passes,
    _search=ELSEWHERE,
    _presumes=REPEATABLE,
)
def cross_process(probe: Probe) -> None:
    """The same seed gives the same pass in another interpreter, under another `PYTHONHASHSEED`."""
    need_seed(probe)
    # One other interpreter is enough to clear it. A finding needs two, whose hash seeds a script can repeat.
    here = [steps.value for steps in fresh_epochs(probe.scratch())]
    if not probe.setup.memo.setdefault("needs two", os.environ.get("PYTHONHASHSEED") == "1"):
        try:
            if in_others(probe.scratch(), fresh_epochs, 1)[0].value == here:
                return
        except Crash:
            if not probe.binding.example:
                raise
            probe.skip("it fails in another interpreter, which lacks whatever the program has set up for it")
        probe.setup.memo["needs two"] = True
    results = in_others(probe, fresh_epochs, 2)
    if difference := unrepeatable(results.value.__getitem__, 2):
        probe.fail(results[0] == results[1], f"two interpreters with the same seeds give {difference}")
