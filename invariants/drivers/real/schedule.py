"""The few passes that a real pipeline is judged on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from ...errors import CannotCheck
from . import restarts
from .baseline import Baseline, Epoch
from .identity import Identity, identity_of
from .pipeline import Layout, Pipeline
from .reading import Read, Reader
from .restarts import Restarted
from .runs import Failed, Runs

PREFIX = 2000  # rows, of a pass that is not read to its end
OTHER_GLOBALS = 100
ONE_RANK = (
    "two ranks do not divide its rows, so it is judged on one. "
    "If it is meant for several, give the function a rank and a world_size"
)


def epochs(count: int, most_rows: int, reader: Reader, with_names: bool = False) -> Restarted:
    reader.start()
    return Restarted([reader.epoch(epoch, most_rows, with_names) for epoch in range(count)])


def _baseline(most_rows: int, reader: Reader) -> Restarted:
    reader.start()
    first = reader.epoch(0, most_rows, with_names=True)
    return Restarted(
        [first, reader.epoch(1, most_rows if first.ending == "finished" else min(most_rows, PREFIX), True)]
    )


@dataclass
class Run:
    layout: Layout
    ranks: list[Restarted]

    @property
    def epochs(self) -> list[Epoch]:
        return list(zip(*(each.epochs for each in self.ranks), strict=True))

    @property
    def first(self) -> Read:
        return self.ranks[0].epochs[0]


@dataclass
class Schedule:
    pipeline: Pipeline
    runs: Runs
    alone: Layout
    most_rows: int
    resumes: bool  # whether states are tried
    own: tuple[Layout, int] | None = None  # the one layout of an audit, with its epochs
    spread: list[Run] = field(default_factory=list)  # over ranks or workers
    failures: list[tuple[Layout, Failed]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def run(self, layout: Layout, work: Callable[[Reader], Restarted], nudged: str = "") -> Run:
        return Run(layout, self.runs.of(self.pipeline, layout, work, nudged))

    def attempt(self, layout: Layout, work: Callable[[Reader], Restarted], nudged: str = "") -> Run | None:
        try:
            return self.run(layout, work, nudged)
        except Failed as failed:
            if failed.kind == "refusal" and not self.own:
                where = f"world_size={layout.world_size} with num_workers={layout.num_workers}"
                self.notes.append(f"it refuses {where}: {failed.message}")
            else:
                self.failures.append((layout, failed))
            return None

    @property
    def layouts(self) -> list[tuple[Layout, int]]:
        """Each with its epochs. Three leave a remainder where two do not."""
        pipeline, alone = self.pipeline, self.alone
        if self.own:
            return [self.own]
        workers = (pipeline.own_workers or 2) if pipeline.has_workers else 0
        usual = replace(alone, world_size=2 if pipeline.has_ranks else 1, num_workers=workers)
        found = [
            (replace(usual, persistent_workers=bool(workers) and pipeline.takes("persistent_workers")), 2)
        ]
        found += [(replace(alone, world_size=3), 1)] if pipeline.has_ranks else []
        return found + ([(replace(alone, num_workers=3), 1)] if workers and not pipeline.own_workers else [])

    @property
    def n_passes(self) -> int:
        """At most, unless a finding has to be confirmed."""
        resuming = 3 if self.resumes and self.pipeline.has_state else 0
        return 4 + self.pipeline.takes("seed") + sum(count for _, count in self.layouts) + resuming

    def record(self, if_it_draws: bool = False) -> None:
        """Raises Failed where the baseline does."""
        self.base = self.run(self.alone, partial(_baseline, self.most_rows))
        if not self.base.first.n_rows:
            raise Failed("it yields no row", "empty")
        self.baseline = Baseline(self.pipeline.columns, *self.base.ranks[0].epochs)
        if if_it_draws and self.baseline.stable == self.baseline.numbers and not self.base.first.drawn:
            raise Failed("its items are the same in every epoch, and nothing is drawn for them")
        is_cut = self.base.first.ending == "cut"
        # Any pass that is much longer than the baseline's is wrong already.
        self.most_rows = min(self.most_rows, PREFIX) if is_cut else 4 * self.baseline.whole.n_rows + PREFIX
        one = partial(epochs, 1, self.most_rows)
        saving = partial(restarts.one_epoch, n_steps=self.baseline.second.steps, most_rows=self.most_rows)
        self.repeat = self.attempt(
            replace(self.alone, global_seed=OTHER_GLOBALS), saving if self.resumes else one
        )
        if self.repeat and not is_cut and not self.baseline.is_permuted_in(self.repeat.first):
            self.pipeline = replace(self.pipeline, shares_globals=True)
        if self.pipeline.may_ignore_rank and not self.own and not self._shards():
            self.pipeline = replace(self.pipeline, asks_for_rank=False)
            self.notes.append(ONE_RANK)
        for at, (layout, count) in enumerate(self.layouts):
            work = partial(epochs, count, self.most_rows)
            work = partial(restarts.two_epochs, most_rows=self.most_rows) if self.resumes and not at else work
            if layout == self.alone and not self.own and not (self.resumes and self.pipeline.has_state):
                continue
            run = self.attempt(layout, work)
            if not run and not at and not self.failures and layout.world_size > 1 and layout.num_workers:
                run = self.attempt(replace(self.alone, world_size=2), work)  # it may have too few shards
            self.spread += [run] if run else []
        self._expect_ranks()

    def _shards(self) -> bool:
        """Whether a rank of two gets less than all, or other rows where there is no end."""
        is_cut = self.base.first.ending == "cut"
        most_rows = restarts.SHORT if is_cut else 3 * self.base.first.n_rows // 4
        try:
            (ranks,) = self.run(replace(self.alone, world_size=2), partial(epochs, 1, most_rows)).epochs
        except Failed:
            return False
        if is_cut:
            return bool(self.baseline.numbers) and self.differ(
                ranks[0], ranks[1], Identity(self.baseline, (0,))
            )
        return any(each.ending == "finished" for each in ranks)

    def _expect_ranks(self) -> None:
        is_alone = all(each.layout.world_size == 1 for each in self.spread)
        if is_alone and self.pipeline.has_ranks and not self.own and not self.failures:
            raise CannotCheck(f"it ran on one rank only, since {self.notes[0]}")

    @cached_property
    def identity(self) -> Identity:
        others = [epoch for run in self.spread for epoch in run.epochs]
        repeat = self.repeat.first if self.repeat else None
        others += [[repeat]] if repeat and not self.pipeline.shares_globals else []
        return identity_of(self.baseline, others, repeat)

    def differ(self, one: Read, other: Read, identity: Identity | None = None) -> bool:
        identity = identity or self.identity
        return identity.as_pass(one).first_difference(identity.as_pass(other)) is not None

    def other_orders(self) -> Iterator[Read]:
        """Passes that could have another order than the first, made as they are needed."""
        yield self.baseline.second
        yield from [self.repeat.first] if self.repeat else []
        for more in (1, 2, 3) if self.pipeline.takes("seed") else ():
            layout = replace(self.alone, seed=self.alone.seed + more)
            if run := self.attempt(
                layout, partial(epochs, 1, self.most_rows if more == 1 else restarts.SHORT)
            ):
                if run.first.ending == "finished" and not self.baseline.is_permuted_in(run.first):
                    return  # the seed chooses or makes its data
                yield run.first

    @cached_property
    def other_order(self) -> Read | None:
        """None where it does not shuffle."""
        for each in self.other_orders() if self.identity.columns else ():
            is_same_data = (
                each.ending == "cut" or self.identity.unjudged or self.baseline.is_permuted_in(each)
            )
            common = min(each.n_rows, self.baseline.first.n_rows)
            rows = (self.identity.numbered(read)[:common] for read in (each, self.baseline.first))
            if is_same_data and (next(rows) != next(rows)).any():
                return each
        return None
