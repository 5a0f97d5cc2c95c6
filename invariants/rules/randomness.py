"""Randomness: what a seed decides, and what it must leave alone."""

import numpy as np

from ..cases.searches import ROOMY
from ..probe.plain.orders import looks_shuffled
from ..probe.plain.passes import Refused
from ..probe.probe import Probe, once_a_case
from ..probe.protocols import DATASET
from ..probe.record import Crash, Value, Violation
from . import needs
from .comparing import REPEATABLE, need_seed, next_pass, two_epochs
from .registry import invariant
from .shuffling import has_room, is_made_from_its_seed, is_surely_shuffled, is_told_to_shuffle

_FOLK_SEEDS = (1, 42, 123, 1234, 1337)


@invariant(
    "reproducible",
    why="a run that cannot be repeated cannot be debugged or compared",
    fix="Some draw comes from a global or unseeded generator. Make every draw from the seed.",
    needs=needs.passes,
)
def reproducible(probe: Probe) -> None:
    """The same seed gives the same passes whatever the global generators hold. With no seed parameter,
    the same global seeds do. A seed left at `None` promises nothing."""
    need_seed(probe)
    if probe.case.seed == 0:
        probe.skip("its only seed is 0, which falsy-seed checks")
    if probe.case.seeding == "own":
        # Both are built before either runs, which shows a generator that they share.
        one, other = probe.build(1), probe.build(2)
        message = "the same seed gives {}, and then {}"
        for epoch in (1, 2):
            probe.expect_equal(next_pass(probe, one, 3), next_pass(probe, other, 4), message)
            one.set_epoch(epoch)
            other.set_epoch(epoch)
    with probe.function("passes", "run") as (body, passes):
        body.record.run(f"return {two_epochs(body.build())}")
    probe.expect_no(f"unrepeatable({passes}, 3)", "the same seeds, global ones included, give ")


@invariant(
    "falsy-seed",
    why="0 is the most common seed, and the run only looks seeded",
    fix="`seed or default`, or `if seed:`. Test `seed is None`.",
    needs=[needs.passes, needs.role("seed")],
    _presumes=["reproducible"],
)
def falsy_seed(probe: Probe) -> None:
    """Zero, as `seed=0` and as a plain `rng=0`, is as reproducible as any seed, or is refused with an
    error. It is never taken for "no seed"."""
    need_seed(probe)
    probe = probe.aside(probe.case.but(seed=0))
    try:
        probe.expect_no(_unrepeatable(probe, 0, 10), "seed 0 gives ")
    except Crash:
        raise Refused from None
    except Violation:
        if (aside := probe.aside()).record.evaluate(_unrepeatable(aside, 1, 60)):
            probe.skip("its cases already fail reproducible")
        raise
    if not has_room(probe):
        return
    # `seed or 42` can be repeated, and so can `if seed: shuffle()`, yet both take 0 for no seed.
    defaults = [each.default for each in probe.binding.by_key["seed"] if type(each.default) is int]
    seeds = sorted({*_FOLK_SEEDS, *defaults} - {0})
    with probe.function("first_pass", "seed") as (body, first_pass):
        body.record.run(f"return {body.build(seed='seed').full_pass()}")
    orders = [probe.record.evaluate(f"{first_pass}({seed})") for seed in (*seeds, *range(2, 22))]
    if len(set(map(repr, orders))) == len(orders) and all(map(looks_shuffled, orders)):
        zero = probe.record.assign("zero", f"{first_pass}(0)")
        for seed in seeds:
            same = f"[{zero}, {first_pass}(0)] == [{first_pass}({seed})] * 2"
            probe.expect(f"not {same}", f"seed 0 gives the pass of seed {seed}: {{}}", zero)
        in_order = f"rows_of({zero}) == sorted(rows_of({zero}))"
        probe.expect(f"not {in_order}", "other seeds shuffle, but seed 0 gives {}", zero)


def _unrepeatable(probe: Probe, seed: int, tries: int) -> str:
    with probe.function("passes", "run") as (body, passes):
        body.seed_globals("run" if probe.case.seeding == "own" else 0)
        call = body.prepare(seed=seed, plain_rng=seed == 0)
        body.record.run(f"return {two_epochs(body.build(None, call, guard='may_refuse(Exception)'))}")
    return f"unrepeatable({passes}, {tries})"


