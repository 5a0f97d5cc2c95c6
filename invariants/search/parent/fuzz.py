"""Run the gate with a fresh seed, then rounds of far larger cases until the time is up."""

import time
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from pathlib import Path
from random import Random

from ...cases import generated
from ...cases.searches import OF_USERS, RESUMED, SCENARIO, SEQUENCES
from ...config.settings import Settings
from ...errors import WarningNote
from ...probe.stopwatch import Stopwatch
from ...scenarios.registry import Invariant
from ...stored import saved
from ...subjects.targets import Target
from ..messages import Finding
from ..worker.search import explorer
from ..worker.trials import Trials
from .collected import Task
from .gate import Gate, Watch, progress_of
from .plan import Plan, of_one_pass

KINDS_OF_ROUNDS = ("passes", "sequences", "passes", "scenarios")  # which take turns
SECONDS_A_ROUND = 3  # each round is a new process, so memory stays flat
SECONDS_OF_GRACE = 15  # for shrinking what was found at the last moment
EXAMPLES = {"passes": 100_000, "sequences": 100_000, "scenarios": 60}  # at most, in a round


def fuzz(targets: list[Target], settings: Settings, seconds: float, watch: Watch = lambda _: None) -> Gate:
    """Search until the time is up or Ctrl-C is pressed."""
    until = time.monotonic() + seconds
    gate, rng = Gate(targets, settings, until), Random(settings.seed)
    keepers = [_Keeper(plan, settings.folder) for plan in gate.plans]
    turns = cycle(product(KINDS_OF_ROUNDS, gate.plans))

    def tick() -> None:
        for _ in range(len(KINDS_OF_ROUNDS) * len(gate.plans)):
            if not gate.pool.has_room or time.monotonic() > until:
                break
            kind, plan = next(turns)
            if group := _group(plan, kind):
                _fold_rounds(plan)
                run = partial(_round, kind, group, plan.findings, rng.getrandbits(48))
                plan.submit(Task(group, run), retries=False)
        watch(lambda: replace(progress_of(gate.plans), done=min(1, 1 - (until - time.monotonic()) / seconds)))

    with gate.until_interrupted():
        gate.pool.run(tick, until + SECONDS_OF_GRACE)
    for keeper in keepers:
        keeper.keep()  # a signal may have cut the last saving short
        keeper.plan.notes += keeper.notes
    return gate


def _group(plan: Plan, kind: str) -> list[Invariant]:
    if not plan.survey or plan.examined or plan.error or plan.is_on_first_search:
        return []
    closed = {finding.invariant for finding in plan.findings} | plan.inapplicable.keys()
    open_ones = [invariant for invariant in plan.asked if invariant.id not in closed]
    if kind == "passes":
        group = of_one_pass(open_ones)
        return group if group[1:] or group[0] in plan.asked else []
    how = [SEQUENCES] if kind == "sequences" else [SCENARIO, RESUMED, OF_USERS]
    judged = {name for task in plan.tasks for name, tally in task.counts.tallies.items() if tally.cases}
    return [invariant for invariant in open_ones if invariant.search in how and invariant.id in judged]


def _round(kind: str, group: list[Invariant], found: list[Finding], seed: int, trials: Trials) -> None:
    rng = Random(seed)
    trials.found |= {finding.key for finding in found}
    groups = [[invariant] for invariant in group] if kind == "scenarios" else [group]
    for invariants in rng.sample(groups, len(groups)):
        watch, share = Stopwatch(), SECONDS_A_ROUND / len(groups)

        def is_enough(watch: Stopwatch = watch, share: float = share) -> bool:
            return watch.seconds > share

        explore = explorer(trials, invariants[0].search, generated.WIDE, rng.getrandbits(48), EXAMPLES[kind])
        is_wanted = generated.mostly_fresh(trials.space, rng) if kind == "passes" else lambda _: True
        trials.generate(invariants, explore, is_enough, is_wanted)


def _fold_rounds(plan: Plan) -> None:
    """Keep one task for all the rounds of a group that found nothing, or a night's would pile up."""
    totals: dict[tuple[str, ...], Task] = {}
    for task in [earlier for earlier in plan.tasks[1:] if earlier.finished and not earlier.findings]:
        if (total := totals.setdefault(tuple(invariant.id for invariant in task.group), task)) is not task:
            total.counts += task.counts
            plan.tasks.remove(task)


class _Keeper:
    """A keeper saves one file for each fault of a subject: the first case at once, then the smallest."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.notes: list[str] = []
        self._before, self._written = set(folder.glob("*.json")), set[Path]()
        plan.on_finding = lambda _: self.keep()

    def keep(self) -> None:
        notes, paths, has_failed = [], set[Path](), False
        for finding in self.plan.distinct_findings:
            whose = f"the case for {finding.invariant}"
            try:
                path = saved.save(self.folder, self.plan.binding.subject, finding.found_by, finding.config)
            except TypeError:
                notes.append(f"{whose} holds an object, so it was not saved")
            except OSError as error:
                notes.append(WarningNote(f"{whose} was not saved in {self.folder}: {error.strerror}"))
                has_failed = True
            else:
                self._written.add(path)
                paths.add(path)
                notes.append(f"{whose} is saved in {path}")
        self.notes = notes
        # A larger case goes only once the smaller one is safe.
        for path in () if has_failed else self._written - paths - self._before:
            path.unlink(missing_ok=True)
