"""The reference inside other people's loaders."""

import pytest
from installing import python_for

pytestmark = pytest.mark.slow

INTO_ANNBATCH = """
import anndata, numpy as np, zarr
from annbatch import Loader
from samplercheck import reference

n, masks = 60, [slice(3, 9), slice(30, 50)]
anndata.AnnData(np.arange(n, dtype="f4")[:, None]).write_zarr("cells.zarr")
for build in (
    lambda: reference.SequentialSampler(4, 2, 8),
    lambda: reference.RandomSampler(4, 3, 6, rng=0),
    lambda: reference.RandomSampler(1, 8, 4, rng=0),
    lambda: reference.FragmentedRandomSampler(2, 4, 4, masks=masks, num_samples=30, rng=0),
    lambda: reference.ClassSampler(2, 4, 4, classes=np.arange(n) // 20, num_samples=40, rng=0),
    lambda: reference.WeightedClassSampler(2, 4, 4, classes=np.arange(n) // 20, num_samples=40, rng=0),
    lambda: reference.DistributedSampler(reference.RandomSampler(4, 3, 6, rng=0), dist_info=lambda: (1, 2)),
):
    loader = Loader(batch_sampler=build(), preload_to_gpu=False, to=None)
    loader.add_adata(anndata.AnnData(zarr.open("cells.zarr")["X"]))
    drawn = reference.IndexBatches(build(), n)
    for epoch in range(2):
        arrived = [batch["X"][:, 0].astype(int).tolist() for batch in loader]
        assert arrived == list(drawn), arrived
        assert len(arrived) == len(loader) > 1
"""

INTO_TORCHDATA = """
from torchdata.stateful_dataloader import StatefulDataLoader
from samplercheck.reference import IndexBatches, RandomSampler

def loader(workers):
    batches = IndexBatches(RandomSampler(2, 3, 2, rng=0), 15)
    return StatefulDataLoader(range(15), batch_sampler=batches, num_workers=workers, collate_fn=list)

for workers, steps in ((0, range(1, 8)), (2, (3,))):
    for epoch in range(2):
        for step in steps:
            original, resumed = loader(workers), loader(workers)
            for _ in range(epoch):
                list(original)
            running = iter(original)
            seen = [next(running) for _ in range(step)]
            resumed.load_state_dict(original.state_dict())
            rest = list(resumed)
            assert rest == list(running), (workers, epoch, step)
            assert sorted(sum(seen + rest, [])) == list(range(15))
            assert list(resumed) == list(original), (workers, epoch, step)

plain = loader(0).batch_sampler
epochs = [list(plain) for _ in range(7)]
asked = loader(0)
asked.state_dict()
asked.batch_sampler.set_epoch(5)
assert list(asked) == epochs[5]
for workers in (0, 2):
    ended, restarted = loader(workers), loader(workers)
    list(ended)
    restarted.load_state_dict(ended.state_dict())
    restarted.batch_sampler.set_epoch(5)
    assert [list(restarted), list(restarted)] == epochs[5:], workers
"""

ELASTIC_INTO_TORCHDATA = """
from itertools import islice
import numpy as np
from torchdata.stateful_dataloader import StatefulDataLoader
from samplercheck.reference import ElasticSampler

N = 23

def order(epoch):
    sampler = ElasticSampler(range(N), 1, 0)
    sampler.set_epoch(epoch)
    return list(sampler)

def flat(batches):
    return [int(index) for batch in batches for index in np.ravel(batch)]

for workers, batch_size, every in ((0, 2, 1), (0, None, 1), (2, 2, 1), (1, None, 1), (1, 2, 4)):
    def loader(ranks=1, rank=0, state=None, epoch=None):
        sampler = ElasticSampler(range(N), ranks, rank)
        made = StatefulDataLoader(
            range(N), batch_size, sampler=sampler, num_workers=workers, snapshot_every_n_steps=every
        )
        made.load_state_dict(state or {})
        if epoch is not None:
            sampler.set_epoch(epoch)
        return made

    def saved(made, steps):
        list(islice(made, steps))
        return made.state_dict()

    case, size = (workers, batch_size, every), batch_size or 1
    if every == 1:
        state = saved(loader(3, 2, epoch=1), 2)
        state = saved(loader(2, 1, state, epoch=1), 1)
        assert flat(loader(state=state)) == order(1)[8 * size :], case

    restarted = loader(state=saved(loader(epoch=1), 5), epoch=1)
    assert flat(restarted) == order(1)[5 * size :], case
    restarted.sampler.set_epoch(2)
    assert flat(restarted) == order(2), case

    ended = restarted.state_dict()
    for epoch, expected in ((5, 5), (2, 2), (None, 2)):
        assert flat(loader(state=ended, epoch=epoch)) == order(expected), (case, epoch)
    if every == 1:
        last_step = saved(loader(epoch=1), -(-N // size))
        assert flat(loader(state=last_step, epoch=1)) == [], case
        assert flat(loader(state=last_step, epoch=2)) == order(2), case
    if not workers:
        asked = loader()
        asked.state_dict()
        asked.sampler.set_epoch(5)
        assert flat(asked) == order(5), case
"""


def test_annbatchs_loader_delivers_the_rows_that_were_drawn(project):
    done = python_for("annbatch==0.3.1")(project.write("client.py", INTO_ANNBATCH))
    assert done.returncode == 0, done.stderr


def test_index_batches_resume_exactly_under_a_stateful_dataloader(project):
    done = python_for("torchdata==0.11.0")(project.write("client.py", INTO_TORCHDATA))
    assert done.returncode == 0, done.stderr


def test_the_elastic_sampler_resumes_on_other_ranks_under_a_stateful_dataloader(project):
    done = python_for("torchdata==0.11.0")(project.write("client.py", ELASTIC_INTO_TORCHDATA))
    assert done.returncode == 0, done.stderr
