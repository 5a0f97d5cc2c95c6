"""One script that saves and resumes in several ways, rightly and wrongly."""

import copy
import json
import os
import pickle
import queue
import shutil
import signal
import threading
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    Subset,
    WeightedRandomSampler,
    random_split,
)
from toys import BATCH, Learner, N, Points, Stream, place, seeded


def save(state, form):
    if form == "renamed":
        torch.save(state, "draft.pt")
        os.replace("draft.pt", "state")
    elif form == "copied":
        torch.save(state, "first.pt")
        shutil.copy("first.pt", "state")
    elif form == "json":
        Path("state").write_text(json.dumps(state))
    else:
        with open("state", "wb") as file:
            pickle.dump(state, file)


def load(form):
    if form in ("renamed", "copied"):
        return torch.load("state")
    return (json if form == "json" else pickle).loads(Path("state").read_bytes())


def train(save_at=None, stop_at=None, fault="", form="renamed", feed="sampler", accumulates=1, data_seed=0):
    rank, world_size = place()
    data, generator, learner = Points(seed=data_seed), seeded(0), Learner()
    source = Stream(data) if feed == "stream" else DistributedSampler(data, world_size, rank)
    options = {"sampler": WeightedRandomSampler(torch.ones(N), N // world_size, generator=generator)}
    options = {"stream": {}, "weights": options}.get(feed, {"sampler": source})
    loader = DataLoader(source if feed == "stream" else data, BATCH, **options)
    state = {"epoch": 0, "done": 0, "step": 0} if save_at else load(form)
    first, step = state["epoch"] + (fault == "next epoch"), state["step"]
    done = {"restart": 0, "next epoch": 0, "early": state["done"] - 1, "late": state["done"] + 1}.get(
        fault, state["done"]
    )
    for epoch in range(first, 4):
        shift = {"from zero": -first, "skips an epoch": epoch > first}.get(fault, 0)
        source.set_epoch(epoch + shift)
        generator.manual_seed(2 * epoch + rank)
        held = []
        rest = (
            DataLoader(Subset(data, list(source)[done * BATCH :]), BATCH) if feed == "rest" and done else None
        )
        for at, batch in enumerate(rest, done) if rest else enumerate(loader):
            if at < done:
                continue
            held.append(batch)
            if (at + 1) % accumulates == 0:
                learner.step(*held)
                held = []
            step += 1
            if step == save_at and rank == 0:
                save({"epoch": epoch, "done": at + 1, "step": step}, form)
            if step == stop_at and form == "pickle":
                os.kill(os.getpid(), signal.SIGKILL)
            if step == stop_at:
                return
        done = done if fault == "sticks" else 0


def job(dies_at=None, fault="", saver="torch", every=5):
    """It goes on from its checkpoint on any number of ranks, and is killed at a given step."""
    rank, world_size = place()
    data, learner, saving = Points(240), Learner(), None
    state = {"model": learner.net.state_dict(), "rows": torch.tensor(0)}
    if Path("checkpoint").exists():
        state = (
            torch.load("checkpoint")
            if saver == "torch"
            else (dcp.load(state, checkpoint_id="checkpoint"), state)[1]
        )
        learner.net.load_state_dict(state["model"])
    first, done = divmod(int(state["rows"]), len(data))
    done, step = {"forgets": 0, "ahead": done and done + 2 * BATCH}.get(fault, done), 0
    for epoch in range(first, 3):
        for number, batch in enumerate(
            DataLoader(data, BATCH, sampler=RestOfEpoch(len(data), epoch, done)), 1
        ):
            learner.step(batch)
            state["rows"] = torch.tensor(
                epoch * len(data) + min(len(data), done + number * BATCH * world_size)
            )
            if (step := step + 1) % every == 0 and saver == "async":
                saving and saving.result()
                # torch 2.4 copies no tensor on the CPU, and so would save the weights of a later step.
                saving = dcp.async_save(copy.deepcopy(state), checkpoint_id="checkpoint")
            elif step % every == 0 and not rank:
                torch.save(state, "checkpoint")
            if step == dies_at:
                saver == "async" and saving.result()
                world_size > 1 and torch.distributed.barrier()
                os.kill(os.getpid(), signal.SIGKILL)
        done = done if fault == "sticks" else 0


class RestOfEpoch:
    def __init__(self, n, epoch, done):
        self.n, self.seed, self.done = n, epoch, done

    def __iter__(self):
        rank, world_size = place()
        return iter(
            torch.randperm(self.n, generator=seeded(self.seed))[self.done :][rank::world_size].tolist()
        )


class Packed(IterableDataset):
    """An endless stream of packed documents, which can say where it is."""

    def __init__(self, document=0, buffer=()):
        self.document, self.buffer = document, buffer
        self.corpus = torch.randint(200, (2000, 40), generator=seeded(0))

    def __iter__(self):
        while True:
            while len(self.buffer) < 64:
                tokens = self.corpus[self.document, : 20 + self.document % 17]
                self.buffer, self.document = (*self.buffer, *tokens.tolist()), self.document + 1
            row, self.buffer = self.buffer[:64], self.buffer[64:]
            yield torch.tensor(row)


def packed(shift=None, goes_on=10):
    document, buffer = (0, ()) if shift is None else torch.load("state")
    stream, model = Packed(document + (shift or 0), () if shift else buffer), torch.nn.Embedding(200, 2)
    for step, tokens in zip(range(1, 41 + goes_on), DataLoader(stream, 4), strict=False):
        model(tokens).sum().backward()
        if step == 40 and shift is None:
            torch.save((stream.document, stream.buffer), "state")


def windows(seed):
    """It has no loader, saves only its weights, and draws each batch at random."""
    corpus, model = torch.randint(200, (100_000,), generator=seeded(0)), torch.nn.Embedding(200, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, weight_decay=0.1)
    if Path("state").exists():
        model.load_state_dict(torch.load("state"))
    torch.manual_seed(seed)
    for _ in range(20):
        model(corpus.unfold(0, 32, 1)[torch.randint(len(corpus) - 32, (BATCH,))]).sum().backward()
        optimizer.step()
    torch.save(model.state_dict(), "state")


def behind_a_thread(off=None):
    """The whole loop runs in a thread, and another reads far ahead of it."""

    def loop():
        done = 0 if off is None else torch.load("state") + off
        data, learner, batches = Points(800), Learner(), queue.Queue(24)
        loader = DataLoader(data, BATCH, sampler=list(DistributedSampler(data, 1, 0))[BATCH * done :])
        threading.Thread(target=lambda: [*map(batches.put, loader), batches.put(None)], daemon=True).start()
        for step, batch in enumerate(iter(batches.get, None), 1):
            learner.step(batch)
            if off is None and step == 40:
                return torch.save(step, "state")

    (thread := threading.Thread(target=loop)).start()
    thread.join()


def trains_or_scores(first_scored=None):
    learner = Learner()
    if first_scored is None:
        learner.fit(DataLoader(Points(400, rows=slice(300)), BATCH, shuffle=True), 1)
        return torch.save(learner.net.state_dict(), "weights")
    learner.net.load_state_dict(torch.load("weights"))
    return learner.score(DataLoader(Points(400, rows=slice(first_scored, first_scored + 100)), BATCH))


def split_and_go_on(split_seed, loads=True):
    learner, epoch = Learner(), int(Path("weights").exists())
    if epoch and loads:
        learner.net.load_state_dict(torch.load("weights"))
    trained, scored = random_split(Points(), [200, 50], seeded(split_seed))
    learner.fit(
        DataLoader(trained, BATCH, shuffle=True, generator=seeded(epoch)), 1, [DataLoader(scored, BATCH)]
    )
    torch.save(learner.net.state_dict(), "weights")


def reordered(first, stop, seed):
    """It is seen to draw no random number, and saves after each epoch."""
    model, rows = torch.nn.Linear(6, 2), Points(256).x
    if first:
        model.load_state_dict(torch.load("state"))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for order in [torch.randperm(256, generator=seeded(seed + at)) for at in range(stop - first)]:
        for chosen in order.split(BATCH):
            model(rows[chosen]).square().mean().backward()
            optimizer.step()
        torch.save(model.state_dict(), "state")


def in_smaller_parts(first, stop):
    """It has no loader, and takes each batch in two halves after its restart."""
    model, rows = torch.nn.Linear(6, 2), Points(640).x
    if first:
        model.load_state_dict(torch.load("state"))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for epoch, at in (divmod(step, 20) for step in range(first, stop)):
        optimizer.zero_grad()
        for part in torch.randperm(640, generator=seeded(epoch)).split(32)[at].chunk(2 if first else 1):
            model(rows[part]).square().mean().backward()
        optimizer.step()
    torch.save(model.state_dict(), "state")
