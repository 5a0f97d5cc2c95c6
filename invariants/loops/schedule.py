"""Choose and run the few passes that a real pipeline is judged on."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from ..contract.loops import order_of
from ..contract.runs import RunContract
from ..contract.terms import Term
from ..errors import CannotCheck
from ..judges.loops import yields_rows
from ..judges.verdicts import RunAnswer, strongest
from ..probe.stopwatch import TimeLimit
from ..trace.feeds import FeedTrace
from ..trace.model import Numbers
from . import restarts
from .looking import PERIOD, ignores_its_index
from .pipeline import Layout, Pipeline
from .reading import Dry, Reader
from .recording import generators_in, recorded_traces
from .restarts import Restarted
from .rows.baseline import Baseline, EpochReads
from .rows.identity import Identity, identity_of
from .rows.reads import INDEX, Read
from .runs import Failed, Runs

PREFIX_ROWS = 2000  # So many rows are read of a pass that is not read to its end.
OTHER_GLOBALS = 100  # a global seed that no rank of the usual runs has
# A pass is cut at so many times the baseline's rows, since it has shown its repeats by then.
MOST_BASELINES = 4
LARGEST_SHARE = 0.75  # of the rows, that the smaller of two ranks' shares can have, even with padding
MOST_INDICES = 20_000_000  # of a pass that is too long to load, for its sampler to be run to its end
SHARED_GLOBALS = "its data depends on the global generators, so all ranks were seeded alike, as yours must be"
FEWEST_COMMON, MOST_INVERSIONS = 32, 0.1  # rows, and their share. Any shuffle inverts about half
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
    if first.ending == "cut":
        most_rows = min(most_rows, PREFIX_ROWS)
        reader.dry = Dry(most_rows) if first.indexed else None
    return Restarted([first, reader.epoch(1, most_rows, with_names=True)])


def _keep_their_order(one: Numbers, other: Numbers) -> bool:
    """Say whether the rows that come once in both passes are in one order, as behind a random filter."""
    once = [np.unique(rows, return_index=True, return_counts=True) for rows in (one, other)]
    (rows, places), (others, other_places) = ((own[counts == 1], at[counts == 1]) for own, at, counts in once)
    _, common, other_common = np.intersect1d(rows, others, return_indices=True)
    steps = np.diff(other_places[other_common][np.argsort(places[common])])
    return len(steps) >= FEWEST_COMMON and bool(np.mean(steps < 0) < MOST_INVERSIONS)


@dataclass
class LoopRun:
    layout: Layout
    ranks: list[Restarted]

    @property
    def epochs(self) -> list[EpochReads]:
        return list(zip(*(rank.epochs for rank in self.ranks), strict=True))

    @property
    def first(self) -> Read:
        return self.ranks[0].epochs[0]

    @cached_property
    def recorded(self) -> list[FeedTrace]:
        return recorded_traces(self.epochs)

    @cached_property
    def as_read(self) -> FeedTrace | None:
        """Give the recorder's trace of this run, if it saw one feed with just the rows that the loop got."""
        if len(self.recorded) != 1:
            return None
        pairs = list(zip(self.recorded[0].passes, chain(*self.epochs), strict=True))
        is_alike = all(len(one.rows) == read.whole.n_rows for one, read in pairs)
        # A collate function may make more or fewer rows of its indices.
        has_indices = not pairs[0][0].facts.is_stream and self.first.is_of_a_loader
        return self.recorded[0] if is_alike or has_indices else None

    @property
    def indexed(self) -> list[FeedTrace]:
        """Give the recorder's traces of the indexed loaders that were read once in every epoch."""
        once = [trace for trace in self.recorded if all(one.is_finished for one in trace.passes)]
        return [trace for trace in ([self.as_read] if self.as_read else once) if not trace.facts.is_stream]


