"""Randomness from one epoch to the next, and from one interpreter to the next."""

from contextlib import suppress

from ..cases.searches import ELSEWHERE
from ..plain.inputs import epochs_told_to
from ..plain.orders import looks_shuffled, repeated_epoch, unrepeatable
from ..plain.passes import Refused
from ..plain.processes import in_interpreters
from ..probe.handles import Steps
from ..probe.placement import SECONDS_TO_START, elsewhere
from ..probe.probe import Probe
from ..probe.record import Crash
from ..probe.value import Value
from . import needs
from .comparing import REPEATABLE, fresh_epochs, need_seed, next_pass
from .registry import invariant
from .shuffling import has_room, is_surely_shuffled


@invariant(
    "epochs",
    why="the same order every epoch harms training, and an epoch that cannot be replayed cannot be resumed",
    fix="The epoch is not mixed into the seed, or state carries over. "
    "Derive each pass from (seed, epoch) alone.",
    needs=needs.rows,
    _presumes=REPEATABLE,
)
def epochs(probe: Probe) -> None:
    """Shuffled epochs differ; `set_epoch(e)` gives the same pass whatever came before; a wrapper that
    has `set_epoch` passes it on."""
    has_epoch = probe.offers.set_epoch
    inner_has_epoch = probe.binding.wraps and probe.aside().build_inner().offers.set_epoch
    if has_epoch and inner_has_epoch:
        _expect_epoch_passed_on(probe.aside())
    replays = has_epoch and probe.case.seeding != "none" and (inner_has_epoch or not probe.binding.wraps)
    replays &= probe.promises.length != "endless"  # one stream, which has no epoch to go back to
    if replays:
        _expect_epoch_replayed(probe.aside())
    # Where only the wrapped sampler has set_epoch, the caller sets it there.
    if has_room(probe) and (has_epoch or not (inner_has_epoch and probe.binding.inner)):
        _expect_epochs_differ(probe, must_judge=not replays)
    elif not replays and not (has_epoch and inner_has_epoch):
        probe.skip("it has no set_epoch, and does not shuffle")


def _expect_epoch_passed_on(probe: Probe) -> None:
    def one_epoch(body: Probe, epoch: Value[int]) -> None:
        wrapper.on(body.record).set_epoch(epoch)
        wrapper.on(body.record).full_pass()

    wrapper = probe.build()
    wrapper.full_pass()
    inner_class, scenario = probe.term(type, wrapper.call.inner), probe.define(one_epoch)
    for epoch in (3, 0):
        told = probe.call(epochs_told_to, inner_class, scenario, epoch)
        probe.expect(told.holds(epoch), f"set_epoch({epoch}) never reaches the wrapped sampler")


def _expect_epoch_replayed(probe: Probe) -> None:
    used = probe.build()
    for epoch in (2, 0):
        fresh = probe.build()
        fresh.set_epoch(epoch)
        expected = next_pass(probe, fresh)
        for before in (5, epoch):
            used.set_epoch(before)
            used.full_pass()
            used.set_epoch(epoch)
            message = f"set_epoch({epoch}) gives {{}} on a new sampler, but {{}} after epoch {before}"
            probe.expect_equal(expected, next_pass(probe, used), message)


def _expect_epochs_differ(probe: Probe, must_judge: bool) -> None:
    @probe.define
    def five_epochs(body: Probe, seed: Value[int]) -> list[Steps]:
        sampler, passes = body.build(seed, seed=seed), []
        for epoch in range(5):
            sampler.set_epoch(epoch)
            passes.append(sampler.full_pass())
        return passes

    one, other = five_epochs(1).value, five_epochs(2).value
    surely = is_surely_shuffled(probe, one[0])
    if must_judge and not surely and one == other and one[0] == one[1]:
        probe.skip("it has no set_epoch, and does not shuffle")
    probe.expect_no(probe.term(repeated_epoch, five_epochs, surely and probe.offers.set_epoch))
    if surely and probe.case.has("seed"):
        # As under `seed * epoch`. A sampler may refuse seed 0, and `completes` judges a crash.
        with suppress(Refused, Crash):
            zero = probe.let("zero", five_epochs(0))
            is_stuck = probe.term(looks_shuffled, zero[0]) & (zero == zero[:1] * 5)
            probe.expect(~is_stuck, "with seed 0, every epoch is {}", zero[0])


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
    code, probe.record.patience = elsewhere(probe, fresh_epochs), SECONDS_TO_START
    try:
        importing = [probe.standalone(probe.binding.reference)] * 2
        probe.let("started", probe.term(in_interpreters, "interpreter", importing))
    except Crash as crash:
        probe.skip(f"it cannot be imported in another interpreter: {crash.error}")
    probe.record.patience = 0
    results = probe.let("results", probe.term(in_interpreters, "interpreter", [code, code]))
    problem = probe.term(unrepeatable, results.attribute("__getitem__"), 2)
    probe.expect_no(problem, "two interpreters with the same seeds give ")
