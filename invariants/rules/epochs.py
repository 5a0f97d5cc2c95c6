"""Randomness from one epoch to the next, and from one interpreter to the next."""

from contextlib import suppress
from dataclasses import replace

from ..cases.searches import ELSEWHERE
from ..probe.observation import SECONDS_TO_START, multiline
from ..probe.plain.passes import Refused
from ..probe.probe import Probe
from ..probe.record import Crash, Value
from . import needs
from .comparing import REPEATABLE, need_seed, next_pass, two_epochs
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
    wrapper, record = probe.build(), probe.record
    wrapper.full_pass()
    for epoch in (3, 0):
        body = probe.sketch()
        body.record.stems, heard = record.stems, record.new_name("told")
        listened = replace(wrapper, name=Value(str(wrapper), body.record))
        listened.set_epoch(epoch)
        listened.full_pass()
        record.run("\n    ".join(body.record.lines), f"epochs_told_to(type({wrapper.call.inner})) as {heard}")
        probe.expect(f"{epoch} in {heard}", f"set_epoch({epoch}) never reaches the wrapped sampler")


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
    with probe.function("epochs", "seed") as (body, run_epochs):
        sampler, passes = body.build("seed", seed="seed"), []
        for epoch in range(5):
            sampler.set_epoch(epoch)
            passes.append(str(sampler.full_pass()))
        body.record.run(f"return [{', '.join(passes)}]")
    one, other = (probe.record.evaluate(f"{run_epochs}({seed})") for seed in (1, 2))
    surely = is_surely_shuffled(probe, one[0])
    if must_judge and not surely and one == other and one[0] == one[1]:
        probe.skip("it has no set_epoch, and does not shuffle")
    probe.expect_no(f"repeated_epoch({run_epochs}, surely_shuffled={surely and probe.offers.set_epoch})")
    if surely and probe.case.has("seed"):
        # As under `seed * epoch`. A sampler may refuse seed 0, and `completes` judges a crash.
        with suppress(Refused, Crash):
            zero = probe.record.assign("zero", f"{run_epochs}(0)")
            stuck = f"looks_shuffled({zero}[0]) and {zero} == {zero}[:1] * 5"
            probe.expect(
                f"not ({stuck})", "with seed 0, every epoch is {}", Value(f"{zero}[0]", probe.record)
            )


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
    body, record = probe.sketch(), probe.record
    body.record.run(f"result = {two_epochs(body.build())}")
    code = record.assign("code", multiline(probe.standalone("\n".join(body.record.lines))))
    record.patience = SECONDS_TO_START
    try:
        record.run(f"in_interpreters('interpreter', [{probe.standalone(probe.binding.reference)!r}] * 2)")
    except Crash as crash:
        probe.skip(f"it cannot be imported in another interpreter: {crash.error}")
    record.patience = 0
    results = record.assign("results", f"in_interpreters('interpreter', [{code}] * 2)")
    probe.expect_no(f"unrepeatable({results}.__getitem__, 2)", "two interpreters with the same seeds give ")
