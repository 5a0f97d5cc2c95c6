"""What cannot be told of real data is never green, through any door."""

import itertools
import random

import pytest
from torch.utils.data import DataLoader, IterableDataset, Sampler

from samplercheck.invariants import CannotCheck, check, parametrize_with_invariants, run

pytestmark = pytest.mark.slow


class Part(Sampler):
    def __iter__(self):
        return iter(range(70))


def reads_a_part():
    return DataLoader([f"line {number}" for number in range(100)], 8, sampler=Part())


class Noise(IterableDataset):
    def __iter__(self):
        rng = random.Random()
        return ([rng.random()] for _ in itertools.count())


def endless_noise():
    return DataLoader(Noise(), 8)


def test_check_raises_with_the_line_that_settles_it(project):
    with pytest.raises(CannotCheck, match=r'(?s)UNDECIDED coverage.*coverage="subset"'):
        check(reads_a_part)


def test_its_pytest_item_fails(project):
    (item,) = parametrize_with_invariants(reads_a_part, only="coverage").args[1]
    with pytest.raises(pytest.fail.Exception, match="30 of 100 rows never come"):
        item.values[0]()


@pytest.mark.parametrize(
    ("promises", "status", "exit_status"),
    [
        ({}, "undecided", 2),
        ({"coverage": "subset"}, "passed", 0),
        ({"coverage": "exact"}, "failed", 1),
        ({"known": {"coverage": "the rest is held out"}}, "known", 0),
    ],
)
def test_each_line_settles_it_as_it_says(project, promises, status, exit_status):
    report = run(reads_a_part, only="coverage", **promises)
    assert (report.subjects[0].results[0].status, report.exit_status) == (status, exit_status)


@pytest.mark.parametrize("way", ["check", "audit"])
def test_a_loader_that_was_only_seen_to_run_is_not_green(command, project, way):
    project.write("pyproject.toml", "[tool.samplercheck]\nmax_items = 500")
    status, output = command(way, f"{__name__}:endless_noise")
    assert (status, "nothing else could be judged" in output) == (2, True), output


def test_a_verdict_that_is_asked_for_and_not_seen_is_undecided(project):
    (result,) = run(endless_noise, only="coverage", max_items=500).subjects[0].results
    assert (result.status, result.message.startswith("--only asks")) == ("undecided", True)
