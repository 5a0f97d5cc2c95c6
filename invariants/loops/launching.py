"""Launch ranks, each in a process of its own, as in training."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..config.settings import Settings
from ..errors import CannotCheck
from ..probe.journal import Journal
from ..search.messages import Stall
from ..search.pool import Job, Pool, Send


class RankFailed(Exception):
    """A rank stalled, or said that it cannot go on. The other ranks are stopped."""

    def __init__(self, rank: int, cause: Any) -> None:
        self.rank, self.cause = rank, cause


def run_ranks(
    world_size: int,
    settings: Settings,
    work: Callable[[int, Journal, Send], None],
    receive: Callable[[int, Any], None],
    tick: Callable[[], None],
    form_a_group: bool = False,
) -> None:
    """Run `work` in each rank. `receive` gets what that sends, and may raise RankFailed."""

    def end(rank: int, ending: Stall | CannotCheck | None) -> None:
        if ending:
            raise ending if isinstance(ending, CannotCheck) else RankFailed(rank, ending)

    # Ranks that form a group wait for each other, so all of them run at once.
    pool = Pool(replace(settings, jobs=max(settings.jobs, world_size if form_a_group else 1)))
    for rank in range(world_size):
        pool.queue.append(Job(partial(work, rank), partial(receive, rank), partial(end, rank)))
    pool.run(tick)
