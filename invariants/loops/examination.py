"""Check one real pipeline, from a first look to its findings.

This runs in a worker, and starts the ranks.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

from ..config.settings import Settings
from ..contract.runs import RunContract
from ..errors import CannotCheck
from ..judges.verdicts import Passed, Skipped
from ..probe.journal import Journal
from ..scripts.spelling import Items
from ..search.messages import Examined, Finding, ReadProgress
from ..search.pool import Send
from ..stored.pins import Pin
from ..subjects.binding import Binding
from ..survey.surveyor import Surveyor
from .findings import INCOMPLETE, Answers, add_answers
from .judging import coverage, draws, passes, pins, repeating
from .judging.scripts import Script, checking_again
from .looking import looked_at
from .numbering import numbered_trace
from .pipeline import Layout, Pipeline
from .rows.identity import FEWEST_DRAWN
from .runs import Failed, Runs
from .schedule import PREFIX_ROWS, Schedule, epochs

MOST_ROWS = 100_000  # in a pass that `check` reads to its end, unless max_items is set
# A longer stream is read whole too, if one plain pass is within these. A check makes about ten.
MOST_STREAMED, SECONDS_FOR_A_STREAM = 1_000_000, 10
LENGTH_SLACK = 1.01  # len() counts a short last batch as a full one
JUDGED: dict[str, Callable[[Schedule], Answers]] = {
    "length": passes.length,
    "coverage": coverage.coverage,
    "equal-steps": passes.equal_steps,
    "reproducible": repeating.reproducible,
    "epochs": passes.epoch_orders,
    "mixing": passes.mixing,
    "independent-draws": lambda schedule: chain(
        draws.shared_rows(schedule), draws.cloned_transforms(schedule)
    ),
    "resume": repeating.resume,
}


@dataclass
class Examination:
    binding: Binding
    asked: frozenset[str]
    settings: Settings
    pin: Pin | None = None
    given: dict[str, Any] | None = None  # where it is known to hold real data, or to take a size
    own: tuple[Layout, int] | None = None  # the one layout of an audit, with its epochs
    is_for_pin: bool = False
    set_values: dict[str, Any] = field(default_factory=dict)  # by key, as an audit was given them
    failure: str = field(default="", init=False)  # why the first look at it failed

    @property
    def may_hold_data(self) -> bool:
        """Say whether it may have data of its own: it has no size, nor a guessed count that could be one.

        For one that has an example, the survey tells. A user who sets `n` says that its items are rows.
        """
        has_count = any(
            parameter.source == "guessed" and type(parameter.options[0]) is int and parameter.options[1:]
            for parameter in self.binding.everywhere
        )
        return not (self.binding.has_size or has_count or self.binding.example or "n" in self.set_values)

    def run(self, journal: Journal, send: Send) -> Examined | None:
        """Check the pipeline.

        Give None for a subject that yields row numbers, or cannot be built as it stands.
        """
        runs = Runs(self.settings, journal)
        if not (found := self._look(runs)):
            return None
        pipeline, alone = found
        schedule = Schedule(
            pipeline, runs, alone, self._most_rows(pipeline), "resume" in self.asked, self.own
        )
        schedule.loads_all = self.is_for_pin or bool(self.pin)
        try:
            self._record_baseline(schedule, send)
            schedule = self._with_items_as_batches(schedule) or schedule
            if self._is_worth_reading_whole(schedule):
                schedule = replace(schedule, most_rows=MOST_STREAMED)
                self._record_baseline(schedule, send)
            schedule.record_layouts()
        except Failed as failed:
            assert pipeline.offers
            crash = _crash(schedule, "completes", alone, failed)
            return Examined(
                pipeline.offers, {crash.key: crash}, answers=dict.fromkeys(self.asked, INCOMPLETE)
            )
        return self._judged(schedule)

    def _record_baseline(self, schedule: Schedule, send: Send) -> None:
        """Say how much will be read, and begin with the baseline. From now on, progress is sent."""
        length, n_read = schedule.pipeline.length, 0
        is_whole = length and length <= schedule.most_rows
        size = length if length and is_whole else schedule.most_rows

        def on_rows(count: int) -> None:
            nonlocal n_read
            n_read += count
            send(ReadProgress(n_read, min(1, n_read / size / schedule.n_passes)))

        unit = "steps" if is_whole and schedule.pipeline.counts_steps else "rows"
        words = f"up to {schedule.n_passes} passes of {'about' if is_whole else 'up to'} {size:,} {unit}"
        send(ReadProgress(0, 0, f"reading its data in {words}"))
        schedule.runs.on_rows = on_rows
        schedule.record_baseline(may_end=self.binding.promises.length != "endless")
        size = schedule.baseline.second.n_rows or size

    def _with_items_as_batches(self, schedule: Schedule) -> Schedule | None:
        """Give a new baseline if the items' arrays change with the epoch, and yet hold the same rows."""
        pipeline, base = schedule.pipeline, schedule.baseline
        arrays = {at for at, column in enumerate(base.columns) if column.kind == "array"}
        if not pipeline.other_columns or base.first.ending == "cut" or arrays & set(base.stable):
            return None
        other = replace(schedule, pipeline=replace(pipeline, columns=pipeline.other_columns))
        other.record_baseline(may_end=False)
        split = other.baseline
        is_steady = any(split.distinct(at) > FEWEST_DRAWN * split.whole.n_rows for at in split.stable)
        return other if is_steady and split.first.ending != "cut" else None

    def _is_worth_reading_whole(self, schedule: Schedule) -> bool:
        """Say whether a stream that was cut at our own limit ends soon after.

        Only all its rows show a loss.
        """
        if schedule.base.first.whole.ending != "cut" or self.binding.promises.length == "endless":
            return False
        has_own_limit = self.settings.max_items != Settings().max_items or schedule.loads_all or self.own
        if has_own_limit or "coverage" not in self.asked or schedule.baseline.ignores_index:
            return False
        length = schedule.pipeline.length or 0
        return length <= MOST_STREAMED and schedule.ends_within(MOST_STREAMED, SECONDS_FOR_A_STREAM)

    def of_transforms(self, journal: Journal) -> list[Finding | None]:
        """Judge only the transforms' randomness, for a subject whose rows are judged by a search."""
        runs = Runs(self.settings, journal)
        if not (found := self._look(runs)):
            return []
        schedule = Schedule(found[0], runs, found[1], PREFIX_ROWS, resumes=False)
        with suppress(Failed, CannotCheck):  # the search reports those
            schedule.record_baseline(may_end=False)
            if schedule.baseline.stable == schedule.baseline.numbers and not schedule.generators:
                return []  # its items are the same in every epoch, and nothing is drawn for them
            schedule.record_layouts()
            answers = draws.cloned_transforms(schedule)
            return [
                one if isinstance(one, Finding) else None for one in answers if not isinstance(one, Skipped)
            ]
        return []

    def with_size(self, binding: Binding, journal: Journal) -> "Examination | None":
        """Give this examination for a subject that may take a size, on the inputs of one ordinary case."""
        if not binding.has_size:
            return replace(self, binding=binding, given={})
        surveyor = Surveyor(binding, self.settings, journal, set())
        cases = surveyor.cases(filter(None, [surveyor.usual_recipe()]))
        return next((replace(self, binding=binding, given=case.config.given) for case, _ in cases), None)

    def _look(self, runs: Runs) -> tuple[Pipeline, Layout] | None:
        pipeline = Pipeline.of(self.binding, (self.given or {}) | self.set_values)
        pipeline = replace(
            pipeline, has_pin_of_format_1=bool(self.pin and self.pin.format == 1 and not self.is_for_pin)
        )
        alone = (
            replace(self.own[0], world_size=1, num_workers=0, persistent_workers=False)
            if self.own
            else Layout(seed=self.settings.seed + 1)
        )
        work = partial(looked_at, is_real=self.given is not None)
        while pipeline.can_be_built:
            try:
                (seen,) = runs.of(pipeline, alone, work)
                if not seen:
                    return None
                pipeline = replace(pipeline, **seen)
                for name in pipeline.imports:
                    import_module(name)
                return pipeline, self._fewest_workers(
                    runs, pipeline, alone
                ) if pipeline.own_workers else alone
            except Failed as failed:
                if failed.needs_group and not pipeline.asks_for_rank:
                    pipeline = replace(pipeline, asks_for_rank=True)
                elif not alone.num_workers and failed.kind in ("crash", "refusal"):
                    alone = replace(alone, num_workers=1)  # as persistent_workers=True needs
                else:
                    self.failure = failed.message
                    break
        return None

    def _fewest_workers(self, runs: Runs, pipeline: Pipeline, alone: Layout) -> Layout:
        try:
            runs.of(pipeline, alone, partial(epochs, 1, 1))
        except Failed:
            return replace(alone, num_workers=1)
        return alone

    def _most_rows(self, pipeline: Pipeline) -> int:
        most = self.settings.max_items
        if most == Settings().max_items:
            most = max(most, pipeline.length or 0) if self.own else MOST_ROWS
        is_too_long = (
            self.binding.promises.length == "endless" or (pipeline.length or 0) > LENGTH_SLACK * most
        )
        return min(most, PREFIX_ROWS) if is_too_long else max(most, pipeline.length or 0)

    def _judged(self, schedule: Schedule) -> Examined:
        assert schedule.pipeline.offers
        judged, examined = dict(JUDGED), Examined(schedule.pipeline.offers)
        if self.pin:
            judged["pinned-order"] = partial(pins.pinned_order, self.pin)
            judged["pinned-resume"] = partial(pins.pinned_resume, self.pin)
        for name in (name for name in judged if name in self.asked):
            add_answers(examined, name, judged[name](schedule))
        runs = [schedule.base, *schedule.spread]
        n_passes = sum(len(run.epochs) * run.layout.world_size for run in runs)
        add_answers(examined, "completes", [Passed(f"{n_passes} passes ran without an error")] * len(runs))
        for crash in _crashes(schedule):
            examined.findings.setdefault(crash.key, crash)
        examined.pinned = pins.cases_of(schedule) if self.is_for_pin else []
        skip, identity = examined.answers.get("coverage"), schedule.whole_identity
        if isinstance(skip, Skipped) and identity.unjudged and not skip.is_blind:
            schedule.notes.append(f"coverage is not judged: {skip.reason}")
        examined.notes = list(dict.fromkeys(schedule.notes))
        examined.inferred = [identity.in_words] if identity.columns or not identity.unjudged else []
        examined.contract = _contract_to_report(schedule).as_json()
        examined.audited = numbered_trace(schedule) if self.own else None
        return examined