@invariant(
    "seed-matters",
    why="runs that differ only in their seed see the same order, so their spread is understated",
    fix="A generator is made from a constant, or the seed is stored and never used. Draw from the seed.",
    needs=needs.passes,
    _search=ROOMY,
)
def seed_matters(probe: Probe) -> None:
    """A sampler that shuffles gives other orders for other seeds (its own, or else the global ones)."""
    case = probe.case
    if "world_size" in probe.binding.roles and not case.has("seed"):
        probe.skip("ranks must agree on the order, so global seeds may not decide it")
    if not has_room(probe):
        probe.skip("its passes are too short to tell a shuffle from chance")
    with probe.function("first_pass", "seed") as (body, first_pass):
        sampler = body.build(0 if case.seeding == "own" else "seed", seed="seed")
        body.record.run(f"return {sampler.full_pass()}")
    first = probe.record.evaluate(f"{first_pass}(1)")
    is_dataset = probe.offers.protocol is DATASET
    if not is_dataset and is_surely_shuffled(probe, first):
        needed = 16
    elif (
        is_told_to_shuffle(probe, first)
        or (is_dataset and is_made_from_its_seed(probe))
        or first != probe.record.evaluate(f"{first_pass}(2)")
    ):
        needed = 2
    else:
        probe.skip("it does not shuffle")
    seeds = "seeds" if case.has("seed") else "global seeds"
    probe.expect_no(f"too_few_orders({first_pass}, {needed}, {seeds!r})")


@invariant(
    "reseed",
    why="frameworks re-seed before each epoch to replay it or to keep ranks in step",
    fix="A private generator is made once, in `__init__`, or an order is reshuffled in place. "
    "Start each pass afresh.",
    needs=needs.rows,
    _presumes=REPEATABLE,
    _owns_crashes=True,
)
def reseed(probe: Probe) -> None:
    """Re-seeding what it draws from (`generator.manual_seed`, assigning `rng`, or the global seed)
    before an epoch replays that epoch: seeding happens per pass, not once at construction."""
    through_sampler = can_reseed(probe)
    if not through_sampler and not _draws_from_globals(probe):
        probe.skip("it draws from nothing that can be re-seeded")
    sampler, passes = probe.build(), []
    for _ in range(3):
        if through_sampler:
            sampler.reseed(5)
        sampler.set_epoch(0)
        passes.append(next_pass(probe, sampler, 5))
        what = "its generator" if through_sampler else "the global generators"
        probe.expect_equal(
            passes[0], passes[-1], f"re-seeding {what} alike before two epochs gives {{}}, and then {{}}"
        )


@once_a_case
def can_reseed(probe: Probe) -> bool:
    aside = probe.aside()
    sampler = aside.build()
    if sampler.call.generator:
        return True
    has_rng = isinstance(aside.record.evaluate(f"getattr({sampler}, 'rng', None)"), np.random.Generator)
    assignable = f"attempt(setattr, {sampler}, 'rng', np.random.default_rng(0)) is None"
    return has_rng and probe.binding.names("rng") and bool(aside.record.evaluate(assignable))


def _draws_from_globals(probe: Probe) -> bool:
    binding, case = probe.binding, probe.case
    # A wrapped sampler with a seed of its own goes on from pass to pass, whatever is re-seeded.
    if case.has("seed") or case.inner == "shuffled" or not has_room(probe):
        return False
    if binding.names("seed", "rng"):
        return False  # left at None, which promises nothing; but torch reads None as "the global one"
    firsts = [probe.aside().build(variant).full_pass().value for variant in (1, 1, 1, 2, 3)]
    return bool(firsts[0] == firsts[1] == firsts[2] and len(set(map(repr, firsts))) == 3)


@invariant(
    "global-rng",
    why="dropout, augmentation and initialisation draw from the global generators too",
    fix="`np.random.seed`, `random.seed` or `torch.manual_seed` is called. Make a generator of your own.",
)
def global_rng(probe: Probe) -> None:
    """No sampler re-seeds `random`, numpy's or torch's global generator; one that was given a seed
    does not advance them."""
    record = probe.record
    with probe.function("draws_after_use", "variant") as (body, draws_after_use):
        sampler = body.build("variant")
        sampler.length()
        two_epochs(sampler)
        body.record.run("return global_draws()")
    one, same, other = (record.assign("draws", f"{draws_after_use}({variant})") for variant in (1, 1, 2))
    for names in (f"alike({one}, {other})", f"unlike({one}, {same})"):
        probe.expect(
            f"not {names}", "it re-seeds the global generator of {}", Value(f"', '.join({names})", record)
        )
    if probe.case.seeding == "own":
        probe.seed_globals(1)
        names = f"unlike({one}, {record.assign('untouched', 'global_draws()')})"
        message = "it was given a seed, yet draws from the global generator of {}"
        probe.expect(f"not {names}", message, Value(f"', '.join({names})", record))
