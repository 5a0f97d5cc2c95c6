"""Ranks are tried wherever a sampler finds its own: in an object of the call, or in a script's constants."""

import pickle
import random
import sys
from argparse import Namespace

import pytest
from outcomes import failed, results

from samplercheck.invariants import run
from samplercheck.invariants.runtime.inputs import Overridden

pytestmark = pytest.mark.usefixtures("project")
OF_RANKS = "completes,coverage,equal-steps,copies-independent"


def share(n, seed, rank, world_size):
    order = random.Random(seed).sample(range(n), n)
    return (order * world_size)[rank : -(-n // world_size) * world_size : world_size]


class Trainer:
    global_rank = property(lambda self: self.place[0])
    world_size = property(lambda self: self.place[1])
    is_distributed = property(lambda self: self.world_size > 1)

    def __init__(self):
        self.place, self.seed = (0, 1), 3

    def broadcast(self, value):
        return value

    def log(self, text):
        pass


class PlainConfig:
    def __init__(self):
        self.global_rank, self.world_size, self.is_distributed, self.seed = 0, 1, False, 3
        self.log = print


class ClassAsConfig:
    global_rank, world_size, is_distributed, seed, log = 0, 1, False, 3, print


class AttributeDict(dict):
    __setattr__ = dict.__setitem__

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


class AsksItsOwner:
    def __init__(self, n, trainer):
        self.n, self.owner = n, trainer
        trainer.log("built")

    def seed_of_rank(self):
        return self.owner.seed

    def __iter__(self):
        owner = self.owner
        place = (owner.global_rank, owner.world_size) if owner.is_distributed else (0, 1)
        return iter(share(self.n, self.seed_of_rank(), *place))


class ShufflesApart(AsksItsOwner):
    def seed_of_rank(self):
        return self.owner.seed + self.owner.global_rank


HOLDERS = {
    "properties": Trainer,
    "attributes": PlainConfig,
    "a class": lambda: ClassAsConfig,
    "a dict with attributes": lambda: AttributeDict(vars(PlainConfig())),
    "a namespace": lambda: Namespace(**vars(PlainConfig())),
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_a_rank_inside_any_object_of_the_call_is_varied(holder):
    sound = run(AsksItsOwner, example=lambda: AsksItsOwner(60, holder()), only=OF_RANKS)
    assert sound.counts == {"passed": 4}, sound
    faulty = run(ShufflesApart, example=lambda: ShufflesApart(60, holder()), only=OF_RANKS)
    assert list(failed(faulty)) == ["coverage"], faulty
    assert results(faulty)["coverage"].case["world_size"] == 2


def test_a_copy_with_another_rank_leaves_the_original_alone_and_can_be_pickled():
    trainer = Trainer()
    copy = pickle.loads(pickle.dumps(Overridden(trainer, world_size=4)))
    assert isinstance(copy, Trainer) and (copy.world_size, copy.is_distributed) == (4, True)
    assert trainer.world_size == 1


class BroadcastsItsSeed(AsksItsOwner):
    def seed_of_rank(self):
        return self.owner.broadcast(random.randrange(100))


def test_an_object_that_may_ask_other_ranks_is_not_given_one_and_the_report_says_so():
    report = run(BroadcastsItsSeed, example=lambda: BroadcastsItsSeed(60, Trainer()), only=OF_RANKS)
    assert report.exit_status == 0, report
    assert "its ranks are not tried, since trainer.broadcast() may ask" in str(report)


class LosesItsLastRow:
    def __init__(self, n, names):
        self.n = n

    def __iter__(self):
        return iter(random.sample(range(self.n - 1), self.n - 1))


def test_a_size_beside_an_opaque_argument_is_no_cap():
    report = run(LosesItsLastRow, example=lambda: LosesItsLastRow(60, {1: "a"}), only="coverage")
    assert list(failed(report)) == ["coverage"], report


CONSTANTS = {
    "variables": ("R = int(os.environ.get('RANK', 0))\nW = int(os.getenv('WORLD_SIZE', '1'))", "R", "W"),
    "under an if": (
        "if 'RANK' in os.environ:\n    me, count = int(os.environ['RANK']), int(os.environ['WORLD_SIZE'])\n"
        "else:\n    me, count = 0, 1\nfirst = me + 0",
        "first",
        "count",
    ),
    "from a helper": ("def set_up():\n    return 0, 1\nrank, world_size = set_up()", "rank", "world_size"),
    "in a class": (
        "class Job:\n    me = int(os.getenv('SLURM_PROCID', 0))\n    of = int(os.getenv('SLURM_NTASKS', 1))",
        "Job.me",
        "Job.of",
    ),
    "imported": ("import settings\nfrom settings import ME as me", "me", "settings.COUNT"),
}
SCRIPT = """\
import os, random
{constants}

def place():
    return {rank}, {world_size}

class Sharded:
    def __init__(self, n, seed=0):
        self.n, self.seed = n, seed

    def __iter__(self):
        me, count = place()
        order = random.Random(self.seed + {offset}).sample(range(self.n), self.n) * count
        return iter(order[me : -(-self.n // count) * count : count])

list(Sharded(50))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("constants", "rank", "world_size"), CONSTANTS.values(), ids=CONSTANTS)
def test_a_rank_in_the_constants_of_the_script_is_varied(project, command, constants, rank, world_size):
    project.write(
        "settings.py", "import os\nME, COUNT = int(os.getenv('RANK', 0)), int(os.getenv('WORLD_SIZE', 1))"
    )
    for offset, due in (("0", 0), ("me", 1)):
        project.write(
            "train.py", SCRIPT.format(constants=constants, rank=rank, world_size=world_size, offset=offset)
        )
        status, output = command("check", "--only=coverage,equal-steps", "--", sys.executable, "train.py")
        assert status == due and ("FAILED coverage" if due else "2 passed") in output, output


LOADER = """\
import os, torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

RANK, WORLD = int(os.getenv("RANK", 0)), int(os.getenv("WORLD_SIZE", 1))
DATA = TensorDataset(torch.arange(800.0).view(200, 4))

def loader():
    return DataLoader(DATA, 8, sampler=DistributedSampler(DATA, WORLD, RANK, seed={seed}))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("given", "due"), [("0", 0), ("RANK", 1)])
def test_real_data_is_read_on_ranks_that_are_constants(project, command, given, due):
    project.write(name := f"data_{given}.py", LOADER.format(seed=given))
    status, output = command("check", f"{name}:loader", "--only=coverage,equal-steps")
    assert status == due and ("FAILED coverage" if due else "2 passed") in output, output
