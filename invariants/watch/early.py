"""Judge a run while it goes on, from outside its processes, so that a finding need not wait for its end."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..history.recent import Judged
from ..reports.results import Result, SubjectReport
from ..trace.fingerprints import digest
from ..trace.reading import TraceReader
from ..trace.recordings import Run
from .judging import Judging

LOOK_SECONDS = 4.0  # the least time between two looks
# The shares of one core for reading, for judging the new steps, and for judging the whole trace.
READING_CPU, NEW_STEPS_CPU, WHOLE_CPU = 0.01, 0.025, 0.01
URGENT_LOOKS = 4  # that may come before their time. The rest after them is that much longer
CONFIRMING_LOOKS = 6  # the same, to confirm a suspicion or to judge a standstill
FIRST_STEPS = (4, 64)  # of a launch, after which a wrong restart shows
QUIET_SECONDS = 12.0  # for which no rank has taken a step, before one that is ahead counts as waiting
STOP = "stop"  # a file that tells the other machines to end their commands too

Key = tuple[str, str]  # a feed's name, and an invariant


class _Allowance:
    """This keeps some work to a share of one core, by a rest after each time."""

    def __init__(self, share: float) -> None:
        self.share, self.rest_ends_at, self.longest_rest = share, time.monotonic(), 0.0

    def permits(self, n_ahead: int = 0) -> bool:
        """Say whether the rest is over, or has at most `n_ahead` of the longest rests left."""
        return time.monotonic() >= self.rest_ends_at - n_ahead * self.longest_rest

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = time.process_time()
        try:
            yield
        finally:
            rest = (time.process_time() - began) / self.share
            self.rest_ends_at = max(self.rest_ends_at, time.monotonic()) + rest
            self.longest_rest = max(self.longest_rest, rest)


class EarlyFindings:
    """This tells a finding once a look at the whole trace confirms it, or at once if all ranks stand still.

    The machine that has rank 0 judges.
    """

    def __init__(
        self, stem: Path, judging: Callable[..., Judging], tell: Callable[[SubjectReport, Result], None]
    ) -> None:
        self.stem, self.judging, self.tell = stem, judging, tell
        self.reader = TraceReader(stem.parent, checks_rows=False)
        self.for_reading, self.for_new_steps = _Allowance(READING_CPU), _Allowance(NEW_STEPS_CPU)
        self.for_the_whole = _Allowance(WHOLE_CPU)
        self.judged: list[Judged] = [{}, {}]  # at the last two looks
        self.milestones: Hashable = None  # at the last look at the whole
        self.began = time.time()
        self.due = self.changed_at = time.monotonic() + LOOK_SECONDS
        self.n_entries = 0
        self.has_judged_quiet = False
        self.suspected, self.told = set[Key](), set[Key]()
        self.raised = set[Hashable]()  # by new steps. Each asks only once for a look at the whole
        self.has_finding = False

    def look(self) -> bool:
        """Say whether there is a finding, here or on another machine."""
        if time.monotonic() >= self.due and self.for_reading.permits(URGENT_LOOKS):
            # The job must not lose its watcher, and the report at the end shows the error.
            with suppress(Exception):
                with self.for_reading.spending():
                    run = self.reader.read()
                self._consider(run)
            self.due = time.monotonic() + LOOK_SECONDS
        with suppress(OSError):
            self.has_finding |= (self.stem.parent / STOP).stat().st_mtime >= self.began
        return self.has_finding

    def _consider(self, run: Run) -> None:
        """Judge what is new, and the whole trace when it has rested.

        That comes sooner after a start or a feed's first pass, at a standstill, and to confirm a suspicion.
        """
        n_entries = sum(len(process.entries) for process in run.recordings)
        if n_entries != self.n_entries:
            self.n_entries, self.changed_at, self.has_judged_quiet = n_entries, time.monotonic(), False
        own = [process for process in run.recordings if process.launch == self.stem.name]
        if not any(len(process.entries) for process in own) or not speaks_for_job(run, self.stem.name):
            return
        if self.has_judged_quiet:
            return
        latest = max(own, key=lambda process: (bool(len(process.entries)), process.started))
        n_steps = int(latest.entries["backwards"].sum())
        n_ended = len({recorded.facts.line for recorded in latest.passes if recorded.ending})
        milestones = latest.path, n_ended, sum(n <= n_steps for n in FIRST_STEPS)
        is_quiet = time.monotonic() - self.changed_at >= QUIET_SECONDS
        n_ahead = URGENT_LOOKS * (milestones != self.milestones)
        if self.for_the_whole.permits(CONFIRMING_LOOKS if is_quiet or self.suspected else n_ahead):
            self.milestones, self.has_judged_quiet = milestones, is_quiet
            with self.for_the_whole.spending():
                self._judge(run, is_quiet)
        elif not self.suspected and self.for_new_steps.permits():
            with self.for_new_steps.spending():
                self._judge_new_steps(run)
        else:
            return
        # Each step is judged twice, since some ranks may not have written it the first time.
        self.judged = [self.judged[1], {process.path: len(process.entries) for process in run.recordings}]

    def _failures(self, judging: Judging, is_quiet: bool) -> dict[Key, tuple[SubjectReport, Result]]:
        """Collect the findings that can be told already.

        A rank that is ahead may only have written sooner, until all stand still.
        """
        return {
            (subject.name, result.invariant): (subject, result)
            for subject in judging.subjects()
            for result in subject.results
            if result.status == "failed" and (is_quiet or result.invariant != "equal-steps")
        }

    def _judge_new_steps(self, run: Run) -> None:
        for key, (_, result) in self._failures(self.judging(run, since=self.judged[0]), False).items():
            suspicion = key, tuple(fault.cause for fault in result.faults)
            if key not in self.told and suspicion not in self.raised:
                self.raised.add(suspicion)
                self.suspected.add(key)

    def _judge(self, run: Run, is_quiet: bool) -> None:
        failures = self._failures(self.judging(run), is_quiet)
        confirmed = [key for key in failures if key not in self.told and (is_quiet or key in self.suspected)]
        for key in confirmed:
            self.told.add(key)
            if self._claims_telling(key):
                self.tell(*failures[key])
                self.has_finding = True
        self.suspected = failures.keys() - self.told

    def _claims_telling(self, key: Key) -> bool:
        """Mark a finding as told, in a file, so that a requeue neither tells it again nor stops at it."""
        try:
            (self.stem.parent / f"told-{digest(str(key).encode()):x}").touch(0o600, exist_ok=False)
        except FileExistsError:
            return False
        return True

    def stop_the_others(self) -> None:
        with suppress(OSError):
            (self.stem.parent / STOP).touch(0o600)


def speaks_for_job(run: Run, launch: str) -> bool:
    """Say whether this launch speaks for its job: it has rank 0, or no launch beside it has."""
    own = [process for process in run.recordings if process.launch == launch]
    if not own or any(
        process.placement.rank == 0 and (process.passes or process.placement.has_group) for process in own
    ):
        return True
    firsts = (
        process
        for process in run.recordings
        if process.placement.rank == 0 and process.placement.world_size > 1
    )
    return not any(process.last_seen >= own[-1].started or not process.ending for process in firsts)
