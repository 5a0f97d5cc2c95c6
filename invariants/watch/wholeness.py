"""Say why a trace cannot be vouched for, whatever its judges said, and add the notes on the run."""

import signal
from collections.abc import Iterator

from ..config.feeds import FeedTables
from ..history.feeds import History
from ..judges.wording import plural
from ..runtime.passes import show
from ..trace.feeds import EVALUATION

NO_FEED = (
    "no feed was seen: no loader gave a batch, and no model was called with one. Wrap any other feed in "
    "samplercheck.watched(), and check that the command keeps PYTHONPATH, which `python -I`, sudo, ssh and "
    "containers do not"
)
MOST_FILES = 12  # that are listed


def problems_of(history: History, own_launch: str | None, was_stopped: bool) -> list[str]:
    """Give the reasons for status 2. An attempt that broke off is none, once a later one has begun."""
    run = history.run
    last = history.attempts[-1] if history.attempts else None
    latest = {own_launch} if own_launch else last.launches if last else set(run.launches)
    launches = [
        launch for name, launch in run.launches.items() if name in latest or (last and name in last.launches)
    ]
    problems = list(run.damage)
    statuses = dict.fromkeys(launch.status for launch in launches if launch.status and not was_stopped)
    problems += [f"the command {_ending(status)}" for status in statuses]
    problems += dict.fromkeys(reason for process in run.recordings for reason in process.bad_promises)
    if not last or not history.feeds:
        return problems or [NO_FEED]
    if last.missing_ranks and not was_stopped:
        problems.append(
            "the trace lacks some of the ranks: "
            f"{show(last.missing_ranks)} of {last.world_size:,}. Let every "
            "machine write into one --trace folder, "
            "and let the launcher pass on the variables that begin with PYTHON"
        )
    if any(launch.status is None for launch in launches):
        problems.append("the run is still going, or was killed, so its trace has no end")
    elif not problems and not was_stopped:
        ranks = [
            process.placement.rank for process in last.processes if not process.ending and process.passes
        ]
        problems += (
            [f"the trace of rank {ranks[0]} has no end: it was killed, or its file is cut"] if ranks else []
        )
    return problems


def _ending(status: int) -> str:
    if -status in signal.valid_signals():
        return f"was ended by a signal: {signal.strsignal(-status)}"
    return f"failed with status {status}"


def notes_of(history: History) -> Iterator[str]:
    run = history.run
    yield from run.notes
    if len(history.attempts) > 1:
        yield f"the trace holds {plural(len(history.attempts), 'attempt')}"
    if batches := max((launch.batches or 0 for launch in run.launches.values()), default=0):
        yield (
            f"a dry run: once it trained, each pass loaded at most {batches:,} batches, "
            "and only drew its other indices"
        )
    if any(process.had_enough for process in run.recordings) and all(
        feed.role != EVALUATION for feed in history.feeds
    ):
        yield "--epochs ended the run before any evaluation was seen, so disjoint-splits was not judged"
    if files := sorted({file for process in run.recordings for file in process.written}):
        listed = ", ".join(files[:MOST_FILES]) + (
            f" and {len(files) - MOST_FILES:,} more" if files[MOST_FILES:] else ""
        )
        yield f"the dry run wrote {listed}; keep them away from real runs"
    if unread := sorted({where for process in run.recordings for where in process.unread}):
        yield f"the recorder could not read everything, and went on without it: {'; '.join(unread)}"


def unmatched_entries(history: History, tables: FeedTables) -> tuple[list[str], list[str]]:
    """Give notes for the entries that fit no feed, and errors for those that require a verdict."""
    found: tuple[list[str], list[str]] = [], []
    feeds = [(feed.facts, feed.name) for feed in history.feeds]
    for table, name, is_required in tables.unmatched(feeds) if feeds else ():
        lines = ", ".join(dict.fromkeys(facts.line for facts, _ in feeds))
        found[is_required].append(
            f"{table} has an entry {name!r}, which matches no feed; the feeds are at {lines}"
        )
    return found
