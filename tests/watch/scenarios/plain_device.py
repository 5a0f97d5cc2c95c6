"""Loops whose tensors lie on a device that is some steps behind, and steps that are replayed as a graph."""

import os
import signal
import sys
from importlib import import_module

import numpy as np
import torch
from device import a_device
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from toys import BATCH, Points, finds, gives, seeded

from samplercheck import watched


def learn(batches, scored=(), width=6, is_killed=False):
    model = nn.Sequential(nn.Flatten(), nn.Linear(width, 2))
    with a_device(model) as device:
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for rows in batches:
            model(device.moved(rows)).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            device.step()
        if is_killed:
            device.wait()
            model(device.moved(rows)).square().mean().backward()
            os.kill(os.getpid(), signal.SIGKILL)
        with torch.no_grad():
            for rows in scored:
                model(device.moved(rows))


def shuffled(rows, seeds):
    for seed in seeds:
        for chosen in torch.randperm(len(rows), generator=seeded(seed)).split(BATCH):
            yield rows[chosen]


@gives("t:ppsss")
def one_shuffles_onto_the_device():
    learn(shuffled(Points(256).x, range(3)))


@finds("epochs", "have one order")
def one_shuffles_with_one_seed_onto_the_device():
    learn(shuffled(Points(256).x, [0] * 3))


def with_draws(rows, draw):
    for part in rows.split(BATCH) * 2:
        draw()
        yield part


@gives("t:pSsss")
def one_draws_negatives_for_batches_in_order():
    learn(with_draws(Points(256).x, lambda: torch.randint(1000, (BATCH,))))


@gives("t:pSsss")
def one_draws_negatives_from_a_generator_of_its_own():
    generator = seeded(0)
    learn(with_draws(Points(256).x, lambda: torch.randint(1000, (BATCH,), generator=generator)))


@gives("t:pSsss")
def one_draws_negatives_from_a_new_generator_in_each_step():
    seeds = iter(range(64))
    learn(with_draws(Points(256).x, lambda: torch.randint(1000, (BATCH,), generator=seeded(next(seeds)))))


@gives("t:pusss")
def one_draws_negatives_from_a_generator_that_is_out_of_sight():
    learn(with_draws(Points(256).x, Hidden().draw))


class Hidden:
    def __init__(self):
        self.slot = [[[[[[[[[seeded(0)]]]]]]]]]

    def draw(self):
        torch.randint(1000, (BATCH,), generator=self.slot[0][0][0][0][0][0][0][0][0])


@finds("epochs", "one order")
def one_draws_its_rows_with_the_step_of_the_epoch_for_a_seed():
    rows = Points(4096).x
    learn(rows[torch.randint(4096, (BATCH,), generator=seeded(step % 32))] for step in range(64))


def drawn(rows, make_generator, draw):
    for _ in range(2):
        generator = make_generator()
        for _ in range(32):
            yield rows[draw(generator)]


@finds("epochs", "one order")
def one_draws_its_rows_from_the_global_generator_after_one_seed():
    learn(drawn(Points(4096).x, lambda: torch.manual_seed(0), lambda _: torch.randint(4096, (BATCH,))))


@finds("epochs", "one order")
def one_draws_its_rows_from_a_new_generator_with_one_seed():
    learn(drawn(Points(4096).x, lambda: seeded(0), lambda own: torch.randint(4096, (BATCH,), generator=own)))


@finds("epochs", "one order")
def one_draws_its_rows_from_numpy_with_one_seed():
    learn(drawn(Points(4096).x, lambda: np.random.default_rng(0), lambda own: own.integers(4096, size=BATCH)))


def score_windows(order):
    windows = torch.randn(1024, generator=seeded(0)).unfold(0, 25, 1)[order]
    learn(shuffled(windows[:800], range(2)), windows[840:].split(BATCH), 25)


@gives("t:ppsss e:ssp")
def one_scores_later_windows_on_the_device():
    score_windows(torch.arange(1000))


@gives("t:ppsss e:ssu")
def one_scores_windows_on_the_device_after_a_random_split():
    score_windows(torch.randperm(1000, generator=seeded(1)))


