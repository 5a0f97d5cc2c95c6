"""Rows that a sampler loses or repeats by design, each beside a twin that looks alike and is faulty."""

import random

import pytest
from libraries import SECRET, Manifest, RanksShuffleApart, Recordings
from outcomes import failed, results
from scripts import run_script

from samplercheck.invariants import run

pytestmark = pytest.mark.usefixtures("project")


class WholeSteps:
    """It has no drop_last, and always drops a short last step."""

    def __init__(self, n, batch_size, rank, world_size, seed):
        self.n, self.size, self.rank, self.world_size = n, batch_size, rank, world_size
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return self.n // (self.size * self.world_size)

    def shuffled(self, rows):
        return random.Random(f"{self.seed} {self.epoch}").sample(rows, len(rows))

    def order(self):
        return self.shuffled(range(self.n))

    def __iter__(self):
        rows = self.order()[self.rank :: self.world_size]
        return (rows[step * self.size : (step + 1) * self.size] for step in range(len(self)))


class CutsAndThenShuffles(WholeSteps):
    def order(self):
        return self.shuffled(range(len(self) * self.size * self.world_size))


class ChoosesItsRowsOnce(WholeSteps):
    def order(self):
        kept = random.Random(self.seed).sample(range(self.n), len(self) * self.size * self.world_size)
        return self.shuffled(kept)


class DropsOneStepMore(WholeSteps):
    def __len__(self):
        return max(0, super().__len__() - 1)


class AlsoDropsInOrder(WholeSteps):
    def __init__(self, n, batch_size, rank, world_size, seed, shuffle):
        super().__init__(n, batch_size, rank, world_size, seed)
        self.shuffled = self.shuffled if shuffle else list


def test_a_tail_that_len_leaves_out_and_that_changes_with_the_epoch_may_be_dropped():
    assert run(WholeSteps, only="coverage,reachable,length").counts == {"passed": 3}


def test_a_tail_that_is_also_dropped_in_order_is_an_open_question():
    assert run(AlsoDropsInOrder, only="coverage").counts == {"undecided": 1}
    assert run(AlsoDropsInOrder, only="coverage", coverage="dropped").counts == {"passed": 1}


@pytest.mark.parametrize("sampler", [CutsAndThenShuffles, ChoosesItsRowsOnce, DropsOneStepMore])
def test_a_tail_that_is_always_the_same_or_too_long_is_a_finding(sampler):
    assert list(failed(run(sampler, only="coverage"))) == ["coverage"]


