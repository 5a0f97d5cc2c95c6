"""Check what a seed decides, and what it must leave alone."""

import time
from typing import NoReturn

import numpy as np

from ..cases.searches import ROOMY
from ..judges.repeating import reproducible as judge_reproducible
from ..probe.function import Function
from ..probe.handles import Steps
from ..probe.probe import Probe, once_a_case
from ..probe.record import Crash, Evidence
from ..probe.value import Value
from ..roles.options import AS_GENERATOR, AS_RNG
from ..runtime.generators import SECONDS_APART, clocks, global_draws, on_other_days
from ..runtime.orders import has_orders, looks_shuffled, unrepeatable
from ..runtime.passes import attempt, rows_of, show
from ..runtime.refusals import Refused
from . import needs
from .comparing import REPEATABLE, fresh_epochs, need_seed, next_pass, two_epochs
from .judging import RecordedPasses
from .registry import invariant, judged_by
from .shuffling import (
    has_room,
    is_made_from_its_seed,
    is_surely_shuffled,
    is_told_to_shuffle,
    moves_blocks,
    orders_of,
)

MANY_SEEDS = 1000
_FOLK_SEEDS = (1, 42, 123, 1234, 1337)


@judged_by(judge_reproducible, needs=needs.passes, _in_workers=True)
def reproducible(probe: Probe) -> None:
    need_seed(probe)
    if probe.case.seed == 0:
        if "seed" in probe.binding.fixed:
            probe.skip("its only seed is 0, which falsy-seed checks")
        probe = probe.scratch(probe.case.but(seed=4))
    if probe.case.seeding == "own":
        # Both are built before either runs, which shows a generator that they share.
        one, other = probe.build(1), probe.build(2)
        for epoch in (1, 2):
            recording = RecordedPasses(probe, probe.case).add(next_pass(probe, one, 3), epoch=epoch - 1)
            recording.add(next_pass(probe, other, 4), epoch=epoch - 1, run=1).expect(judge_reproducible)
            one.set_epoch(epoch)
            other.set_epoch(epoch)
    passes, home = probe.define(fresh_epochs), getattr(probe.binding.subject.factory, "__module__", "")
    # Workers are waited for by the clock.
    if unrepeatable(passes if probe.case.n_workers else on_other_days(passes, home), 3):
        if difference := unrepeatable(passes, 12):
            _fail_to_repeat(probe, passes, 12, f"the same seeds, global ones included, give {difference}")
        for module, name, clock in clocks(home):
            on_day = _on_day(probe.scratch(), f"{module}.{name}", clock)
            if difference := unrepeatable(on_day, 12):
                cause = "The time is mixed into the seed. Make every draw from the seed alone."
                message = f"on two days, the same seeds give {difference}"
                _fail_to_repeat(Probe(probe.setup, probe.case, on_day.record), on_day, 12, message, cause)


def _fail_to_repeat(probe: Probe, passes: Function, tries: int, message: str, cause: str = "") -> NoReturn:
    runs = probe.show("runs", f"{{repr({passes}(run)) for run in range({tries})}}")
    probe.fail(f"len({runs}) == 1", message, Evidence(cause=cause))


def _on_day(probe: Probe, target: str, clock: object) -> Function:
    """Record two epochs that run while one way of reading the time gives another day."""
    now = f"{SECONDS_APART} * (day + 50)"
    if clock is time.time or clock is time.time_ns:
        fake = f"lambda: {now} * {'1.0' if clock is time.time else '10**9'}"
    else:
        moment = f"datetime.fromtimestamp({now})"
        fake = f"wraps=datetime, **dict.fromkeys(['now.return_value', 'utcnow.return_value'], {moment})"
    passes = probe.define(fresh_epochs)

    def on_day(body: Probe, day: Value[int]) -> Value[int]:
        body.record.run(f"with patch({target!r}, {fake}, create=True):\n    passes = {passes}({day})")
        return Value("passes", body.record)

    return probe.define(on_day)


