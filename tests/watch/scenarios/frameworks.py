"""A small, ordinary script for each framework. `fault` puts one in; `stop_at` saves and stops."""

import lightning
import pyarrow
import torch
from accelerate import Accelerator, DataLoaderConfiguration
from accelerate.utils import set_seed
from torch.utils.data import DataLoader, DistributedSampler, random_split
from torchdata.stateful_dataloader import StatefulDataLoader
from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler
from toys import BATCH, Jitter, Learner, N, Net, Points, Stream, noise, place, seeded, weights_of
from transformers import Trainer, TrainerCallback, TrainingArguments


def splits(fault, is_stream=False, streams_by_rank=False):
    data = Points(N + 50, transform=Jitter() if fault == "cloned" else noise)
    train, val = random_split(data, [N, 50], seeded(place()[0] if fault == "leak" else 0))
    if is_stream:
        train = Stream(
            train, streams_by_rank != (fault == "sharded twice"), by_worker=fault != "same workers"
        )
    return train, val


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Net()

    def training_step(self, batch):
        return self.net(**batch)["loss"]

    def validation_step(self, batch):
        self.log("loss", self.net(**batch)["loss"], sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def with_lightning(fault="", stop_at=-1, resumes_from=None, workers=0, is_stateful=False, **options):
    lightning.seed_everything(0, workers=True)
    (train, val), model, (rank, world_size) = splits(fault), Module(), place()
    order = {"sampler": range(rank, N, world_size)} if fault == "sharded twice" else {"shuffle": True}
    if is_stateful:
        order = {"sampler": StatefulDistributedSampler(train, world_size, rank)}
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=world_size,
        strategy="ddp" if world_size > 1 else "auto",
        max_epochs=3,
        max_steps=stop_at,
        use_distributed_sampler=fault != "same ranks",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=lightning.pytorch.callbacks.ModelCheckpoint(
            ".", "last", every_n_train_steps=max(0, stop_at)
        ),
        **options,
    )
    loader = (StatefulDataLoader if is_stateful else DataLoader)(train, BATCH, num_workers=workers, **order)
    scored = DataLoader(val, BATCH, drop_last=fault == "tail")
    trainer.fit(model, loader, scored, ckpt_path=resumes_from)
    return weights_of(model)


def with_fabric():
    fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
    fabric.launch()
    (train, val), net = splits(""), Net()
    model, optimizer = fabric.setup(net, torch.optim.SGD(net.parameters(), lr=0.1))
    loader, scored = fabric.setup_dataloaders(DataLoader(train, BATCH, shuffle=True), DataLoader(val, BATCH))
    for _ in range(2):
        for batch in loader:
            fabric.backward(model(**batch)["loss"])
            optimizer.step()
        with torch.no_grad():
            for batch in scored:
                model(**batch)


def with_accelerate(fault="", stop_at=None, done=0, workers=0, is_stream=False, accumulates=1, **options):
    configuration = DataLoaderConfiguration(use_seedable_sampler=True, **options)
    accelerator = Accelerator(
        cpu=True, dataloader_config=configuration, gradient_accumulation_steps=accumulates
    )
    set_seed(place()[0] if fault == "shuffled apart" else 0)
    (train, val), net = splits(fault, is_stream), Net()
    order = {"sampler": DistributedSampler(train)} if fault == "sharded twice" and not is_stream else {}
    loader = DataLoader(train, BATCH, shuffle=not is_stream and not order, num_workers=workers, **order)
    scored = DataLoader(val, BATCH, drop_last=fault == "tail")
    model, optimizer, scored = accelerator.prepare(net, torch.optim.SGD(net.parameters(), lr=0.1), scored)
    loader = loader if fault == "same ranks" else accelerator.prepare(loader)
    if done:
        accelerator.load_state("state")
    for epoch in range(done // len(loader) if done else 0, 3):
        if fault in ("", "one order", "early") and not is_stream:
            loader.set_epoch(0 if fault == "one order" else epoch)
        skipped = done % len(loader) - (fault == "early") if done and epoch == done // len(loader) else 0
        for step, batch in enumerate(
            accelerator.skip_first_batches(loader, skipped) if skipped else loader, 1
        ):
            with accelerator.accumulate(model):
                accelerator.backward(model(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
            if stop_at and epoch * len(loader) + step == stop_at:
                accelerator.save_state("state")
                return None
        for batch in scored:
            with torch.no_grad():
                accelerator.gather_for_metrics(model(**batch)["logits"])
    return weights_of(net)


class Stop(TrainerCallback):
    def on_save(self, args, state, control, **_):
        control.should_training_stop = True


def with_transformers(fault="", stop_at=None, resumes_from=None, is_stream=False, **options):
    torch.manual_seed(0)
    train, val = splits(fault, is_stream)
    arguments = TrainingArguments(
        "out",
        use_cpu=True,
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH,
        eval_strategy="epoch",
        save_strategy="steps" if stop_at else "no",
        save_steps=stop_at or 500,
        remove_unused_columns=False,
        disable_tqdm=True,
        dataloader_drop_last=fault == "tail",
        **options,
    )
    trainer = Trainer(Net(), arguments, train_dataset=train, eval_dataset=val, callbacks=[Stop()])
    trainer.train(resumes_from)
    return weights_of(trainer.model)


class Tabled:
    """As the datasets library holds its rows: in a table, and maybe with another that chooses among them."""

    def __init__(self, table, chosen=None):
        self.table, self.chosen = table, chosen and pyarrow.table({"row": list(chosen)})

    def __len__(self):
        return len(self.chosen or self.table)

    def __getitem__(self, i):
        (row,) = self.table.slice(self.chosen[0][i].as_py() if self.chosen else i, 1).to_pylist()
        return {"x": torch.tensor(row["x"]), "labels": row["labels"]}


def with_arrow(cut=""):
    rank, world_size = place()
    data = Points(seed=rank if "made up" in cut else 0)
    table = pyarrow.table({"x": data.x.tolist(), "labels": data.y.tolist()})
    chosen = {
        "stride": range(rank, N, world_size),
        "shuffle": torch.randperm(N, generator=seeded(rank)).tolist(),
    }
    if "mapped" in cut:
        with pyarrow.ipc.new_stream(f"table{rank}", table.schema) as file:
            file.write_table(table, max_chunksize=10)
        table = pyarrow.ipc.open_stream(pyarrow.memory_map(f"table{rank}")).read_all()
    size = N // world_size
    train = Tabled(table.slice(rank * size, size) if "slice" in cut else table, chosen.get(cut))
    scored = DataLoader(Points(40, seed=9), BATCH)
    Learner().fit(DataLoader(train, BATCH, sampler=DistributedSampler(train)), evaluation=[scored])


def with_torchdata(stop_at=None, workers=0, fault="", is_stream=False):
    (rank, world_size), learner = place(), Learner()
    source = Stream(Points()) if is_stream else StatefulDistributedSampler(Points(), world_size, rank)
    data, order = (source, {}) if is_stream else (source.dataset, {"sampler": source})
    loader = StatefulDataLoader(data, BATCH, num_workers=workers, **order)
    first = step = 0
    if not stop_at:
        state = torch.load(f"{0 if fault == 'one state' else rank}.pt", weights_only=False)
        first = state["epoch"] + (fault == "next epoch")
        loader.load_state_dict(state["loader"])
    for epoch in range(first, 4):
        source.set_epoch(epoch)
        for batch in loader:
            learner.step(batch)
            if (step := step + 1) == stop_at:
                torch.save({"epoch": epoch, "loader": loader.state_dict()}, f"{rank}.pt")
                return
