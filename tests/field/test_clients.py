"""The reference inside other people's loaders."""

from installing import python_for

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
"""


def test_annbatchs_loader_delivers_the_rows_that_were_drawn(project):
    done = python_for("annbatch==0.3.1")(project.write("client.py", INTO_ANNBATCH))
    assert done.returncode == 0, done.stderr


def test_index_batches_resume_exactly_under_a_stateful_dataloader(project):
    done = python_for("torchdata==0.11.0")(project.write("client.py", INTO_TORCHDATA))
    assert done.returncode == 0, done.stderr