@gives("t:ppsss e:ssS")
def one_has_large_rows_that_are_mostly_one_value():
    """A third differ only where they are not read, and so must not count as equal."""
    rows = torch.randn(300, 4096, generator=seeded(0))
    rows[::3, :4090] = 1
    rows[::3, 4090:] += 1
    learn(shuffled(rows[:240], range(2)), rows[240:].split(BATCH), 4096)


def killed():
    learn((x for (x,) in DataLoader(TensorDataset(Points(256).x), BATCH, shuffle=True)), is_killed=True)


def replay(feed, n_copied=None):
    model = nn.Linear(5, 2)
    with a_device(model) as device:
        optimizer, static = torch.optim.SGD(model.parameters(), 0.01), device.moved(torch.randn(BATCH, 6))

        def step():
            optimizer.zero_grad()
            model(static[:, :-1]).square().mean().backward()
            optimizer.step()

        graph = device.captured(step, model)
        for at, rows in enumerate(feed):
            if n_copied is None or at < n_copied:
                static.copy_(device.moved(rows))
            graph.replay()
            device.step()


def loaded(epochs):
    data = Points(256)
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data, 1, 0))
    for epoch in epochs:
        loader.sampler.set_epoch(epoch)
        yield from (batch["x"] for batch in loader)


@gives("t:ppssp")
def one_replays_a_graph():
    replay(loaded([0, 1]))


@finds("epochs", "have one order")
def one_replays_a_graph_on_one_order():
    replay(loaded([0, 0]))


@finds("coverage", "one and the same batch")
def one_replays_a_graph_whose_buffer_is_filled_once():
    replay(loaded([0, 1]), n_copied=1)


@gives("t:upssp")
def one_replays_a_graph_whose_buffer_is_never_filled():
    replay(loaded([0, 1]), n_copied=0)


@finds("epochs", "have one order")
def one_replays_a_graph_on_one_order_with_no_loader():
    replay(shuffled(Points(256).x, [0] * 3))


@gives("t:upsss")
def one_collates_half_of_its_rows_onto_the_device():
    model = nn.Linear(6, 2)
    with a_device(model) as device:
        loader = DataLoader(
            list(Points(256).x), BATCH, True, collate_fn=lambda rows: device.moved(torch.stack(rows[::2]))
        )
        for rows in [loader, loader]:
            for x in rows:
                model(x).sum().backward()
                device.step()


@gives("t:SSsss")
def one_repeats_its_order_on_a_device_that_cannot_be_read():
    model = nn.Linear(6, 2)
    with a_device(model) as device:
        import_module("_samplercheck.recorder.devices").WITH_EVENTS = ()
        for _ in range(2):
            for rows in watched(map(device.moved, shuffled(Points(256).x, [0]))):
                model(rows).sum().backward()


@finds("epochs", "have one order")
def one_moves_the_batches_of_a_loader_with_one_order_in_a_feed_of_its_own():
    model, data = nn.Linear(6, 2), Points(256)
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data, 1, 0))

    def moved():
        for batch in loader:
            yield device.moved(batch["x"])

    with a_device(model) as device:
        for _ in range(2):
            for rows in watched(moved()):
                model(rows).sum().backward()


def in_jax(path, keys):
    """Its batches are gathered on JAX's device, which is the GPU where there is one."""
    sys.path += path
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = import_module("jax")
    rows = jax.random.normal(jax.random.key(9), (256, 6, 200))
    for key in keys:
        order = jax.random.permutation(jax.random.key(key), 256).reshape(-1, BATCH)
        for batch in watched({"x": rows[chosen], "y": chosen % 2} for chosen in order):
            batch["x"].sum()


@gives("t:ppssp")
def one_replays_a_graph_whose_largest_input_never_changes():
    model = nn.Bilinear(16, 6, 2)
    with a_device(model) as device:
        positions, static = device.moved(torch.rand(BATCH, 16)), device.moved(torch.randn(BATCH, 6))
        graph = device.captured(lambda: model(positions, static).sum().backward(), model)
        for rows in loaded([0, 1]):
            static.copy_(device.moved(rows))
            graph.replay()
            device.step()
