"""Correct designs that a naive check flags. Each passes as it is, or with the one declaration suggested."""

import itertools
import random
from collections import Counter

import pytest
from outcomes import failed, results

from samplercheck.invariants import CannotCheck, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


class EndsItsOlderPass:
    """As a DataPipe does."""

    def __init__(self, n):
        self.n = n

    def __iter__(self):
        self.newest = mine = object()
        for row in range(self.n):
            yield row
            if self.newest is not mine:
                raise RuntimeError("a newer iterator has replaced this one")


class OwnIterator:
    def __init__(self, n, seed):
        self.n, self.rng = n, random.Random(seed)

    def __iter__(self):
        self.left = self.rng.sample(range(self.n), self.n)
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        return self.left.pop()

    def __len__(self):
        return self.n


class BalancedWithNoLength:
    def __init__(self, labels):
        self.groups = [[row for row, _ in group] for group in _by_class(labels)]

    def __iter__(self):
        return (random.choice(group) for _ in range(3) for group in self.groups)

    def __len__(self):
        raise NotImplementedError


def _by_class(labels):
    pairs = sorted(enumerate(labels), key=lambda pair: pair[1])
    return [list(group) for _, group in itertools.groupby(pairs, key=lambda pair: pair[1])]


class Estimated:
    def __init__(self, n, batch_size):
        self.rows, self.size = range(n), batch_size

    def __iter__(self):
        return (list(self.rows[at : at + self.size]) for at in self.rows[:: self.size])

    def __len__(self):
        return round(len(self.rows) / self.size)


class Stream:
    """It has set_epoch only because training loops call it."""

    def __init__(self, n, seed):
        self.n, self.rng = n, random.Random(seed)

    def __iter__(self):
        while True:
            yield from self.rng.sample(range(self.n), self.n)

    def __len__(self):
        return self.n

    def set_epoch(self, epoch):
        pass


class Dealt:
    def __init__(self, sampler, rank, world_size):
        self.sampler, self.rank, self.world_size = sampler, rank, world_size

    def __iter__(self):
        return iter(list(self.sampler)[self.rank :: self.world_size])


def draws(n, num_samples, seed):
    return random.Random(seed).choices(range(n), k=num_samples)


class IgnoresEverySeed:
    def __init__(self, n, seed):
        self.n = n

    def __iter__(self):
        return iter(random.sample(range(self.n), self.n))


@pytest.mark.parametrize("design", [EndsItsOlderPass, OwnIterator, BalancedWithNoLength])
def test_it_needs_no_declaration(design):
    report = run(design)
    assert not failed(report), report


@pytest.mark.parametrize(
    ("design", "invariant", "length"), [(Estimated, "length", "estimate"), (Stream, "completes", "endless")]
)
def test_the_suggested_declaration_is_enough(design, invariant, length):
    (fault,) = results(run(design, only=invariant, max_items=10_000))[invariant].faults
    assert fault.if_intended == f'length="{length}"'
    assert not failed(report := run(design, length=length)), report


def test_ranks_may_be_uneven_where_they_deal_out_the_wrapped_samplers_draws():
    assert results(run(Dealt, inner=draws, only="equal-steps"))["equal-steps"].status == "passed"
    assert failed(run(Dealt, inner=draws, only="equal-steps", equal_steps=True))


def test_zero_is_not_blamed_where_no_seed_works():
    assert list(failed(run(IgnoresEverySeed, only="reproducible,falsy-seed"))) == ["reproducible"]


def test_ranks_may_share_rows_that_a_parameter_repeats():
    def repeated(n, rank, world_size, num_repeats=3):
        return [row for row in range(n) for _ in range(num_repeats)][rank::world_size]

    assert not failed(run(repeated, coverage="any", only="independent-draws,well-formed"))