@invariant(
    "falsy-seed",
    why="0 is the most common seed, and the run only looks seeded",
    fix="`seed or default`, or `if seed:`. Test `seed is None`.",
    needs=[needs.passes, needs.role("seed")],
    _presumes=["reproducible"],
    _follows=["seed-matters"],
)
def falsy_seed(probe: Probe) -> None:
    """Zero, as `seed=0` and as a plain `rng=0`, is as reproducible as any seed, or is refused with an
    error. It is never taken for "no seed"."""
    need_seed(probe)
    probe = probe.scratch(probe.case.but(seed=0))
    passes, tries = _passes_with(probe, 0), 3 if has_room(probe) else 10  # a few rows may agree by luck
    try:
        difference = unrepeatable(passes, tries)
    except Crash:
        raise Refused from None
    if difference:
        if unrepeatable(_passes_with(probe.scratch(), 1), 60):
            probe.skip(needs.already_fail("reproducible"))
        _fail_to_repeat(probe, passes, tries, f"seed 0 gives {difference}")
    if not has_room(probe):
        return
    # `seed or 42` can be repeated, and so can `if seed: shuffle()`, yet both take 0 for no seed.
    defaults = [one.default for one in probe.binding.by_key["seed"] if type(one.default) is int]
    seeds = sorted({*_FOLK_SEEDS, *defaults} - {0})

    @probe.define
    def first_pass(body: Probe, seed: Value[int]) -> Steps:
        return body.build(seed=seed).full_pass()

    zero, orders = first_pass(0), list(map(first_pass, seeds))
    if zero not in orders and looks_shuffled(zero):
        return
    # A shuffle of a few shards has few orders, and two seeds may meet by chance.
    if all(map(looks_shuffled, orders)) and has_orders(first_pass, MANY_SEEDS, MANY_SEEDS):
        shown = Steps(probe.show("zero", first_pass.name(0)).source, probe.record)
        if zero in orders and zero == first_pass(0):
            seed = seeds[orders.index(zero)]
            other = probe.show("other", first_pass.name(seed))
            probe.fail(shown != other, f"seed 0 gives the pass of seed {seed}: {show(zero)}")
        if rows_of(zero) == sorted(rows_of(zero)):
            rows = probe.show("rows", shown.rows())
            probe.fail(f"{rows} != sorted({rows})", f"other seeds shuffle, but seed 0 gives {show(zero)}")


def _passes_with(probe: Probe, seed: int) -> Function:
    @probe.define
    def passes(body: Probe, run: Value[int]) -> list[Steps]:
        body.seed_globals(run if probe.case.seeding == "own" else 0)
        call = body.prepare(seed=seed, plain_rng=seed == 0)
        return two_epochs(body.build(None, call, guard="may_refuse(Exception)"))

    return passes


@invariant(
    "seed-matters",
    why="runs that differ only in their seed see the same order, so their spread is understated",
    fix="A generator is made from a constant, or the seed is stored and never used. Draw from the seed.",
    needs=needs.passes,
    _search=ROOMY,
    _follows=["reproducible"],
)
def seed_matters(probe: Probe) -> None:
    """A sampler that shuffles gives other orders for other seeds (its own, or else the global ones)."""
    case = probe.case
    if "world_size" in probe.binding.roles and not case.has("seed"):
        probe.skip("ranks must agree on the order, so global seeds may not decide it")
    if not has_room(probe):
        probe.skip("its passes are too short to tell a shuffle from chance")

    def a_pass(body: Probe, seed: Value[int]) -> Steps:
        return body.build(0 if case.seeding == "own" else seed, seed=seed).full_pass()

    first_pass = probe.define(a_pass, remembers=True)
    first, is_dataset = first_pass(1), probe.offers.protocol.no_rows
    if not is_dataset and is_surely_shuffled(probe, first):
        needed = 2 if moves_blocks([first_pass(seed) for seed in range(1, 7)]) else 16
    elif (
        is_told_to_shuffle(probe, first)
        or (is_dataset and is_made_from_its_seed(probe))
        or first != first_pass(2)
    ):
        needed = 2
    else:
        probe.skip(needs.NO_SHUFFLE)
    seeds = "seeds" if case.has("seed") else "global seeds"
    if not has_orders(first_pass, needed, 48):
        if "seed" not in probe.binding.roles and _follows_the_epoch(probe.scratch()):
            probe.setup.notes.add("it takes no seed, and the epoch decides its order, so all runs share that")
            probe.skip("the epoch is its only seed")
        count = len({repr(first_pass(seed)) for seed in range(1, 49)})
        message = f"48 {seeds} give {count} order{'s' if count > 1 else ''}, such as {show(first)}"
        probe.fail(f"len({orders_of(probe, first_pass, 48)}) >= {needed}", message)


def _follows_the_epoch(probe: Probe) -> bool:
    """Say whether the epoch decides its order: the one that it is told, or its own count of passes."""
    used, new = probe.build(), probe.build()
    before = dict(getattr(used.name.value, "__dict__", {}))
    first = used.full_pass().value
    new.set_epoch(1)
    for name, count in before.items():
        if type(count) is int and getattr(used.name.value, name, None) == count + 1:
            probe.call(setattr, new, name, count + 1)
    return new.full_pass().value != first


