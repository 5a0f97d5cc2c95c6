"""Find the calls of a model that are a feed of their own, because no loader stands behind them."""

import numpy as np

from ..trace import layout
from ..trace.recordings import RecordedPass
from .timeline import Timeline

MOST_READ_AHEAD = 32  # batches, that a loop or a thread is taken to fetch before it trains on them
FEWEST_ROWS = 16  # Fewer are a dummy input, as for a summary or an export
FEWEST_STEPS = 8  # beside a loader that trains. Fewer are a warm-up
CALLS_OF_A_ROUND = 3  # of an evaluation in the middle of a loader's pass, at least
MOST_BACKWARDS_A_STEP = 4  # as for a generator and its critics

Lines = set[tuple[str, bool]]  # each with whether its calls have gradients


def loader_lines(timeline: Timeline) -> Lines:
    """Give the lines that call a model with the batches of a loader."""
    process, sites = timeline.process, timeline.source[timeline.is_call]
    n_calls = np.bincount(sites, minlength=len(process.sites))
    n_matched = np.bincount(sites, timeline.matched[timeline.is_call] >= 0, len(process.sites))
    has_grad = np.bincount(sites, timeline.is_grad_call[timeline.is_call], len(process.sites)) > 0
    n_without_loader = {recorded.facts.site: len(recorded.steps) for recorded in process.passes}
    # A loop that reads ahead calls the model a few more times after each pass has ended.
    n_after_ends = MOST_READ_AHEAD * sum(recorded.facts.has_loader for recorded in process.passes)
    is_cycled, lines = any(recorded.is_cycled for recorded in process.passes), set()
    for number, site in enumerate(process.sites):
        n_without = n_without_loader.get(number, 0)
        is_behind = n_without < n_calls[number] and (
            n_without <= n_after_ends or (is_cycled and has_grad[number])
        )
        if (is_behind and not _is_derived(timeline, number)) or 2 * n_matched[number] > n_calls[number]:
            lines.add((site.line, bool(has_grad[number])))
    return lines


def loaderless_feeds(timeline: Timeline, lines_of_other_ranks: Lines) -> list[RecordedPass]:
    """Give the passes of such feeds. A rank with no loader may get its batches from one that has it."""
    passes = [recorded for recorded in timeline.process.passes if not recorded.facts.has_loader]
    lines = loader_lines(timeline) | lines_of_other_ranks if passes else set()
    return [recorded for recorded in passes if len(recorded.steps) and _is_a_feed(timeline, recorded, lines)]


def _is_derived(timeline: Timeline, site: int) -> bool:
    flags = timeline.flags[timeline.is_call & (timeline.source == site)]
    return bool((flags & (layout.DERIVED | layout.CARRIES) == layout.DERIVED).any())


def _is_a_feed(timeline: Timeline, recorded: RecordedPass, lines: Lines) -> bool:
    sites, has_grad = timeline.process.sites, not recorded.flags[0] & layout.WITHOUT_GRAD
    site = sites[recorded.facts.site or 0]
    if (site.line, has_grad) in lines or recorded.sizes.sum() < FEWEST_ROWS:
        return False
    twins = (
        number for number, other in enumerate(sites) if (other.line, other.model) == (site.line, site.model)
    )
    if any(_is_derived(timeline, number) for number in twins):
        return False
    # A teacher or a target network is called without gradients in every step, and is a part of that step.
    backwards = np.cumsum(timeline.follows_backward)
    n_rounds = len(np.unique(backwards[recorded.steps]))
    is_in_steps = 2 * n_rounds > max(FEWEST_STEPS, backwards[-1]) or (
        n_rounds > FEWEST_STEPS
        and MOST_BACKWARDS_A_STEP * n_rounds >= backwards[-1]
        and len(recorded.steps) < 2 * n_rounds
    )
    if not has_grad and len(recorded.steps) < CALLS_OF_A_ROUND * n_rounds and _is_inside_a_pass(recorded):
        return False  # it logs something of the latest batch, or draws a preview
    is_in_steps = is_in_steps or (not has_grad and _come_again_with_gradients(timeline, recorded))
    return has_grad or not is_in_steps or len(np.unique(timeline.entries["first"][recorded.steps])) == 1


def _is_inside_a_pass(recorded: RecordedPass) -> bool:
    loaders = (other for other in recorded.process.passes if other.facts.has_loader and len(other.steps))
    return any(other.steps[0] < recorded.steps[0] < other.steps[-1] for other in loaders)


def _come_again_with_gradients(timeline: Timeline, recorded: RecordedPass) -> bool:
    """Say whether the same weights then train on each of its batches, as in gradient caching."""
    keys = np.cumsum(timeline.is_update) << 32 | timeline.first
    calls = timeline.calls[timeline.source[timeline.calls] == recorded.facts.site]
    return bool(timeline.is_update.any() and np.isin(keys[calls], keys[timeline.grad_calls]).all())
