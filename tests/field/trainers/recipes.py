"""Runs a recipe of docs/reference.md on two ranks, with two crashes."""

import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist

from samplercheck.reference import ElasticSampler

PAGE = Path(__file__).parents[3] / "docs/reference.md"
ROWS = range(24)  # three steps an epoch


class Crash(Exception):
    pass


def flat(batches):
    return [int(row) for batch in batches for row in np.ravel(batch)]


def order(epoch):
    sampler = ElasticSampler(ROWS, 1, 0)
    sampler.set_epoch(epoch)
    return list(sampler)


def check_stops(build, needs_track=False):
    """Stop three epochs at several steps, and resume after a look at one batch. `build` makes the loader."""

    def run(is_tracked, stop=None, state=None):
        rows, loader = [], build(sampler := ElasticSampler(ROWS, 1, 0))
        if state:
            sampler.load_state_dict(state)
            next(iter(loader), None)
        for epoch in range(state["epoch"] if state else 0, 3):
            sampler.set_epoch(epoch)
            for batch in sampler.track(loader) if is_tracked else loader:
                rows += flat([batch])
                if len(rows) == stop:
                    return rows + run(is_tracked, state=sampler.state_dict())
        return rows

    for stop in (4, 20, 24, 32):  # the first batch, the last but one, the last, and a later epoch
        assert run(True, stop) == order(0) + order(1) + order(2), stop
        if needs_track:
            with pytest.raises(ValueError, match=r"sampler\.track"):
                run(False, stop)
        else:
            assert run(False, stop) == order(0) + order(1) + order(2), stop


def on_two_ranks(function):
    def rank_main(rank, store):
        place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        os.environ.update(place, MASTER_ADDR="127.0.0.1", OMP_NUM_THREADS="1")
        dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
        function()

    torch.multiprocessing.start_processes(
        rank_main, (Path(tempfile.mkdtemp(dir=Path.cwd()), "store"),), 2, start_method="fork"
    )


def check_recipe(heading, launch=on_two_ranks, names=lambda train: {}):
    (code,) = re.findall(rf"### {heading}\n.*?```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))

    def run(steps):
        left = iter(range(steps))

        def train(batch):
            dist.barrier()  # as a step of DDP would, so that the last checkpoint is whole
            if next(left, None) is None:
                raise Crash
            with (folder / str(dist.get_rank())).open("a") as log:
                print(*batch.tolist(), file=log)

        given = {"dataset": ROWS, "train": train, "checkpoint": folder / "checkpoint", **names(train)}
        try:
            exec(code, given | {"__name__": "recipe"})
        except Crash:
            pass
        except torch.multiprocessing.ProcessRaisedException as error:
            assert "Crash" in str(error), error

    for steps in (4, 2, 99):  # in the middle of an epoch, on its last batch, and never
        launch(lambda steps=steps: run(steps))
    logs = [(folder / str(rank)).read_text().splitlines() for rank in range(2)]
    trained = [sorted(map(int, f"{one} {other}".split())) for one, other in zip(*logs, strict=True)]
    assert trained == [sorted(order(epoch)[at : at + 8]) for epoch in range(3) for at in (0, 8, 16)], trained
