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
    "kept by a module": (
        "_DP_RANK, _DP_WORLD = 0, 1\ndef join():\n    global _DP_RANK, _DP_WORLD",
        "_DP_RANK",
        "_DP_WORLD",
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


PLACE = CONSTANTS["variables"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "due"),
    [
        ("SEED = 1\nSEED += R", "FAILED coverage"),
        ("APART = False\nif APART:\n    SEED = R\nelse:\n    SEED = 1", "2 passed"),
        ("NUM_SHARDS = 4\nSEED = NUM_SHARDS", "2 passed"),
        ("SEED = len(open(f'zq81-{R}.log', 'a').name)", "its ranks are not tried"),
    ],
)
def test_a_constant_that_follows_from_the_rank_is_set_as_the_script_would(project, command, lines, due):
    text = SCRIPT.format(constants=f"{PLACE}\n{lines}", rank="R", world_size="W", offset="SEED")
    project.write("train.py", text)
    _, output = command("check", "--only=coverage,completes", "--", sys.executable, "train.py")
    assert due in output and "zq81" not in output, output
    assert not (project.folder / "zq81-1.log").exists()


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


class ReadsItsPlace:
    def __init__(self, n, args):
        self.n, self.place = n, (args.dist["rank"], args.dist["world_size"])

    def __iter__(self):
        return iter(share(self.n, random.Random(0).random(), *self.place))


class TakesTheLocalRank(ReadsItsPlace):
    def __init__(self, n, args):
        self.n, self.place = n, (args.local_rank, args.dist["world_size"])


def test_of_a_whole_programs_options_only_those_that_it_reads_count():
    def report_on(sampler):
        args = Namespace(seed=3, batch_size=8, drop_last=True, shuffle=True, epochs=200, root="/data/zq81")
        args.dist, args.local_rank = {"rank": 0, "world_size": 1}, 0
        return run(sampler, example=lambda: sampler(60, args), order="fixed")

    sound, faulty = report_on(ReadsItsPlace), report_on(TakesTheLocalRank)
    assert sound.exit_status == 0, sound
    assert "varied: n, args.dist.rank, args.dist.world_size, the epoch" in str(sound)
    assert list(failed(faulty)) == ["coverage"] and "zq81" not in faulty.to_json()


class FollowsTheTrainer:
    def __init__(self, n, trainer):
        self.n, self.state = n, trainer.state

    def __iter__(self):
        return iter(share(self.n, self.state.epoch, 0, 1))


def test_an_epoch_inside_an_object_of_an_object_is_varied():
    trainer, state = Trainer(), PlainConfig()
    trainer.state, state.epoch = state, 0
    report = run(FollowsTheTrainer, example=lambda: FollowsTheTrainer(60, trainer))
    assert report.exit_status == 0 and "each value of trainer.state.epoch gives another order" in str(report)


TOLD_LATER = """\
import random

class Sharded:
    def __init__(self, n):
        self.n, self.rank, self.world_size = n, 0, 1

    def set_distributed(self, rank, world_size):
        self.rank, self.world_size = rank, world_size

    def __iter__(self):
        return iter(random.Random({given}).sample(range(self.n), self.n)[self.rank :: self.world_size])

(sampler := Sharded(60)).set_distributed(0, 2)
sampler.set_distributed(1, 2)
list(sampler)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("given", "due"), [("0", 0), ("self.rank", 1)])
def test_a_rank_that_the_command_gives_later_is_varied(project, command, given, due):
    project.write("train.py", TOLD_LATER.format(given=given))
    status, output = command("check", "--only=coverage", "--", sys.executable, "train.py")
    assert status == due and "set_distributed.world_size" in output, output


STREAM = """\
from torch.utils.data import IterableDataset, get_worker_info

class Lines(IterableDataset):
    def __iter__(self):
        lines, worker = [f"line {{at}}" for at in range(120)], get_worker_info()
        size = {size} if worker else 120
        return iter(lines[size * worker.id if worker else 0 :][:size])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "due"), [("-(-120 // worker.num_workers)", 0), ("120 // worker.num_workers", 1)]
)
def test_a_stream_that_two_and_three_workers_divide_gets_more(project, command, size, due):
    project.write(name := f"lines_{due}.py", STREAM.format(size=size))
    status, output = command("check", f"{name}:Lines", "--only=coverage")
    assert status == due and ("num_workers=7" if due else "1 passed") in output, output


class TakesAPair:
    def __init__(self, table, shard):
        self.n, self.shard = len(table["text"]), shard

    def __iter__(self):
        return iter(share(self.n, 0, *self.shard))


class PairShufflesApart(TakesAPair):
    def __iter__(self):
        return iter(share(self.n, self.shard[0], *self.shard))


class TakesARange(TakesAPair):
    def __iter__(self):
        return iter(random.Random(self.shard[1]).sample(range(self.n), self.n))


@pytest.mark.parametrize(
    ("kind", "due"), [(TakesAPair, []), (PairShufflesApart, ["coverage"]), (TakesARange, [])]
)
def test_a_pair_is_a_rank_and_a_world_size_where_it_divides_the_rows(kind, due):
    report = run(kind, example=lambda: kind({"text": [""] * 50}, (0, 1)), only="coverage")
    assert list(failed(report)) == due and ("divides the rows" in str(report)) == (kind is not TakesARange)
