"""Judging a run while it goes on, from outside its processes, so that a finding need not wait for its end."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..errors import CannotCheck
from ..reports.results import Result, SubjectReport
from ..trace.fingerprints import digest
from ..trace.reading import TraceReader
from ..trace.recordings import Run
from .judging import Judging

LOOK_SECONDS = 4.0  # the least time between two looks
MOST_CPU = 0.04  # of one core, so a look at a long trace is followed by a longer rest
QUIET_SECONDS = 12.0  # for which no rank has taken a step, before one that is ahead counts as waiting
STOP = "stop"  # a file that tells the other machines to end their commands too


class EarlyFindings:
    """This tells each finding once it has held for two looks. The machine that has rank 0 judges."""

    def __init__(
        self, stem: Path, judging: Callable[[Run], Judging], tell: Callable[[SubjectReport, Result], None]
    ) -> None:
        self.stem, self.judging, self.tell = stem, judging, tell
        self.reader = TraceReader(stem.parent, checks_rows=False)
        self.began = time.time()
        self.due = self.changed_at = time.monotonic() + LOOK_SECONDS
        self.n_entries, self.has_judged_quiet = 0, False
        self.suspected: set[tuple[str, str]] = set()
        self.has_finding = False

    def look(self) -> bool:
        """Says whether there is a finding, here or on another machine."""
        if time.monotonic() >= self.due:
            began = time.process_time()
            with suppress(CannotCheck, OSError):  # the report at the end says what is wrong with the trace
                self._judge(self.reader.read())
            self.due = time.monotonic() + max(LOOK_SECONDS, (time.process_time() - began) / MOST_CPU)
        with suppress(OSError):
            self.has_finding |= (self.stem.parent / STOP).stat().st_mtime >= self.began
        return self.has_finding

    def _judge(self, run: Run) -> None:
        n_entries = sum(len(process.entries) for process in run.recordings)
        if n_entries != self.n_entries:
            self.n_entries, self.changed_at, self.has_judged_quiet = n_entries, time.monotonic(), False
        elif self.has_judged_quiet and not self.suspected:
            return
        if not n_entries or not has_rank_0(run, self.stem.name):
            return
        is_quiet = self.has_judged_quiet = time.monotonic() - self.changed_at >= QUIET_SECONDS
        suspected = set()
        for subject in self.judging(run).subjects():
            for result in (result for result in subject.results if result.status == "failed"):
                key = subject.name, result.invariant
                if result.invariant == "equal-steps" and not is_quiet:
                    continue
                if key not in self.suspected and not is_quiet:
                    suspected.add(key)
                elif self._is_untold(key):
                    self.tell(subject, result)
                    self.has_finding = True
        self.suspected = suspected

    def _is_untold(self, key: tuple[str, str]) -> bool:
        """Marks a finding as told, in a file, so that a requeue neither tells it again nor stops at it."""
        try:
            os.close(
                os.open(
                    self.stem.parent / f"told-{digest(str(key).encode()):x}", os.O_CREAT | os.O_EXCL, 0o600
                )
            )
        except FileExistsError:
            return False
        return True

    def stop_the_others(self) -> None:
        with suppress(OSError):
            (self.stem.parent / STOP).touch(0o600)


def has_rank_0(run: Run, launch: str) -> bool:
    """Says whether this launch speaks for its job: it has rank 0, or no launch beside it has."""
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