@dataclass
class Schedule:
    pipeline: Pipeline
    runs: Runs
    alone: Layout
    most_rows: int
    resumes: bool  # whether states are tried
    own: tuple[Layout, int] | None = None  # the one layout of an audit, with its epochs
    loads_all: bool = False  # as a pin needs, which holds the content of every pass
    spread: list[LoopRun] = field(default_factory=list)  # over ranks or workers
    failures: list[tuple[Layout, Failed]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reported: tuple[RunContract, RunAnswer] | None = None  # the contract that a report shows, with its answer

    def note_contract(self, contract: RunContract, answer: RunAnswer) -> None:
        """Keep the contract behind the verdict on `coverage`: that of its finding, or else the last one."""
        if not self.reported or strongest([self.reported[1], answer]) is answer or not self.reported[1]:
            self.reported = contract, answer

    def run(self, layout: Layout, work: Callable[[Reader], Restarted], dry: Dry | None = None) -> LoopRun:
        return LoopRun(layout, self.runs.of(self.pipeline, layout, work, dry))

    def attempt(
        self, layout: Layout, work: Callable[[Reader], Restarted], dry: Dry | None = None
    ) -> LoopRun | None:
        try:
            return self.run(layout, work, dry)
        except Failed as failed:
            if failed.kind == "refusal" and not self.own:
                where = f"world_size={layout.world_size} with num_workers={layout.num_workers}"
                self.notes.append(f"it refuses {where}: {failed.message}")
            else:
                self.failures.append((layout, failed))
            return None

    @property
    def layouts(self) -> list[tuple[Layout, int]]:
        """Give the layouts to run, each with its number of epochs.

        Three ranks leave a remainder where two do not, and four lie on two machines.
        """
        pipeline, alone = self.pipeline, self.alone
        if self.own:
            return [self.own]
        workers = (pipeline.own_workers or 2) if pipeline.has_workers else 0
        usual = replace(alone, world_size=2 if pipeline.has_ranks else 1, num_workers=workers)
        found = [
            (replace(usual, persistent_workers=bool(workers) and pipeline.takes("persistent_workers")), 2)
        ]
        found += [(replace(alone, world_size=3), 1)] if pipeline.has_ranks else []
        found += [(replace(alone, world_size=4), 1)] * pipeline.asks_for_local_rank
        return found + ([(replace(alone, num_workers=3), 1)] if workers and not pipeline.own_workers else [])

    @property
    def uneven_workers(self) -> Layout | None:
        """Give more workers, where two and three both divide a stream and so hide a lost remainder."""
        first, has_three = self.base.first, (replace(self.alone, num_workers=3), 1) in self.layouts
        is_whole_stream = INDEX not in self.baseline.numbers and first.ending == "finished"
        if self.own or not (has_three and is_whole_stream) or first.n_rows % 6:
            return None
        return next(
            (replace(self.alone, num_workers=count) for count in (5, 7) if first.n_rows % count), None
        )

    @property
    def n_passes(self) -> int:
        """Give the most passes that are read, unless a finding has to be confirmed."""
        resuming = 3 if self.resumes and self.pipeline.has_state else 0
        return 4 + self.pipeline.takes("seed") + sum(count for _, count in self.layouts) + resuming

    def record_baseline(self, may_end: bool) -> None:
        """Run the baseline, or raise Failed. If it `may_end`, a long pass goes on as indices alone."""
        dry = Dry(self.most_rows) if may_end and (self.pipeline.length or 0) <= MOST_INDICES else None
        self.base = self.run(self.alone, partial(_baseline, self.most_rows), dry)
        if violation := yields_rows(self.base.first.n_rows):
            raise Failed(violation.message, "violation")
        first, second = self.base.ranks[0].epochs
        self.baseline = Baseline(self.pipeline.columns, first, second)
        if self._ignores_its_index():
            if first.ending == "cut":
                first.indexed = second.indexed = None
            self.baseline = replace(self.baseline, ignores_index=True)

    def _ignores_its_index(self) -> bool:
        """Try whether other indices give the same rows, where no content is seen to go with the index."""
        base = self.baseline
        if INDEX not in base.numbers or self.pipeline.inner_loader is None:
            return False
        steady = [at for at in base.stable if at != INDEX and base.first.ending != "cut"]
        if any(base.distinct(at) > PERIOD for at in steady):
            return False
        with suppress(Failed):
            return self.runs.of(self.pipeline, self.alone, ignores_its_index)[0]
        return False

    def ends_within(self, most_rows: int, seconds: float) -> bool:
        """Say whether one plain pass, of which nothing is kept, ends within so many rows and seconds."""
        most_steps = most_rows // self.baseline.batch_size + 1

        def plain_pass(reader: Reader) -> bool:
            reader.start()
            reader.begin(0)
            reader.open()
            limit = TimeLimit(seconds)
            return not any(step > most_steps or limit.is_up for step, _ in enumerate(reader.items()))

        return self.runs.of(self.pipeline, self.alone, plain_pass)[0]

    def record_layouts(self) -> None:
        """Run the baseline again under other global seeds, and then every layout."""
        is_cut = self.base.first.ending == "cut"
        self.most_rows = (
            min(self.most_rows, PREFIX_ROWS)
            if is_cut
            else MOST_BASELINES * self.baseline.whole.n_rows + PREFIX_ROWS
        )
        one = partial(epochs, 1, self.most_rows)
        saving = partial(restarts.one_epoch, n_steps=self.baseline.second.steps, most_rows=self.most_rows)
        has_states = self.resumes and self.pipeline.has_state
        repeat = replace(self.alone, global_seed=OTHER_GLOBALS)
        self.repeat = self.attempt(repeat, saving if self.resumes else one, self._dry(0, has_states))
        if self.repeat and not self._has_the_same_data(self.repeat.first):
            self.pipeline = replace(self.pipeline, shares_globals=True)
            self.notes += [SHARED_GLOBALS] * self.pipeline.has_ranks
        if self.pipeline.may_ignore_rank and not self.own and not self._shards():
            self.pipeline = replace(self.pipeline, asks_for_rank=False)
            self.notes.append(ONE_RANK)
        more = [(self.uneven_workers, 1)] if self.uneven_workers else []
        for at, (layout, count) in enumerate(self.layouts + more):
            work = partial(epochs, count, self.most_rows)
            work = partial(restarts.two_epochs, most_rows=self.most_rows) if self.resumes and not at else work
            if layout == self.alone and not self.own and not has_states:
                continue
            dry = self._dry(0) if at else self._dry(1, has_states)
            run = self.attempt(layout, work, dry)
            if not run and not at and not self.failures and layout.world_size > 1 and layout.num_workers:
                run = self.attempt(replace(self.alone, world_size=2), work, dry)  # it may have too few shards
            self.spread += [run] if run else []
        self._expect_ranks()

    def _dry(self, first_epoch: int, saves_states: bool = False) -> Dry | None:
        """Say how a pass may skip loading rows.

        It may once every index has given one row in all passes so far.
        """
        base = self.baseline
        if base.first.ending == "cut":
            return Dry(self.most_rows) if base.first.indexed else None
        if saves_states or self.loads_all or self.own or INDEX not in base.stable:
            return None
        seen = [[base.second], *(run.epochs[0] for run in self.spread)]
        goes_by_index = all(base.beyond(epoch, *base.stable)[1] <= base.tail for epoch in seen)
        return Dry(PREFIX_ROWS, first_epoch, base.first.extent) if goes_by_index else None

    def _has_the_same_data(self, read: Read) -> bool:
        if read.indexed and not self.index_baseline.is_permuted_in(read.indexed):
            return False
        return self.baseline.first.ending == "cut" or self.baseline.is_permuted_in(read)

    def _shards(self) -> bool:
        """Say whether two ranks divide the data: one gets only a part, or other rows where it has no end."""
        is_cut = self.base.first.ending == "cut"
        most_rows = restarts.OPENING_ROWS if is_cut else int(LARGEST_SHARE * self.base.first.n_rows)
        try:
            (ranks,) = self.run(replace(self.alone, world_size=2), partial(epochs, 1, most_rows)).epochs
        except Failed:
            return False
        if is_cut:
            return bool(self.baseline.numbers) and self.differ(
                ranks[0], ranks[1], Identity(self.baseline, (0,))
            )
        return any(read.ending == "finished" for read in ranks)

    def _expect_ranks(self) -> None:
        is_alone = all(run.layout.world_size == 1 for run in self.spread)
        if is_alone and self.pipeline.has_ranks and not self.own and not self.failures:
            raise CannotCheck(f"it ran on one rank only, since {self.notes[0]}")

    @cached_property
    def identity(self) -> Identity:
        others = [epoch for run in self.spread for epoch in run.epochs]
        repeat = self.repeat.first if self.repeat else None
        others += [[repeat]] if repeat and not self.pipeline.shares_globals else []
        return identity_of(self.baseline, others, repeat, bool(self.generators))

    @cached_property
    def index_baseline(self) -> Baseline:
        return Baseline([], self.baseline.first.whole, self.baseline.second.whole)

    @cached_property
    def index_identity(self) -> Identity:
        """Give the identity of dry passes.

        It is by index, or a mere count where each rank has its own data.
        """
        base = self.index_baseline
        dry = [run for run in self.spread if any(read.indexed for ranks in run.epochs for read in ranks)]
        for trace in (run.as_read for run in dry if self.baseline.first.indexed):
            if trace and len({one.data.dataset for one in trace.passes}) > 1:
                return Identity(
                    base, may_gain=all(one.facts.size == base.first.extent for one in trace.passes)
                )
        epochs = [[read.whole for read in ranks] for run in dry for ranks in run.epochs]
        if not self.baseline.first.indexed:  # a rank with a dataset of its own has loaded it all
            epochs = [ranks for ranks in epochs if all(read.extent == base.first.extent for read in ranks)]
        return identity_of(base, epochs, None)

    @property
    def whole_identity(self) -> Identity:
        return self.index_identity if self.baseline.first.indexed else self.identity

    def feeds_to_judge(self, run: LoopRun) -> list[FeedTrace]:
        """Give the loaders whose indices say more than the items do, as behind a wrapper that zips them."""
        identity = self.whole_identity
        is_unknown = identity.is_weak or (identity.unjudged and not run.as_read)
        return run.indexed if is_unknown or len(run.recorded) > 1 else []

    @cached_property
    def order_identity(self) -> Identity:
        """Give what shows an order: rows, or else indices, or what both epochs of one rank hold."""
        base = self.baseline
        if base.first.indexed and base.first.ending == "finished":
            return Identity(self.index_baseline, (INDEX,))
        steady = tuple(at for at in base.stable if base.distinct(at) > 1)
        return self.identity if self.identity.columns else replace(self.identity, columns=steady)

    @cached_property
    def generators(self) -> set[str]:
        """Give the names of the generators that the baseline draws from as it makes its rows."""
        return {name for trace in self.base.recorded for name in generators_in(trace)}

    @cached_property
    def order(self) -> Term[str]:
        return order_of(
            self.base.as_read or self._only_feed, self.pipeline.binding.promises, bool(self.other_order)
        )

    @property
    def _only_feed(self) -> FeedTrace | None:
        """Give the recorder's trace of the baseline's steps.

        A cut one may have more, as a wrapper reads ahead.
        """
        first, traces = self.base.first, self.base.recorded
        is_alike = len(traces) == 1 and (first.ending == "cut" or traces[0].passes[0].steps == first.steps)
        return traces[0] if is_alike else None

    def differ(self, one: Read, other: Read, identity: Identity | None = None) -> bool:
        identity = identity or self.order_identity
        return identity.as_pass(one).first_difference(identity.as_pass(other)) is not None

    def other_orders(self) -> Iterator[Read]:
        """Yield passes that could have another order than the first.

        Each is run only when it is asked for.
        """
        yield self.baseline.second
        yield from [self.repeat.first] if self.repeat else []
        for more in (1, 2, 3) if self.pipeline.takes("seed") else ():
            layout = replace(self.alone, seed=self.alone.seed + more)
            if run := self.attempt(
                layout, partial(epochs, 1, self.most_rows if more == 1 else restarts.OPENING_ROWS)
            ):
                if run.first.ending == "finished" and not self.baseline.is_permuted_in(run.first):
                    return  # the seed chooses or makes its data
                yield run.first

    @cached_property
    def other_order(self) -> Read | None:
        """Give a pass with the same data in another order, or None if no other epoch or seed gives one."""
        identity = self.order_identity
        for other in self.other_orders() if identity.columns else ():
            is_same_data = other.ending == "cut" or identity.unjudged or self.baseline.is_permuted_in(other)
            rows, first = (identity.numbered(read) for read in (other, self.baseline.first))
            is_other = bool((rows[: len(first)] != first[: len(rows)]).any())
            if is_same_data and is_other and not (identity.unjudged and _keep_their_order(first, rows)):
                return other
        return None
