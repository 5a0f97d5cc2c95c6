"""Find which processes ran together. A job has one attempt for each start, restart and requeue."""

from collections import defaultdict
from dataclasses import dataclass, replace

from ..trace.recordings import Recording, Run

CLOCK_SECONDS = 2.0  # by which the clocks of two machines may differ


@dataclass(eq=False)
class Attempt:
    processes: list[Recording]  # by rank

    @property
    def world_size(self) -> int:
        return self.processes[0].placement.world_size

    @property
    def began(self) -> float:
        return min(process.placement.time or process.started for process in self.processes)

    @property
    def launches(self) -> set[str]:
        return {process.launch for process in self.processes}

    @property
    def missing_ranks(self) -> list[int]:
        return sorted(set(range(self.world_size)) - {process.placement.rank for process in self.processes})


def attempts_of(run: Run) -> list[Attempt]:
    """Give the attempts in which a batch was seen, in the order in which they began."""
    _place_by_samplers(run.recordings)
    jobs: dict[tuple[int, int], list[Recording]] = defaultdict(list)
    for process in run.recordings:
        if len(process.entries) or process.passes or process.placement.has_group:
            jobs[process.placement.job, process.placement.world_size].append(process)
    attempts = [attempt for processes in jobs.values() for attempt in _separated(processes)]
    attempts = [attempt for attempt in attempts if any(process.passes for process in attempt.processes)]
    return sorted(attempts, key=lambda attempt: attempt.began)


def _separated(processes: list[Recording]) -> list[Attempt]:
    """Divide one job's processes into attempts.

    The rank that started most often marks the attempts. Every other process joins the nearest in time.
    """
    by_rank: dict[int, list[Recording]] = defaultdict(list)
    for process in processes:
        by_rank[process.placement.rank].append(process)
    groups: list[list[Recording]] = []
    for same_rank in sorted(by_rank.values(), key=len, reverse=True):
        pairs = [
            (abs(process.placement.time - group[0].placement.time), at, number)
            for at, process in enumerate(same_rank)
            for number, group in enumerate(groups)
            if _may_have_met(process, group[0])
        ]
        joined: dict[int, int] = {}
        for _, at, number in sorted(pairs):
            if at not in joined and number not in joined.values():
                joined[at] = number
                groups[number].append(same_rank[at])
        groups += [[process] for at, process in enumerate(same_rank) if at not in joined]
    return [Attempt(sorted(group, key=lambda process: process.placement.rank)) for group in groups]


def _may_have_met(one: Recording, other: Recording) -> bool:
    """Say whether two processes may be of one attempt.

    Ranks of one group are alive together. Without a group, one may be done before the next has begun.
    """
    first, second = sorted((one, other), key=lambda process: process.placement.time)
    if not first.ending or first.format == 1 or not first.placement.has_group:
        return True
    return first.last_seen + CLOCK_SECONDS * (one.launch != other.launch) >= second.placement.time


def _place_by_samplers(processes: list[Recording]) -> None:
    """Give ranks to processes that no launcher ranked, where their samplers take each share once."""
    claims: dict[tuple[str, str, int], list[tuple[int, Recording]]] = defaultdict(list)
    for process in (process for process in processes if process.placement.world_size == 1):
        facts = next((recorded.facts for recorded in process.passes if recorded.facts.shards), None)
        if facts and facts.shards[0][1] is not None:
            claims[process.launch, facts.line, facts.shards[0][0]].append((facts.shards[0][1], process))
    for (_, _, count), claimed in claims.items():
        if sorted(rank for rank, _ in claimed) == list(range(count)):
            for rank, process in claimed:
                process.placement = replace(process.placement, rank=rank, world_size=count)
