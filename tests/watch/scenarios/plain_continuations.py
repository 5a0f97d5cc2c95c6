"""Rows of one split that go on from rows of the other: windows of a series, and users' histories."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from toys import finds, gives, seeded

LONGEST, N_ITEMS = 50, 2000


def fit(model, trained, scored, epochs=2):
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    training = DataLoader(TensorDataset(*trained), 32, shuffle=True)
    evaluation = DataLoader(TensorDataset(*scored), 32)
    for _ in range(epochs):
        for batch in training:
            model(batch[0]).mean().backward()
            optimizer.step()
        with torch.no_grad():
            for batch in evaluation:
                model(batch[0])


def forecast(trained, scored, epochs=2):
    fit(nn.Linear(trained.shape[-1], 1), [trained], [scored], epochs)


def windows(n, width, *features, stride=1):
    return torch.randn(n, *features, generator=seeded(0)).cumsum(0).unfold(0, width, stride)


def at_random(rows):
    return rows[torch.randperm(len(rows), generator=seeded(1))].split(len(rows) * 4 // 5)


@gives("t:ppsss e:psu")
def one_deals_windows_at_random():
    forecast(*at_random(windows(1200, 12)), epochs=6)


@gives("t:ppsss e:psu")
def one_deals_windows_of_several_readings_at_random():
    forecast(*at_random(windows(800, 48, 7).transpose(1, 2)))


@gives("t:ppsss e:psu")
def one_deals_windows_that_overlap_by_half_at_random():
    forecast(*at_random(windows(80_000, 128, 3, stride=64)))


@gives("t:ppsss e:psp")
def one_scores_the_last_window_of_each_series():
    rows = windows(40, 24, 100)
    forecast(rows[:-1].flatten(0, 1), rows[-1])


@gives("t:ppsss e:psp")
def one_scores_a_block_in_the_middle():
    rows = windows(1500, 48)
    forecast(torch.cat([rows[:600], rows[900:]]), rows[600:900])


@gives("t:ppsss e:psp")
def one_has_rows_of_word_vectors():
    words = torch.multinomial(1 / torch.arange(1.0, 501), 8000, True, generator=seeded(0)).view(-1, 8)
    forecast(*at_random(torch.randn(500, 100, generator=seeded(0))[words]))


def padded(histories, side):
    rows = [history[-LONGEST:] for history in histories]
    sides = ((LONGEST - len(row), 0) if side == "left" else (0, LONGEST - len(row)) for row in rows)
    return torch.stack([nn.functional.pad(row, pads) for row, pads in zip(rows, sides, strict=True)])


def recommend(side, shortest, longest, n_leaked=0, epochs=2):
    """Trains on each history but its last item, and scores that one."""
    sizes = torch.randint(shortest, longest, (600,), generator=seeded(0)).tolist()
    histories = torch.randint(1, N_ITEMS, (sum(sizes),), generator=seeded(0)).split(sizes)
    known = [history if user < n_leaked else history[:-1] for user, history in enumerate(histories)]
    trained = padded([items[:-1] for items in known], side), padded([items[1:] for items in known], side)
    fit(nn.Embedding(N_ITEMS, 1), trained, [padded([items[:-1] for items in histories], side)], epochs)


@gives("t:ppsss e:psS")
def one_holds_out_the_last_item_of_long_histories():
    recommend("left", 60, 200)


@gives("t:ppsss e:psu")
def one_holds_out_the_last_item_of_histories_padded_at_their_end():
    recommend("right", 8, 60, epochs=12)


@finds("disjoint-splits", "were trained on")
def one_trains_on_the_held_out_item_of_some_histories():
    recommend("right", 8, 40, n_leaked=300)
