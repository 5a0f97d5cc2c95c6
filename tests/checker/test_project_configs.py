"""Samplers of whole projects take a program's options, and are called on one of its ranks."""

import random
import sys
from argparse import Namespace

import pytest
from outcomes import failed, results

from samplercheck.invariants import run

pytestmark = pytest.mark.usefixtures("project")


def shuffled(rows, seed):
    return random.Random(seed).sample(list(rows), len(rows))


class InEpochs:
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return len(self.steps())

    def __iter__(self):
        return iter(self.steps())


class ByNodesAndGpus(InEpochs):
    def __init__(self, dataset, args):
        self.n, self.rank, self.count = len(dataset), args.rank, args.nodes * args.gpus

    def seed(self):
        return self.epoch

    def steps(self):
        order = shuffled(range(self.n), self.seed()) * self.count
        return order[self.rank : -(-self.n // self.count) * self.count : self.count]


class GpusShuffleApart(ByNodesAndGpus):
    def seed(self):
        return self.epoch + self.rank


def on_rank_1(kind, **options):
    return run(
        kind, example=lambda: kind(range(90), Namespace(rank=1, **options)), only="coverage,length,epochs"
    )


def test_the_number_that_divides_the_rows_counts_the_ranks():
    assert on_rank_1(ByNodesAndGpus, nodes=1, gpus=2).counts == {"passed": 3}
    assert list(failed(on_rank_1(GpusShuffleApart, nodes=1, gpus=2))) == ["coverage"]


def test_one_ranks_share_is_not_taken_for_an_epoch_where_no_number_counts_the_ranks():
    report = on_rank_1(ByNodesAndGpus, nodes=2, gpus=2)
    assert report.counts == {"passed": 2, "skipped": 1}, report
    assert "one rank's share, and no other rank can be built from it, so coverage is not judged" in str(
        report
    )


class Frozen(dict):
    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name, value):
        raise AttributeError("it is frozen")


class SomeOfEachIdentity(InEpochs):
    def __init__(self, people, cfg):
        self.people, self.seed = people, cfg.SEED

    def steps(self):
        rows = shuffled(range(len(self.people)), f"{self.seed} {self.epoch}")
        return [row for one in range(10) for row in [row for row in rows if self.people[row] == one][:4]]


class SeededByItsEpoch(SomeOfEachIdentity):
    def __init__(self, people, cfg):
        self.people, self.seed = people, 0


@pytest.mark.parametrize(("kind", "seeding"), [(SomeOfEachIdentity, "passed"), (SeededByItsEpoch, "skipped")])
def test_one_that_draws_anew_in_each_epoch_owes_no_coverage(kind, seeding):
    report = run(kind, example=lambda: kind([row % 10 for row in range(90)], Frozen(SEED=3)))
    assert report.exit_status == 0 and results(report)["falsy-seed"].status == seeding, report


class ForBothSplits(InEpochs):
    def __init__(self, dataset, args, is_train=True):
        self.n, self.args, self.is_train = len(dataset), args, is_train
        self.size = args.batch_size if is_train else args.eval_batch_size

    def steps(self):
        rows, args = list(range(self.n)), self.args
        if self.is_train:
            rows = shuffled(rows, args.seed + self.epoch)[self.n % (self.size * args.world_size) :]
        own = rows[args.rank :: args.world_size]
        return [own[at : at + self.size] for at in range(0, len(own), self.size)]


def test_a_switch_for_evaluation_may_bring_its_own_batch_size_and_uneven_ranks():
    args = Namespace(batch_size=8, eval_batch_size=16, seed=1, rank=0, world_size=1)
    report = run(ForBothSplits, example=lambda: ForBothSplits(range(203), args))
    assert report.exit_status == 0 and results(report)["coverage"].status == "passed", report


class UnderABudget(InEpochs):
    def __init__(self, lengths, max_tokens):
        self.lengths, self.max_tokens = lengths, max_tokens

    def steps(self):
        batches = [[]]
        for row in shuffled(range(len(self.lengths)), self.epoch):
            if sum(self.lengths[one] for one in [*batches[-1], row]) > self.max_tokens:
                batches.append([])
            batches[-1].append(row)
        return batches


class ForgetsItsLastBatch(UnderABudget):
    def steps(self):
        return super().steps()[:-1]


@pytest.mark.parametrize(
    ("kind", "promises", "status"),
    [
        (UnderABudget, {}, "passed"),
        (ForgetsItsLastBatch, {}, "undecided"),
        (ForgetsItsLastBatch, {"coverage": "dropped"}, "passed"),
    ],
)
def test_a_last_batch_that_is_lost_under_a_budget_is_asked_about(kind, promises, status):
    lengths = [5 + row * 13 % 40 for row in range(200)]
    report = run(kind, example=lambda: kind(lengths, 300), only="coverage", **promises)
    assert results(report)["coverage"].status == status, report


JOINS_ON_IMPORT = """\
import argparse, os, random
import torch.distributed as dist

args = argparse.Namespace(rank=0)
args.world_size = int(os.environ.get("WORLD_SIZE", 1))
if args.world_size > 1:
    dist.init_process_group("gloo")

class Sharded:
    def __init__(self, n, rank, seed):
        self.n, self.rank, self.seed = n, rank, seed

    def __iter__(self):
        return iter(random.Random(self.seed).sample(range(self.n), self.n)[self.rank :: args.world_size])

if __name__ == "__main__":
    list(Sharded(60, args.rank, 1))
"""


@pytest.mark.slow
def test_a_script_that_joins_its_ranks_on_import_is_checked_on_ranks(project, command):
    project.write("train.py", JOINS_ON_IMPORT)
    status, output = command("check", "--only=coverage,cross-process", "--", sys.executable, "train.py")
    assert status == 0 and "1 passed, 1 skipped" in output and "varied: n, rank, seed" in output, output


class Wrapping:
    def __init__(self, values):
        vars(self)["values"] = values

    def __getattr__(self, name):
        if name not in vars(self).get("values", ()):
            raise AttributeError(name)
        return self.values[name]

    def __setattr__(self, name, value):
        self.values[name] = value


class OfItsConfig(ByNodesAndGpus):
    def __init__(self, dataset, cfg):
        self.n, self.rank, self.count = len(dataset), cfg.rank, cfg.world_size


def test_a_config_that_writes_through_to_a_dict_is_varied_and_left_as_it_was():
    values = {"rank": 0, "world_size": 1}
    report = run(OfItsConfig, example=lambda: OfItsConfig(range(50), Wrapping(values)), only="equal-steps")
    assert report.counts == {"passed": 1} and values == {"rank": 0, "world_size": 1}


class OfOneSection(OfItsConfig):
    def __init__(self, dataset, cfg):
        super().__init__(dataset, cfg.data)


class SectionShufflesApart(OfOneSection, GpusShuffleApart):
    pass


def test_a_section_that_it_never_names_gives_no_role_and_stays_out_of_the_script():
    cfg = Namespace(lora=Namespace(rank=8), data=Namespace(rank=0, world_size=1), zq81=424242)
    assert run(OfOneSection, example=lambda: OfOneSection(range(50), cfg), only="coverage").exit_status == 0
    report = run(SectionShufflesApart, example=lambda: SectionShufflesApart(range(50), cfg), only="coverage")
    script = results(report)["coverage"].reproducer
    assert "zq81" not in report.to_json() and "fill_in" not in script and "world_size=2" in script


class ForgetsItsRank(InEpochs):
    def __init__(self, dataset, cfg):
        self.n = len(dataset)

    def steps(self):
        return shuffled(range(self.n), self.epoch)


def test_a_config_of_nothing_but_roles_is_the_samplers_own():
    def report_with(**more):
        cfg = Namespace(rank=1, world_size=2, **more)
        return run(ForgetsItsRank, example=lambda: ForgetsItsRank(range(50), cfg), only="coverage")

    assert list(failed(report_with())) == ["coverage"]
    assert "it never reads cfg.rank, cfg.world_size" in str(whole := report_with(lr=0.1)) and not failed(
        whole
    )


class OfAStoredShare(InEpochs):
    def __init__(self, dataset, args):
        self.n, self.args = len(dataset), args

    def __len__(self):
        return self.args.per_rank

    def steps(self):
        return shuffled(range(self.n), self.epoch)[self.args.rank :: self.args.world_size]


def test_the_ranks_stay_as_many_where_a_stored_number_follows_from_them():
    args = Namespace(rank=1, world_size=2, per_rank=30)
    report = run(OfAStoredShare, example=lambda: OfAStoredShare(range(60), args), only="length,coverage")
    assert report.counts == {"passed": 2} and "args.per_rank may follow from args.world_size" in str(report)


class Balances(ByNodesAndGpus):
    def __init__(self, dataset, rank, world_size, balance=True):
        self.n, self.rank, self.count, self.balance = len(dataset), rank, world_size, balance

    def steps(self):
        return shuffled(range(self.n), self.epoch + 100) if self.balance else super().steps()


def test_a_branch_that_forgets_to_shard_is_no_switch_for_one_rank():
    report = run(Balances, example=lambda: Balances(range(50), 0, 1), only="coverage")
    assert list(failed(report)) == ["coverage"]


class NeedsItsGenerator:
    def __init__(self, n, generator=None):
        self.n, self.generator = n, generator

    def __iter__(self):
        return iter(shuffled(range(self.n), self.generator.initial_seed() + bool(self.generator.device)))


def test_a_generator_is_no_config_and_is_also_left_out():
    import torch

    report = run(
        NeedsItsGenerator, example=lambda: NeedsItsGenerator(50, torch.Generator()), only="completes"
    )
    assert list(failed(report)) == ["completes"]


class ByItsNode(ByNodesAndGpus):
    def __init__(self, dataset, args):
        self.n, self.rank = len(dataset), args.node_rank * args.gpus + args.local_rank
        self.count = args.world_size


def test_a_rank_that_it_works_out_from_its_node_is_not_forgotten():
    args = Namespace(gpus=2, node_rank=0, local_rank=0, rank=0, world_size=2)
    report = run(ByItsNode, example=lambda: ByItsNode(range(50), args), only="coverage,length,equal-steps")
    assert report.counts == {"passed": 3}, report


class InTheEpochOfItsArgs(InEpochs):
    set_epoch = None

    def __init__(self, dataset, args):
        self.n, self.args = len(dataset), args

    def steps(self):
        order, count = shuffled(range(self.n), self.args.epoch), self.args.world_size
        return order[self.args.rank : self.n - self.n % count : count]


def test_a_tail_moves_with_an_epoch_that_is_an_argument():
    args = Namespace(epoch=0, rank=0, world_size=1)
    report = run(InTheEpochOfItsArgs, example=lambda: InTheEpochOfItsArgs(range(50), args), only="coverage")
    assert report.counts == {"passed": 1}, report


SWITCHED_STREAM = """\
import argparse
from torch.utils.data import IterableDataset, get_worker_info

class Captions(IterableDataset):
    def __init__(self, texts, args):
        self.texts = texts[args.rank :: args.world_size] if args.distributed else texts

    def __iter__(self):
        worker = get_worker_info()
        return iter(self.texts[worker.id :: worker.num_workers] if worker else self.texts)

args = argparse.Namespace(rank=0, world_size=1, distributed=False)
list(Captions([f"a caption of {at}" for at in range(71)], args))
"""
SET_UP_BY_THE_SCRIPT = {
    "lib.py": """\
import random
options = {}

class Shuffled:
    def __init__(self, n, seed):
        self.n, self.seed = n, seed + options["offset"]

    def __iter__(self):
        return iter(random.Random(self.seed).sample(range(self.n), self.n))
""",
    "train.py": "import lib\nlib.options['offset'] = 1\nlist(lib.Shuffled(50, 0))",
}
SWITCH_FROM_A_HELPER = """\
def set_up():
    return False, 0, 1

distributed, rank, world_size = set_up()

class Sharded:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return iter(range(rank, self.n, world_size) if distributed else range(self.n))

list(Sharded(50))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"train.py": SWITCHED_STREAM}, "distributed=False gives every rank all rows"),
        (SET_UP_BY_THE_SCRIPT, "it fails in another interpreter"),
        ({"train.py": SWITCH_FROM_A_HELPER}, "its ranks are not tried"),
    ],
)
def test_what_the_script_sets_up_for_one_rank_is_no_fault_of_the_sampler(project, command, files, words):
    for name, text in files.items():
        project.write(name, text)
    only = "--only=completes,coverage,cross-process"
    status, output = command("check", "-v", only, "--", sys.executable, "train.py")
    assert status == 0 and words in output, output