def _contract_to_report(schedule: Schedule) -> RunContract:
    if schedule.reported:
        return schedule.reported[0]
    *_, contract = next(passes.whole_epochs(schedule, (passes.runs_of(schedule) or [schedule.base])[-1:]))
    return contract


def _crashes(schedule: Schedule) -> Iterator[Finding]:
    """Give a finding for each layout that did not reach its end, and for each state that broke a loader."""
    for layout, failure in schedule.failures:
        yield _crash(schedule, "completes", layout, failure)
    for run in filter(None, [schedule.repeat, *schedule.spread]):
        for failure in filter(None, (rank.failure for rank in run.ranks)):
            if failure.kind != "refusal":
                yield _crash(schedule, "resume", run.layout, failure)


def _crash(schedule: Schedule, invariant: str, layout: Layout, failed: Failed) -> Finding:
    if invariant == "resume":
        kind, lines = "violation", checking_again(schedule.pipeline, invariant, failed.message)
    else:
        script = Script(schedule.pipeline, layout, failed.beginning)
        kind = "crash" if failed.kind == "refusal" else failed.kind
        lines = script.asserting(script.call(failed.epoch + 1, failed.rank), failed.message)
    config = schedule.pipeline.config(layout)
    found = Finding(
        invariant, invariant, failed.message, config, lines, kind, failed.signature, failed.frames
    )
    return replace(found, ordinary=config, items=Items())
