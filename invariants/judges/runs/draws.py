"""Judge `independent-draws` on a recorded run: no draws are cloned across workers, ranks or epochs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...contract.runs import RunContract
from ...trace.counting import n_repeats
from ...trace.feeds import CONTENT, INDEX, FeedPass, FeedTrace
from ...trace.generators import GLOBAL, RESET
from ...trace.model import Pass, Trace
from ..draws import cloned_randomness
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from . import causes
from .delivery import indexed_contents

SHARE_IN_TAILS = 0.1  # Ranks and workers may drop or pad this share of the rows that a stream holds.
FEWEST_ITEMS = 8  # that must leave a generator in one state. Fewer may be of one video or one class
FEWEST_BATCHES = 2  # that must do so, which are all that are seen of one worker
FEWEST_COMPARED = 32  # rows. Fewer may all escape a transform that is applied by chance
_WITHOUT_WORKERS = ("watched", "datasets", "grain", "ray", "torchdata")


def independent_draws(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    if not trace.facts.has_loader or not trace.facts.samplers or trace.facts.framework in _WITHOUT_WORKERS:
        return Skipped("it has no DataLoader, in whose workers draws are seen")
    if not any(
        feed_pass.generators or feed_pass.steps >= 2 * max(1, feed_pass.facts.workers)
        for feed_pass in trace.passes
    ):
        return Skipped("no worker made the two batches in which draws are seen", is_blind=True)
    return strongest(_of_generators(trace))


def _of_generators(trace: FeedTrace) -> Iterator[RunAnswer]:
    steps = [draws for feed_pass in trace.passes for draws in feed_pass.generators.values()]
    may_order = {name: orders for draws in steps for name, (_, orders) in draws.items()}
    yield Skipped("its batches draw from no global generator, and none that it holds")
    yield from made_alike(trace)
    for name in sorted(may_order):
        if (
            trace.facts.is_stream
            and may_order[name]
            and not (trace.is_noisy and _has_a_row_for_each_held(trace))
        ):
            yield Skipped(
                "its random numbers may be of the stream's order, on which ranks must agree", is_blind=True
            )
        elif all(draws[name][0] == RESET for draws in steps if name in draws):
            message = (
                f"{name} is seeded while a batch is made, and the next batch leaves it in the same state"
            )
            yield Undecided(message, cause=causes.RESEEDED)
        else:
            yield _of_generator(trace, name)


def made_alike(trace: FeedTrace) -> Iterator[Undecided]:
    """Find generators that are made or seeded on the spot, and in one way for every row or every batch."""
    insides = [seen for feed_pass in trace.passes for seen in feed_pass.insides]
    for unit, fewest, tables in (
        ("row", FEWEST_ITEMS, [seen.states for seen in insides]),
        ("batch", FEWEST_BATCHES, [seen.batch_states for seen in insides]),
    ):
        for name in sorted({name for table in tables for name in table}):
            states = [table[name] for table in tables if len(table.get(name, ())) >= fewest]
            if states and all(len(set(own)) == 1 for own in states):
                how = "seeded alike" if name in GLOBAL else "made anew"
                message = f"{name} is {how} for each {unit}, and draws the same numbers"
                yield Undecided(message, cause=causes.REMADE)


def _of_generator(trace: FeedTrace, name: str) -> RunAnswer:
    facts, passes = (
        trace.facts,
        [_with_draws(feed_pass, name) for feed_pass in trace.passes if feed_pass.generators],
    )
    answer = cloned_randomness(Trace(passes))
    is_drawn_again = any(
        name in draws for own in trace.passes if own.epoch for draws in own.generators.values()
    )
    if not isinstance(answer, Violation) and not is_drawn_again and _come_unchanged(trace):
        message = f"{name} is drawn from only in the first epoch, whose rows come again just as they were"
        return Undecided(message, cause=causes.CACHED)
    if isinstance(answer, Skipped):
        return replace(answer, is_blind=True)
    if isinstance(answer, Violation):
        across = answer.limits["across"]
        if name in GLOBAL and across == ["ranks"] and not facts.workers and facts.framework != "torch":
            return Passed(
                f"the draws from {name} differ between epochs; {facts.framework} gives all ranks one seed"
            )
        return replace(
            answer, message=f"{answer.message}, from {name}", cause=causes.cloned(name, across, facts)
        )
    draws = np.concatenate([start.draws for start in passes if start.draws is not None])
    if n_repeats(draws[draws != 0]):
        reason = f"the same rows get the same draws from {name} again, by a seed for each row or a cloned one"
        return Skipped(reason, is_blind=True)
    if _come_unchanged(trace):
        reason = (
            f"each row is the same in every epoch, although {name} is drawn from, as by a seed for each row"
        )
        return Skipped(reason, is_blind=True)
    counts = facts.workers, len({start.rank for start in passes}), len({start.epoch for start in passes})
    compared = [unit for unit, count in zip(("workers", "ranks", "epochs"), counts, strict=True) if count > 1]
    return Passed(f"the draws from {name} differ between {' and '.join(compared) or 'batches'}")


def _come_unchanged(trace: FeedTrace) -> bool:
    """Say whether one rank's indices give in its second epoch just what they gave in the first."""
    own = [feed_pass for feed_pass in trace.passes if feed_pass.rank == trace.passes[0].rank][:2]
    if len(own) < 2 or trace.identity != INDEX or own[0].has_items or own[1].is_replay:
        return False
    if any(CONTENT not in feed_pass.columns for feed_pass in own):
        return False
    (rows, contents), (later_rows, later) = (indexed_contents([feed_pass]) for feed_pass in own)
    _, places, later_places = np.intersect1d(rows, later_rows, return_indices=True)
    return len(places) >= FEWEST_COMPARED and np.array_equal(contents[places], later[later_places])


def _with_draws(feed_pass: FeedPass, generator: str) -> Pass:
    start = feed_pass.part(0, max(feed_pass.generators) + 1)
    draws = np.zeros(start.steps, np.int64)
    for step, found in feed_pass.generators.items():
        draws[step] = found[generator][0] if generator in found else 0
    return replace(start, draws=draws, n_workers=feed_pass.facts.workers)


def _has_a_row_for_each_held(trace: FeedTrace) -> bool:
    """Say whether a stream yields the rows that it holds, and so neither packs nor makes them up."""
    epochs, held = trace.by_epoch(), trace.facts.held or 0
    return (
        len(epochs) > 1
        and abs(sum(len(feed_pass.rows) for feed_pass in epochs[0]) - held) <= SHARE_IN_TAILS * held
    )
