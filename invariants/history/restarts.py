"""Place the checkpoint that an attempt went on from, in the attempt that saved it."""

from dataclasses import replace

import numpy as np

from ..trace import layout
from ..trace.feeds import TRAINING, FeedTrace, Restart
from ..trace.model import Numbers
from ..trace.recordings import Recording, Save
from .attempts import Attempt
from .feeds import Feed, Fit
from .loaderless import MOST_READ_AHEAD
from .replicas import note_replicas
from .stretches import Stretch
from .traces import trace_of_runs

Position = tuple[int, int]


def successions(feeds: list[Feed]) -> dict[Feed, list[Fit]]:
    """Give each training feed's fits. A loader of just the rest of an epoch counts as the next one's."""
    found = {feed: list(feed.fits) for feed in feeds if feed.role == TRAINING}
    rests = [(feed, fit) for feed, fits in found.items() for fit in fits if len(fit.passes) == 1]
    for feed, rest in rests:
        for fits in (fits for other, fits in found.items() if other is not feed):
            if rest in found[feed] and (fit := next((fit for fit in fits if _takes_over(fit, rest)), None)):
                fits[fits.index(fit)] = replace(fit, passes=rest.passes + fit.passes)
                found[feed].remove(rest)
    return found


def _takes_over(fit: Fit, rest: Fit) -> bool:
    first, last = fit.passes[0][0], rest.passes[0][0]
    is_alike = (fit.attempt, fit.number, fit.facts.dataset) == (rest.attempt, rest.number, rest.facts.dataset)
    is_same_data = [base[0] for base in fit.facts.bases] == [base[0] for base in rest.facts.bases]
    return is_alike and is_same_data and bool(last.source.process.loads) and first.at > last.source.steps[-1]


def restarts_of(earlier: list[Fit], fits: list[Fit]) -> FeedTrace | None:
    """Give one trace of the attempts and their restarts. `earlier` are of a run that this one resumes."""
    every = [*earlier, *fits]
    found = []
    for at, fit in enumerate(every):
        before = [number for number, other in enumerate(every[:at]) if other.attempt is not fit.attempt]
        if not before or every[at - 1].attempt is fit.attempt:
            continue
        restart = _restart(every, before, at)
        if at == len(earlier) or _is_a_restart(fit.attempt, every[before[-1]].attempt, bool(restart.places)):
            found.append(restart)
    if not any(restart.run >= len(earlier) for restart in found):
        return None
    trace = trace_of_runs([fit.epochs for fit in every])
    trace.restarts = found
    note_replicas(trace, every[-1])
    return trace


def _is_a_restart(attempt: Attempt, earlier: Attempt, is_placed: bool) -> bool:
    """Tell a restart from the next run of a sweep, and from processes that train shared weights together."""
    if attempt.launches != earlier.launches or attempt.processes[0].placement.restarts > 0:
        return True
    if attempt.world_size == 1 and earlier.processes[0].last_seen > attempt.began:
        return False
    has_loaded = any(process.loads or process.has_loaded for process in attempt.processes)
    return (is_placed and has_loaded) or any(process.ending != "exited" for process in earlier.processes)


def _restart(every: list[Fit], before: list[int], at: int) -> Restart:
    fit = every[at]
    first = fit.passes[0][0]
    has_empty_pass = any(
        recorded.process is first.source.process and recorded.at > first.at for recorded in fit.empty
    )
    is_exact = first.use.is_exact or not first.source.in_thread
    for number in reversed(before):
        places, are_exact = _places(every[number], fit)
        if places:
            return Restart(at, number, places, is_exact and are_exact, True, has_empty_pass)
    has_saved = any(process.has_saved for number in before for process in every[number].attempt.processes)
    return Restart(at, before[-1], [], is_exact, has_saved, has_empty_pass)


def _places(earlier: Fit, later: Fit) -> tuple[list[Position], bool]:
    """Place a checkpoint by the weights that it holds, or else by the time at which it was written."""
    saves = _loaded_saves(earlier.attempt, later.attempt)
    on_time = [
        place for process, save in saves if not save.is_late for place in _at(earlier, process, save.at)
    ]
    process, entries = _entries_with_weights(earlier, later)
    is_exact = all(stretch.use.is_exact or not stretch.source.in_thread for stretch in earlier.passes[-1])
    if process and len(entries):
        low, high = (
            _at(earlier, process, int(entry)) or [(0, 0)] for entry in (entries[0] + 1, entries[-1] + 1)
        )
        updates = entries[process.entries["kind"][entries] == layout.UPDATE] + 1
        marks = (updates if len(updates) else entries)[: 2 * MOST_READ_AHEAD].tolist()
        by_weights = [place for entry in marks for place in _at(earlier, process, entry)]
        least = min([*by_weights, *low])
        places = [place for place in on_time if least <= place <= high[0]] or by_weights
    elif on_time:
        places = on_time
    else:
        places = [place for process, save in saves for place in _at(earlier, process, save.at)]
        is_exact = False
    if not is_exact:
        places = [
            (epoch, step - back) for epoch, step in places for back in range(min(step, MOST_READ_AHEAD))
        ]
    return list(dict.fromkeys(places)), is_exact


def _at(fit: Fit, process: Recording, entry: int) -> list[Position]:
    """Give the epoch, and the steps of it that had been trained on, before this entry of the process."""
    counts = [
        (number, int(np.count_nonzero(stretch.used_at < entry)))
        for number, ranks in enumerate(fit.epochs)
        for stretch in ranks
        if stretch.source.process is process
    ]
    return [place for place in counts if place[1]][-1:]


def _loaded_saves(earlier: Attempt, later: Attempt) -> list[tuple[Recording, Save]]:
    """Give the saves that were loaded. What a library loaded as a state counts for more than a log."""
    saves = [(process, save) for process in earlier.processes for save in process.saves.values()]
    by_content: dict[int, list[tuple[Recording, Save]]] = {}
    for pair in saves:
        for content in pair[1].contents:
            by_content.setdefault(content, []).append(pair)
    # A run that was killed right after saving has had no time to fingerprint the file.
    by_name = {name: [pair] * (not pair[1].contents) for pair in saves for name in pair[1].names}
    found: dict[bool, list[tuple[Recording, Save]]] = {True: [], False: []}
    for load in {
        (load["name"], load["is_state"]): load for process in later.processes for load in process.loads
    }.values():
        found[load["is_state"]] += by_content.get(load["content"]) or by_name.get(load["name"], [])
    return found[True] or found[False]


def _entries_with_weights(earlier: Fit, later: Fit) -> tuple[Recording | None, Numbers]:
    """Give the entries at which the earlier attempt had the weights that the later one began with."""
    first = later.passes[0][0]
    same_rank: Stretch | None = next(
        (stretch for stretch in earlier.passes[0] if stretch.rank == first.rank), None
    )
    if not same_rank or first.use.weights in (0, same_rank.use.weights):
        return None, np.zeros(0, np.int64)
    entries = same_rank.source.process.entries
    has_weights = np.isin(entries["kind"], (layout.CALL, layout.UPDATE)) & (
        entries["value"] == first.use.weights
    )
    return same_rank.source.process, np.flatnonzero(has_weights)