def filled(n, batch_size, rank, world_size, drop_last, drops=True):
    """drop_last evens the ranks, and each then fills its last batch."""
    per_rank = n // world_size if drop_last and drops else -(-n // world_size)
    own = [(rank + step * world_size) % n for step in range(per_rank)]
    return list(itertools.islice(itertools.cycle(own), -(-per_rank // batch_size) * batch_size))


def test_a_rank_may_fill_its_last_batch_but_not_ignore_drop_last():
    assert not failed(run(filled, only="coverage", params={"drops": [True]}))
    assert failed(run(filled, only="coverage", params={"drops": [False]}))


class TakesTurns:
    def __init__(self, datasets):
        self.datasets = datasets

    def __iter__(self):
        return itertools.chain.from_iterable(zip(*self.datasets, strict=False))

    def __len__(self):
        return min(map(len, self.datasets)) * len(self.datasets)


class StopsEarly(TakesTurns):
    def __len__(self):
        return sum(map(len, self.datasets))


def test_a_mixture_may_stop_with_its_shortest_source_if_its_length_says_so():
    assert not failed(run(TakesTurns, only="coverage,length"))
    assert failed(run(StopsEarly, only="coverage"))
    assert failed(run(lambda datasets: list(TakesTurns(datasets)), only="coverage"))


class Consuming:
    def __init__(self, n, consumed_samples=0):
        self.n, self.consumed = n, consumed_samples

    def __iter__(self):
        for row in range(self.consumed % self.n, self.n):
            self.consumed += 1
            yield row


def test_a_pass_may_go_on_where_the_last_was_left_if_a_parameter_counts_that():
    only = "abandoned-pass,independent-passes,lifecycle"
    assert not failed(run(Consuming, only=only))
    assert "abandoned-pass" in failed(run(lambda n: Consuming(n), only=only))


class RepeatsRareClasses:
    def __init__(self, labels, repeat_thresh=0.1):
        sizes = Counter(labels)
        repeats = {
            label: max(1, round((repeat_thresh * len(labels) / size) ** 0.5)) for label, size in sizes.items()
        }
        self.rows = [str(row) for row, label in enumerate(labels) for _ in range(repeats[label])]

    def __iter__(self):
        return map(int, self.rows)

    def __len__(self):
        return len(self.rows)


def test_rare_classes_may_be_repeated_and_take_the_memory_for_it():
    assert not failed(run(RepeatsRareClasses, only="coverage,memory-growth"))


class LookingAheadLoader:
    """With its last row, its state already speaks of the next epoch."""

    def __init__(self, n, seed):
        self.n, self.start, self.position = n, 0, 0

    def __iter__(self):
        self.position, self.start = self.start, 0
        return self.walk(self.position)

    def walk(self, start):
        for row in range(start, self.n):
            self.position = (row + 1) % self.n
            yield row

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.start = self.position = state["position"]


def test_a_loader_that_is_saved_at_its_last_row_may_go_on_with_the_next_epoch():
    assert not failed(run(LookingAheadLoader, only="resume,lifecycle"))


def test_positions_in_place_of_indices_get_that_advice():
    found = results(run(lambda indices: range(len(indices)), only="well-formed,coverage"))
    assert {each.faults[0].cause.split()[0] for each in found.values()} == {"Positions"}


def test_a_sampler_that_is_named_for_balance_is_told_that_none_was_judged():
    def notes(design, **promises):
        return run(design, only="distribution,completes", **promises).subjects[0].notes

    assert any('shares="balanced"' in each for each in notes(BalancedWithNoLength))
    assert not any('shares="balanced"' in each for each in notes(BalancedWithNoLength, shares="balanced"))


def test_rows_lost_after_a_peek_get_the_advice_for_that():
    (fault,) = results(run(lambda n: Consuming(n), only="abandoned-pass"))["abandoned-pass"].faults
    assert fault.cause.startswith("The position is reset")


def test_a_class_too_small_for_its_shots_and_queries_may_be_left_out():
    def episode(labels, k_shot, n_query=2):
        groups = [[row for row, _ in each] for each in _by_class(labels) if len(each) >= k_shot + n_query]
        return [random.sample(each, k_shot + n_query) for each in groups]

    assert results(run(episode, only="reachable"))["reachable"].status == "passed"


class WholeRun:
    def __init__(self, n, max_iter=100, seed=0):
        self.n, self.max_iter, self.seed = n, max_iter, seed

    def __len__(self):
        return self.max_iter

    def __iter__(self):
        rng = random.Random(self.seed)
        laps = (row for _ in itertools.count() for row in rng.sample(range(self.n), self.n))
        return itertools.islice(laps, self.max_iter)


def test_one_pass_that_may_be_the_whole_run_comes_with_the_line_that_says_so():
    (fault,) = results(run(WholeRun, only="epochs"))["epochs"].faults
    assert fault.if_intended == 'known={"epochs": "one pass is the whole run"}'


def test_a_name_that_sounds_like_a_count_may_be_the_dataset():
    report = run(lambda episodes: [episodes[at] for at in range(1, len(episodes))], only="coverage")
    assert "never drawn (0)" in results(report)["coverage"].message


def test_a_repeat_count_is_not_blamed_for_passes_that_are_empty():
    def rounded(n, num_repeats=3):
        return [row for row in range(n) for _ in range(num_repeats)][: n // 64 * 64]

    assert not failed(run(rounded, only="switches", coverage="any"))


class MayShuffle:
    def __init__(self, n, shuffle=False, seed=0):
        self.rows = random.Random(seed).sample(range(n), n) if shuffle else range(n)

    def __iter__(self):
        return iter(self.rows)


class NeverShuffles(MayShuffle):
    def __init__(self, n, **options):
        options["shuffle"] = False
        super().__init__(n, **options)


def test_an_option_of_the_parent_that_a_subclass_overwrites_is_none_of_its_own():
    report = run(NeverShuffles, only="switches,coverage")
    assert (failed(report), list(report.subjects[0].bound)) == ({}, ["n", "seed"])


class SortedInItsFirstEpoch:
    def __init__(self, n, shuffle):
        self.n, self.shuffle, self.epochs = n, shuffle, itertools.count()

    def __iter__(self):
        is_shuffled = next(self.epochs) and self.shuffle
        return iter(random.sample(range(self.n), self.n) if is_shuffled else range(self.n))


def test_a_shuffle_may_begin_with_the_second_pass():
    assert run(SortedInItsFirstEpoch, only="switches").counts == {"passed": 1}


class HasItsOwnGenerator:
    def __init__(self, n, seed=7, generator=None):
        if generator is not None:
            raise ValueError("give it a seed")
        self.n, self.seed = n, seed

    def __iter__(self):
        return iter(random.Random(self.seed).sample(range(self.n), self.n))


def test_a_seed_is_varied_where_a_generator_beside_it_is_refused():
    report = run(HasItsOwnGenerator, only="seed-matters")
    assert (report.counts, report.subjects[0].refusals) == ({"passed": 1}, {})


class Jittered:
    def __init__(self, n):
        self.n = n

    def __len__(self):
        return self.n

    def __getitem__(self, row):
        return range(self.n)[row] + random.random()


class OnlyIterated(Jittered):
    def __getitem__(self, row):
        raise NotImplementedError

    def __iter__(self):
        return iter(range(self.n))


@pytest.mark.parametrize(
    ("dataset", "reason"), [(Jittered, "different each time"), (OnlyIterated, "can only be iterated")]
)
def test_a_dataset_whose_readings_cannot_be_compared_is_skipped(dataset, reason):
    found = results(run(dataset, only=["completes", "index-iter-agree"]))["index-iter-agree"]
    assert (found.status, reason in found.message) == ("skipped", True), found


class FourBlocksByEpoch:
    """It has 24 orders and no seed, so two of five epochs may well be alike."""

    def __init__(self, n, rank, world_size):
        rows, self.epoch = random.Random(0).sample(range(n), n)[rank::world_size], 0
        self.blocks = [rows[at::4] for at in range(4)]

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return itertools.chain(*random.Random(self.epoch + 7).sample(self.blocks, 4))


def test_epochs_that_meet_by_chance_among_few_orders_are_no_finding():
    orders = {tuple(random.Random(epoch + 7).sample(range(4), 4)) for epoch in range(5)}
    assert 1 < len(orders) < 5
    assert results(run(FourBlocksByEpoch, only="epochs"))["epochs"].status == "passed"


class ToldEpochAndStep(OwnIterator):
    def set_epoch(self, epoch, step):
        self.rng.seed(f"{self.rng.random()} {epoch}")

    def begin(self, epoch):
        self.set_epoch(epoch, 0)


def over_real_rows():
    from torch.utils.data import DataLoader

    return DataLoader([f"row {row}" for row in range(40)], 4, sampler=ToldEpochAndStep(40, 0))


@pytest.mark.parametrize("target", [ToldEpochAndStep, over_real_rows])
def test_a_set_epoch_that_needs_more_is_refused_and_not_accused(target):
    with pytest.raises(CannotCheck, match=r"ToldEpochAndStep.set_epoch cannot be called"):
        run(target)


def test_another_method_may_stand_in_for_such_a_set_epoch():
    assert run(ToldEpochAndStep, only=["completes", "epochs"], next_epoch="begin(epoch)").exit_status == 0


class KeepsItsLastRowsBack:
    """It refuses the share at which it would give every row."""

    def __init__(self, n, seed, held_out=0.2):
        assert 0 < held_out < 1
        self.n_kept, self.rng = int(n * (1 - held_out)), random.Random(seed)

    def __len__(self):
        return self.n_kept

    def __iter__(self):
        return iter(self.rng.sample(range(self.n_kept), self.n_kept))


class SharesWithItsPeers:
    """It does not refuse a number of ranks that its groups do not divide."""

    def __init__(self, n, rank, world_size, n_peers=2):
        self.n, self.n_groups = n, max(1, world_size // n_peers)
        self.group = rank // n_peers % self.n_groups

    def __len__(self):
        return -(-self.n // self.n_groups)

    def __iter__(self):
        return ((self.group + step * self.n_groups) % self.n for step in range(len(self)))


@pytest.mark.parametrize("design", [KeepsItsLastRowsBack, SharesWithItsPeers])
def test_a_parameter_that_is_seen_to_choose_or_share_rows_explains_them(design):
    assert run(design, only=["completes", "coverage"]).exit_status == 0