@invariant(
    "reseed",
    why="frameworks re-seed before each epoch to replay it or to keep ranks in step",
    fix="A private generator is made once, in `__init__`, or an order is reshuffled in place. "
    "Start each pass afresh.",
    needs=[needs.rows, needs.no_workers, needs.an_object],
    _presumes=REPEATABLE,
    _owns_crashes=True,
    _follows=["seed-matters"],
    _permits=[{"cursor": True}],
    _permitted_by="`cursor=True`, where a real call shows that its passes are parts of one stream",
)
def reseed(probe: Probe) -> None:
    """Re-seeding what it draws from (`generator.manual_seed`, assigning `rng`, or the global seed)
    before an epoch replays that epoch: seeding happens per pass, not once at construction."""
    if probe.promises.cursor and probe.binding.observed.has_cursor and not probe.binding.offset:
        probe.skip("it declares cursor=True, and its passes are parts of one stream")
    through_sampler = can_reseed(probe)
    if not through_sampler and not _draws_from_globals(probe):
        probe.skip("it draws from nothing that can be re-seeded")
    sampler, passes = probe.build(), []
    for _ in range(3):
        if through_sampler:
            sampler.reseed(5)
        probe.seed_globals(5)  # first, since it may shuffle as it is told the epoch
        sampler.set_epoch(0)
        passes.append(sampler.full_pass())
        what = "its generator" if through_sampler else "the global generators"
        probe.expect_equal(
            passes[0], passes[-1], f"re-seeding {what} alike before two epochs gives {{}}, and then {{}}"
        )


@once_a_case
def can_reseed(probe: Probe) -> bool:
    scratch = probe.scratch()
    sampler = scratch.build()
    if sampler.call.generator is not None:
        return True
    rng = scratch.term(getattr, sampler, "rng", None)
    is_offered = probe.binding.takes(AS_RNG) and isinstance(rng.value, np.random.Generator)
    return is_offered and scratch.call(attempt, setattr, sampler, "rng", rng).value is None


def _draws_from_globals(probe: Probe) -> bool:
    binding, case = probe.binding, probe.case
    # A wrapped sampler with a seed of its own goes on from pass to pass, whatever is re-seeded.
    if case.has("seed") or case.inner == "shuffled" or not has_room(probe):
        return False
    if any(parameter.form is not AS_GENERATOR for parameter in binding.by_key.get("seed", ())):
        return False  # left at None, which promises nothing; but torch reads None as "the global one"
    firsts = [probe.scratch().build(variant).full_pass().value for variant in (1, 1, 1, 2, 3)]
    return bool(firsts[0] == firsts[1] == firsts[2] and len(set(map(repr, firsts))) == 3)


@invariant(
    "global-rng",
    why="dropout, augmentation and initialisation draw from the global generators too",
    fix="`np.random.seed`, `random.seed` or `torch.manual_seed` is called. Make a generator of your own.",
    _follows=["reproducible"],
)
def global_rng(probe: Probe) -> None:
    """No sampler re-seeds `random`, numpy's or torch's global generator; one that was given a seed
    does not advance them."""

    @probe.define
    def draws_after_use(body: Probe, variant: Value[int]) -> Value[dict[str, float]]:
        sampler = body.build(variant)
        sampler.length()
        two_epochs(sampler)
        return body.term(global_draws)

    def expect_draws(relation: str, others: str, names: list[str], message: str) -> None:
        if names:
            draws = probe.show("draws", draws_after_use.name(1))
            if others == "global_draws()":
                probe.seed_globals(1)
            condition = f"{draws}[{names[0]!r}] {relation} {probe.show('other_draws', others)}[{names[0]!r}]"
            probe.fail(condition, f"{message} the global generator of {', '.join(names)}")

    one, same, other = map(draws_after_use, (1, 1, 2))
    expect_draws("!=", f"{draws_after_use}(2)", [k for k in one if one[k] == other.get(k)], "it re-seeds")
    expect_draws("==", f"{draws_after_use}(1)", [k for k in one if one[k] != same[k]], "it re-seeds")
    if probe.case.seeding == "own":
        probe.scratch().seed_globals(1)
        # A DataLoader draws its workers' seed from torch's, whatever its sampler does.
        unused, its_own = global_draws(), "torch" if probe.offers.protocol.reads_data else ""
        names = [library for library in one if library != its_own and one[library] != unused[library]]
        expect_draws("==", "global_draws()", names, "it was given a seed, yet draws from")
