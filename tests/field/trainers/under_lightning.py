import tempfile

import pytest
import pytorch_lightning as pl
import torch
import torch.distributed as dist
from lightning_fabric import Fabric
from lightning_fabric.utilities.distributed import DistributedSamplerWrapper
from recipes import ROWS, check_recipe, check_stops, flat, on_two_ranks, order
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from samplercheck.reference import DistributedEvaluationSampler, ElasticSampler, IndexBatches, RandomSampler

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


class Model(pl.LightningModule):
    def __init__(self, step):
        super().__init__()
        self.layer, self.step = torch.nn.Linear(1, 1), step

    def training_step(self, batch, _):
        self.step(batch)
        return self.layer(batch.float()[:, None]).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0)


check_recipe("Lightning", lambda run: run(), lambda train: {"Model": lambda: Model(train)})


class Sharded(Model):
    """Each loader gives every row once over the ranks, in one batch a rank."""

    def train_dataloader(self):
        assert len(list(ElasticSampler(ROWS, 1, 0))) == 24  # no loader reads this one
        return DataLoader(ROWS, 24, sampler=ElasticSampler(ROWS))

    def val_dataloader(self):
        return DataLoader(ROWS, 24, sampler=DistributedEvaluationSampler(ROWS, 2, self.global_rank))

    def validation_step(self, batch, _):
        self.step(batch)


def check_whole(batch):
    dist.all_gather_object(shares := [None, None], batch.tolist())
    assert sorted(flat(shares)) == list(ROWS), shares


pl.Trainer(devices=2, strategy="ddp_fork", max_epochs=1, enable_checkpointing=False, **QUIET).fit(
    Sharded(check_whole)
)
with pytest.raises(torch.multiprocessing.ProcessRaisedException, match="every rank would read every row"):
    pl.Trainer(devices=2, strategy="ddp_fork", max_epochs=1, enable_checkpointing=False, **QUIET).fit(
        Model(print), DataLoader(ROWS, 24, sampler=ElasticSampler(ROWS, 1, 0))
    )
with pytest.raises(ValueError, match="use_distributed_sampler=False"):
    list(DataLoader(ROWS, sampler=DistributedSamplerWrapper(ElasticSampler(ROWS, 2, 0), 2, 0)))


def fit(loader, start=None, *savers):
    seen = []
    trainer = pl.Trainer(max_epochs=3, callbacks=list(savers), enable_checkpointing=bool(savers), **QUIET)
    trainer.fit(Model(seen.append), loader, ckpt_path=start)
    return flat(seen)


def refusal(loader, start):
    # Where a loader fails as it starts, Lightning's teardown raises an error of its own on top.
    with pytest.raises((ValueError, RuntimeError)) as caught:
        fit(loader, start)
    return f"{caught.value} {caught.value.__context__}"


def elastic(kind, workers, ranks=1):
    return kind(ROWS, 8, sampler=ElasticSampler(ROWS, ranks, 0), num_workers=workers)


def chunked(kind, workers):
    return kind(ROWS, batch_sampler=IndexBatches(RandomSampler(2, 4, 8, rng=0), 24), num_workers=workers)


for build in (elastic, chunked):
    for kind in (DataLoader, StatefulDataLoader):
        for workers in (0, 1):
            folder = tempfile.mkdtemp(dir=".")
            by_epoch = pl.callbacks.ModelCheckpoint(folder, "{epoch}", save_top_k=-1)
            by_step = pl.callbacks.ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=2)
            whole = fit(build(kind, workers), None, by_epoch, by_step)
            assert build is chunked or whole == order(0) + order(1) + order(2)
            for name, done in (("epoch=0", 24), ("step=4", 32), ("step=6", 48)):
                loader, start = build(kind, workers), f"{folder}/{name}.ckpt"
                if (build, kind, name) == (elastic, DataLoader, "step=4"):
                    assert "rows would be lost" in refusal(loader, start)
                    loader.sampler.load_state_dict(loader.sampler.state_dict() | {"epoch": 1, "position": 8})
                if (build, kind, name) == (elastic, StatefulDataLoader, "step=4"):
                    assert "no more devices" in refusal(elastic(kind, workers, ranks=2), start)
                assert fit(loader, start) == whole[done:], (build, kind, workers, name)


def in_fabric(loader):
    return Fabric(accelerator="cpu", devices=1).setup_dataloaders(loader)


check_stops(lambda sampler: in_fabric(DataLoader(ROWS, 4, sampler=sampler)))
check_stops(lambda sampler: in_fabric(DataLoader(ROWS, 4, sampler=sampler, num_workers=1)))

# Fabric's count of epochs starts at 0 in every launch. It gives way to a choice, and goes on from there.
for build, chooser in ((elastic, "sampler"), (chunked, "batch_sampler")):
    counted, chosen = in_fabric(build(DataLoader, 0)), in_fabric(build(DataLoader, 0))
    epochs = [flat(counted) for _ in range(4)]
    assert len(set(map(tuple, epochs))) == 4
    getattr(chosen, chooser).set_epoch(2)
    assert [flat(chosen), flat(chosen)] == epochs[2:], chooser


def refuse_one_replica():
    with pytest.raises(ValueError, match="every rank would read every row"):
        list(in_fabric(elastic(DataLoader, 0)))


on_two_ranks(refuse_one_replica)
