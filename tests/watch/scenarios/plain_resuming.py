"""One script that saves and resumes in several ways, rightly and wrongly."""

import json
import os
import pickle
import shutil
import signal
from pathlib import Path

import torch
from torch.utils.data import DataLoader, DistributedSampler, Subset, WeightedRandomSampler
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