class CutsAndThenSorts(WholeSteps):
    def __init__(self, lengths, batch_size, rank, world_size, seed):
        super().__init__(len(lengths), batch_size, rank, world_size, seed)
        self.lengths = lengths

    def in_buckets(self, rows):
        return sorted(rows, key=lambda row: self.lengths[row] // 64)

    def order(self):
        return self.in_buckets(super().order()[: len(self) * self.size * self.world_size])


class SortsAndThenCuts(CutsAndThenSorts):
    def order(self):
        return self.in_buckets(self.shuffled(range(self.n)))


@pytest.mark.parametrize(("sampler", "found"), [(CutsAndThenSorts, []), (SortsAndThenCuts, ["coverage"])])
def test_a_tail_that_moves_only_among_the_longest_rows_is_a_finding(sampler, found):
    assert list(failed(run(sampler, only="coverage,reachable"))) == found


class WithoutMargins:
    def __init__(self, starts, ends, margin=0):
        self.rows = [
            row for start, end in zip(starts, ends, strict=True) for row in range(start, end - margin)
        ]

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(self.rows)


class MarginsOneTooWide(WithoutMargins):
    def __init__(self, starts, ends, margin=0):
        super().__init__(starts, ends, margin + 1)


@pytest.mark.parametrize(("sampler", "status"), [(WithoutMargins, "passed"), (MarginsOneTooWide, "failed")])
def test_coverage_is_judged_where_a_margin_is_zero(sampler, status):
    report = run(sampler, example=lambda: sampler([0, 10, 25], [10, 25, 40], 2), only="coverage")
    assert report.counts == {status: 1}, report


class RepeatsShortRecordings(WithoutMargins):
    def __init__(self, manifest):
        self.rows = [row for row, seconds in enumerate(manifest.seconds) for _ in range(13 // seconds)]


class RepeatsOneRecording(WithoutMargins):
    def __init__(self, manifest):
        self.rows = [*range(len(manifest.seconds)), 0, 0, 0]


@pytest.mark.parametrize(
    ("sampler", "found"), [(RepeatsShortRecordings, []), (RepeatsOneRecording, ["coverage"])]
)
def test_a_call_may_weight_its_rows_by_repeating_them(sampler, found):
    assert list(failed(run(sampler, example=lambda: sampler(Manifest()), only="completes,coverage"))) == found


class CountsRound:
    """Its position is a count modulo the length, so the last step is the start of the next pass."""

    def __init__(self, n, seed):
        self.n, self.seed, self.start, self.position = n, seed, 0, 0

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.start = self.position = state["position"] % self.n

    def __iter__(self):
        self.position, self.start = self.start, 0
        return self.walk(random.Random(self.seed).sample(range(self.n), self.n)[self.position :])

    def walk(self, rows):
        for row in rows:
            self.position += 1
            yield row


class RepeatsItsLastStep(CountsRound):
    def load_state_dict(self, state):
        self.start = self.position = min(state["position"], self.n - 1)


def test_a_state_from_the_last_step_may_start_a_whole_pass_and_no_part_of_one():
    report = run(CountsRound, only="resume")
    assert report.counts == {"passed": 1}, report
    assert "starts a whole pass" in str(report)
    result = results(run(RepeatsItsLastStep, only="resume"))["resume"]
    assert result.status == "failed" and run_script(result.reproducer).is_assertion


def sound(manifest, options):
    return Recordings(manifest, options["batch_size"], options["rank"], options["world_size"])


def faulty(manifest, options):
    return RanksShuffleApart(manifest, options["batch_size"], options["rank"], options["world_size"])


@pytest.mark.parametrize(("sampler", "status"), [(sound, "passed"), (faulty, "failed")])
def test_ranks_inside_a_dict_are_varied(sampler, status):
    options = {"batch_size": 4, "rank": 0, "world_size": 1, "name": SECRET}
    report = run(sampler, example=lambda: sampler(Manifest(), options), only="coverage")
    assert report.counts == {status: 1}
    assert SECRET not in report.to_json()


def of_a_table(table):
    return range(len(table["rank"]))


def test_a_dict_of_columns_is_no_config():
    report = run(
        of_a_table, example=lambda: of_a_table({"rank": [3] * 20, SECRET[:7]: [0] * 20}), only="coverage"
    )
    assert report.counts == {"passed": 1} and list(report.subjects[0].bound) == ["table"]


class PadsEachGroup(WholeSteps):
    """Short and long recordings never share a batch, and each kind is padded to whole steps."""

    def __init__(self, manifest, batch_size, rank=0, world_size=1, seed=0):
        super().__init__(len(manifest.seconds), batch_size, rank, world_size, seed)
        self.groups = self.grouped([seconds > 4 for seconds in manifest.seconds])

    def grouped(self, are_long):
        return [[row for row in range(self.n) if are_long[row] is kind] for kind in (False, True)]

    def padded(self, rows):
        step = self.size * self.world_size
        return (rows * step)[: len(rows) + -len(rows) % step]

    def order(self):
        return [row for rows in self.groups for row in self.padded(self.shuffled(rows))]

    def __len__(self):
        return len(self.order()) // (self.size * self.world_size)


class PadsOneGroupTwice(PadsEachGroup):
    def grouped(self, are_long):
        return [range(self.n)]

    def padded(self, rows):
        return super().padded([*super().padded(rows), 0] if self.world_size > 1 else rows)


@pytest.mark.parametrize(("sampler", "status"), [(PadsEachGroup, "passed"), (PadsOneGroupTwice, "failed")])
def test_each_group_that_is_seen_in_the_calls_batches_may_be_padded(sampler, status):
    assert run(sampler, example=lambda: sampler(Manifest(), 4), only="coverage").counts == {status: 1}


class BalancesTwoKinds(WithoutMargins):
    """It draws equally from 34 rows and from 26, so it loses and repeats less than a batch."""

    def __init__(self, manifest, batch_size):
        self.size = batch_size

    def __len__(self):
        return -(-60 // self.size)

    def __iter__(self):
        rows = random.sample(range(34), 30) + (random.sample(range(34, 60), 26) * 2)[:30]
        return (rows[at : at + self.size] for at in range(0, 60, self.size))


def test_rows_that_are_both_lost_and_repeated_are_no_tail():
    report = run(
        BalancesTwoKinds, example=lambda: BalancesTwoKinds(Manifest(), 12), only="completes,coverage"
    )
    assert report.counts == {"passed": 1, "skipped": 1}, report
