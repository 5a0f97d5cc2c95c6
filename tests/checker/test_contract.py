"""A parameter excuses only what it is seen to cause, whatever it is called."""

import itertools
import multiprocessing
import random
import time
from pathlib import Path

import pytest
from outcomes import failed, results

from samplercheck.invariants import CannotCheck, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


def shuffled(n, seed):
    return random.Random(seed).sample(range(n), n)


def repeated(n, seed, zork=3):
    return [row for row in shuffled(n, seed) for _ in range(zork)]


def repeated_once_more(n, seed, zork=3):
    return repeated(n, seed, zork) + repeated(n, seed, zork)[: n % 2]


def shared_by_ranks(n, rank, world_size, zork=2):
    if world_size % zork:
        raise ValueError("the ranks do not divide into groups")
    return list(range(rank // zork, n, world_size // zork))


def capped(n, seed, zork=50):
    return shuffled(n, seed)[:zork]


def capped_before_the_shuffle(n, seed, zork=50):
    return shuffled(min(n, zork), seed)


def fraction(n, seed, zork=0.5):
    return shuffled(n, seed)[: int(n * zork)]


def windows(n, zork=4):
    return list(range(n - zork + 1))


def rounded_down(n, seed, zork=8):
    return shuffled(n, seed)[: n - n % zork]


def rounded_too_far(n, seed, zork=8):
    return shuffled(n, seed)[: max(0, n - n % zork - zork)]


def padded(n, seed, zork=8):
    return list(itertools.islice(itertools.cycle(shuffled(n, seed)), n + -n % zork))


def never_flushed(n, seed, max_buffer=8):
    blocks = range(0, n - n % max_buffer, max_buffer)
    return [start + row for start in blocks for row in shuffled(max_buffer, seed + start)]


def loses_a_row_a_shard(n, num_parts=3):
    size = -(-n // num_parts)
    return [row for row in range(n) if (row + 1) % size]


def filtered(lengths, zork=5):
    return [row for row, size in enumerate(lengths) if size <= zork]


def filtered_and_lossy(lengths, zork=5):
    return filtered(lengths, zork)[: -(len(lengths) % 5 == 0) or None]


def tail_kept(n, batch_size, zork=True):
    stop = n if zork else n - n % batch_size
    return [list(range(at, min(at + batch_size, stop))) for at in range(0, stop, batch_size)]


def repeated_in_training(n, zork=2, train=False):
    return list(range(n)) * (zork if train else 1)


def capped_in_batches(n, batch_size, zork=True, blip=48):
    return tail_kept(min(n, blip), batch_size, not zork)


def with_unread_labels(n, labels=None):
    return list(range(1, n))


def looping(n, zork=False):
    return itertools.cycle(range(n)) if zork else iter(range(n))


def divided(n, rank, world_size, zork=True):
    return range(rank, n, world_size) if zork else range(n)


def undivided(n, rank, world_size, zork=False):
    return divided(n, rank, world_size, zork)


def repeated_after_dropping(n, batch_size, drop_last, zork=3):
    return [row for row in range(n - n % batch_size * drop_last) for _ in range(zork)]


def shuffled_many_times(n, zork=4):
    rng = random.Random(0)
    for _ in range(zork):
        rng.random()
        time.sleep(1e-3 * (zork > 1000))
    return rng.sample(range(n), n)


def tail_kept_beside_a_switch_that_is_refused(n, rank, world_size, zork=True, blip=False):
    if blip and n > 100:
        raise ValueError("too many rows")
    return range(n)[rank : n - n % world_size * (not zork) : world_size]


def tail_by_a_word(n, batch_size, zork="skip"):
    stop = n - n % batch_size if zork == "skip" else n
    return [list(range(at, min(at + batch_size, n))) for at in range(0, stop, batch_size)]


def word_that_drops_more(n, batch_size, zork="skip"):
    return tail_by_a_word(n // 2 if zork == "skip" else n, batch_size, "keep")


def word_that_does_nothing(n, batch_size, zork="skip"):
    assert zork in ("skip", "keep")
    return tail_by_a_word(n, batch_size)


def hanging_on_other_values(n, zork=4):
    while zork == 1:
        pass
    return list(range(n))


@pytest.mark.parametrize(
    ("design", "finding"),
    [
        (repeated, None),
        (repeated_once_more, "coverage"),
        (shared_by_ranks, None),
        (capped, None),
        (capped_before_the_shuffle, "reachable"),
        (fraction, None),
        (windows, None),
        (rounded_down, None),
        (rounded_too_far, "coverage"),
        (padded, None),
        (never_flushed, "coverage"),
        (loses_a_row_a_shard, "coverage"),
        (filtered, None),
        (filtered_and_lossy, "coverage"),
        (tail_kept, None),
        (capped_in_batches, None),
        (repeated_in_training, None),
        (with_unread_labels, "coverage"),
        (looping, None),
        (divided, None),
        (undivided, "coverage"),
        (repeated_after_dropping, None),
        (shuffled_many_times, None),
        (tail_kept_beside_a_switch_that_is_refused, None),
        (tail_by_a_word, None),
        (word_that_drops_more, "coverage"),
        (word_that_does_nothing, "coverage"),
        (hanging_on_other_values, None),
    ],
)
def test_a_parameter_excuses_what_it_causes_and_no_more(design, finding):
    only = ["coverage", *["reachable"] * design.__name__.startswith("capped")]
    report = run(
        design, only=only, timeout=1 if design in (hanging_on_other_values, shuffled_many_times) else None
    )
    assert list(failed(report)) == ([finding] if finding else []), report
    assert results(report)["coverage"].status != "skipped"


def test_a_required_parameter_is_bound_by_what_it_does_or_else_refused():
    (subject,) = run(lambda n, zork, blip: repeated(n, zork, blip), only="coverage").subjects
    assert (subject.bound["zork"], subject.contract["repeats"]["source"]) == ("seed", "observed")
    with pytest.raises(CannotCheck, match="no role fills zork"):
        run(lambda n, zork: zork.pick(n), only="coverage")


def test_the_report_says_where_each_term_came_from():
    def sharded(n, rank, world_size, seed=0):
        return shuffled(n, seed)[rank::world_size]

    (subject,) = run(sharded, only="length", length="exact").subjects
    terms = {name: (each["value"], each["source"]) for name, each in subject.contract.items()}
    assert terms["coverage"] == ("padded", "assumed")
    assert terms["equal_steps"] == (True, "observed")
    assert terms["length"] == ("exact", "declared")
    assert all(each["because"] for each in subject.contract.values())


def poisson(num_samples, seed, zork=0.25):
    rng = random.Random(seed)
    return [[row for row in range(num_samples) if rng.random() < zork] for _ in range(round(1 / zork))]


def overlapping_parts(num_samples, seed, zork=0.25):
    size = max(1, int(num_samples * zork))
    return [shuffled(num_samples, seed + part)[:size] for part in range(round(1 / zork))]


@pytest.mark.parametrize(("design", "status"), [(poisson, "skipped"), (overlapping_parts, "failed")])
def test_a_rate_promises_no_coverage_where_each_row_is_drawn_by_chance(design, status):
    report = run(design, only="completes,coverage")
    assert (report.subjects[0].bound["num_samples"], results(report)["coverage"].status) == ("n", status)


def test_a_switch_that_turns_the_shuffle_on_is_bound_as_that():
    def mixed(n, seed, zork=False):
        return shuffled(n, seed) if zork else list(range(n))

    report = run(mixed, only="switches")
    assert (report.subjects[0].bound["zork"], report.counts) == ("shuffle", {"passed": 1})


class Endless:
    """An infinite sampler, says this docstring."""

    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return itertools.cycle(range(self.n))


class EndlessWithLength(Endless):
    def __len__(self):
        return self.n


class Stuck(Endless):
    def __iter__(self):
        return itertools.repeat(0)


@pytest.mark.parametrize(("design", "fails"), [(Endless, False), (EndlessWithLength, True), (Stuck, True)])
def test_only_a_pass_with_no_length_that_goes_round_may_be_endless(design, fails):
    assert bool(failed(run(design, only="completes", max_items=10_000))) == fails


class Cursor:
    def __init__(self, n):
        self.n, self.at = n, 0

    def __iter__(self):
        for row in range(self.at, self.n):
            self.at = (row + 1) % self.n
            yield row


def test_a_cursor_is_one_finding_with_the_line_that_declares_it():
    only = "abandoned-pass,independent-passes,completes"
    found = results(run(Cursor, only=only))
    assert found["abandoned-pass"].faults[0].if_intended == "cursor=True"
    assert found["independent-passes"].faults[0].caused_by == "abandoned-pass"
    assert not failed(run(Cursor, only=only, cursor=True))


class IgnoresItsSeed:
    def __init__(self, n, seed):
        self.n = n

    def __iter__(self):
        return iter(random.sample(range(self.n), self.n))


def loses_a_shard(n, rank, world_size):
    return range(rank, n, world_size) if rank != 1 else []


@pytest.mark.parametrize(
    ("design", "invariants"),
    [
        (IgnoresItsSeed, ["reproducible", "seed-matters", "global-rng"]),
        (loses_a_shard, ["coverage", "equal-steps"]),
    ],
)
def test_one_cause_is_one_finding(design, invariants):
    report = run(design, only=invariants)
    assert list(failed(report)) == invariants
    assert [line.split()[1] for line in str(report).splitlines() if line.startswith("FAILED")] == invariants[
        :1
    ]
    assert all(f"{each}: " in str(report) for each in invariants[1:])


def test_tails_that_add_up_to_most_rows_are_a_finding():
    def by_length(lengths, batch_size, drop_last=True, width=1):
        buckets = {}
        for row, size in enumerate(lengths):
            buckets.setdefault(size // width, []).append(row)
        batches = [
            rows[at : at + batch_size] for rows in buckets.values() for at in range(0, len(rows), batch_size)
        ]
        return [each for each in batches if len(each) == batch_size or not drop_last]

    assert "coverage" in failed(run(by_length, only="coverage"))
    assert not failed(run(by_length, only="coverage", params={"width": [16]}))


def test_init_declares_what_it_observed(project, command):
    text = """
    import random

    def dealt(n, rank, world_size, seed, shuffle=True, times=2):
        rows = list(range(n)) * times
        if shuffle:
            random.Random(seed).shuffle(rows)
        return (rows * world_size)[rank : len(rows) + -len(rows) % world_size : world_size]
    """
    project.write("mylib.py", text)
    assert command("init", "mylib:dealt")[0] == 0
    written = (project.folder / "test_dealt_invariants.py").read_text()
    assert "equal_steps=lambda case: True if case.shuffle else None," in written
    assert "repeats=lambda case: case.times," in written
    project.write("mylib.py", text.replace(" * times", ""))
    done = project.samplercheck("check", "test_dealt_invariants.py", "--only=coverage", "--jobs=1")
    assert "with each row 2 times" in done.stdout


class Strided:
    def __init__(self, sampler, rank, world_size):
        self.sampler, self.rank, self.world_size = sampler, rank, world_size

    def __iter__(self):
        return iter(list(self.sampler)[self.rank :: self.world_size])


class StridedShuffle(Strided):
    def __init__(self, sampler, rank, world_size, seed):
        super().__init__(random.Random(seed).sample(list(sampler), len(sampler)), rank, world_size)


@pytest.mark.slow
@pytest.mark.parametrize(("wrapper", "status"), [(Strided, "passed"), (StridedShuffle, "failed")])
def test_a_wrapper_is_for_training_only_by_a_shuffle_of_its_own(wrapper, status, project):
    assert results(run(wrapper, only="equal-steps"))["equal-steps"].status == status


def test_a_parameter_that_counts_processes_is_not_let_start_dozens():
    def pooled(n, zork=0):
        if zork > 5:
            for _ in range(zork):
                multiprocessing.get_context("fork").Process(target=time.sleep, args=[9], daemon=True).start()
            time.sleep(2)
            Path("all started").touch()
        return range(n)

    assert not failed(run(pooled, only="coverage"))
    assert not Path("all started").exists()
