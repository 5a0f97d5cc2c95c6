"""Real pipelines that crash or refuse in some layout, or miscount their steps."""

import pytest
from scripts import run_script
from torch.utils.data import DataLoader

from samplercheck.invariants import run

pytestmark = pytest.mark.slow
LINES = [f"line {number}" for number in range(60)]


def crashes_on_three_ranks(rank, world_size):
    return DataLoader([LINES, LINES[rank::2]][world_size - 1], 6)


def refuses_three_ranks(rank, world_size):
    if world_size == 3:
        raise ValueError("it takes one rank or two")
    return DataLoader(LINES[rank::world_size], 6)


class MiscountingLoader(DataLoader):
    def __len__(self):
        return super().__len__() + 1


def miscounts(rank, world_size):
    return MiscountingLoader(LINES[rank::world_size], 6)


class UnloadableLoader(DataLoader):
    def state_dict(self):
        return {"step": 1}

    def load_state_dict(self, state):
        self.step = state["steps"]


def cannot_load():
    return UnloadableLoader(LINES, 6)


@pytest.mark.parametrize(
    ("factory", "invariant", "words"),
    [
        (crashes_on_three_ranks, "completes", "IndexError"),
        (miscounts, "length", "len() is 11"),
        (cannot_load, "resume", "KeyError"),
    ],
)
def test_it_is_a_finding_that_its_script_shows(project, factory, invariant, words):
    (found,) = [result for result in run(factory).subjects[0].results if result.status == "failed"]
    assert (found.invariant, words in found.message) == (invariant, True), found.message
    ending = run_script(found.reproducer, forgets="nothing")
    assert ending.is_assertion, ending.output + found.reproducer


def test_a_layout_that_is_refused_is_noted(project):
    report = run(refuses_three_ranks)
    assert (report.exit_status, "it refuses world_size=3" in str(report)) == (0, True), report
