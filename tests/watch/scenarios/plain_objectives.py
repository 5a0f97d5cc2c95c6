"""Loops whose objective asks for more than one call and one update for each batch."""

import itertools

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split
from toys import BATCH, Learner, Points, Stream, finds, gives, place, seeded


def cache_gradients(seed_of):
    model, rows = nn.Linear(6, 3), Points(512).x
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for epoch in range(3):
        torch.manual_seed(seed_of(epoch))
        for batch in rows[torch.randperm(512)].split(64):
            with torch.no_grad():
                cached = torch.cat([model(chunk) for chunk in batch.split(16)])
            optimizer.zero_grad()
            for chunk in batch.split(16):
                (model(chunk) @ cached.T).logsumexp(1).mean().backward()
            optimizer.step()


@gives("t:ppsss")
def one_batch_is_seen_without_gradients_and_then_with_them():
    cache_gradients(lambda epoch: epoch)


@finds("epochs", "have one order")
def one_order_under_cached_gradients():
    cache_gradients(lambda epoch: 0)


@gives("t:SSsss")
def one_optimizer_clears_gradients_between_its_own_moves():
    model, data = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 1)), Points()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=10, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := (model(data.x) - data.x.prod(1, keepdim=True)).square().mean()).backward()
        return loss

    for _ in range(5):
        optimizer.step(closure)


def learn_ratings(scored):
    class Factors(nn.Embedding):
        def forward(self, user, item):
            return (super().forward(user) * super().forward(item + 40)).sum(1)

    model, pairs = Factors(90, 2), torch.cartesian_prod(torch.arange(40), torch.arange(50))
    rated = pairs[torch.randperm(2000, generator=seeded(0))]
    loader = DataLoader(TensorDataset(*rated[:600].T), 32, shuffle=True)
    for batch in itertools.chain(loader, loader):
        model(*batch).sum().backward()
    with torch.no_grad():
        for batch in DataLoader(TensorDataset(*scored(pairs, rated).T), 50):
            model(*batch)


@gives("t:ppsss e:psS")
def one_full_ranking_scores_every_item_for_each_user():
    learn_ratings(lambda pairs, rated: pairs)


@finds("disjoint-splits", "100 of 200")
def one_half_of_the_scored_ratings_was_trained_on():
    learn_ratings(lambda pairs, rated: rated[500:700])


def learn_tasks(shuffles):
    learner = Learner()
    loaders = [DataLoader(Points(n, seed=n), BATCH, shuffle=shuffles(n)) for n in (400, 48)]
    for _ in range(3):
        for loader in loaders:
            for batch in loader:
                learner.step(batch)


@gives("t:ppssp t:ppsss")
def one_line_builds_a_loader_for_each_task():
    learn_tasks(lambda n: True)


@finds("epochs", "passes stop early")
def one_task_takes_the_first_batch_of_a_new_pass_in_each_step():
    learner = Learner()
    large, small = [DataLoader(Points(n, seed=n), BATCH, shuffle=n > 100) for n in (400, 96)]
    for batch in itertools.chain(large, large):
        learner.step(batch)
        learner.step(next(iter(small)))


@gives("t:ppsss e:ssu e:ssp")
def one_decorated_helper_scores_both_splits_with_no_loader():
    model, rows = nn.Linear(6, 1), Points(600).x

    @torch.no_grad()
    def score(chosen):
        return sum(model(batch).sum() for batch in chosen.split(50))

    for _ in range(3):
        for batch in rows[torch.randperm(400)].split(20):
            model(batch).sum().backward()
        score(rows[:100])
        score(rows[400:])


@finds("epochs", "epochs 0 and 1 have one order")
def one_of_two_tasks_has_one_order():
    learner, generators = Learner(), [seeded(0), seeded(0)]
    tasks = zip((Points(96), Points(160, seed=1)), generators, strict=True)
    loaders = [DataLoader(data, BATCH, shuffle=True, generator=generator) for data, generator in tasks]
    for _ in range(2):
        generators[1].manual_seed(7)
        for batch in itertools.chain(*loaders):
            learner.step(batch)


@finds("disjoint-splits", "were trained on")
def one_table_of_categories_is_split_twice():
    model = nn.Embedding(32, 2)
    data = TensorDataset(*(torch.randint(n, (2000,), generator=seeded(n)) for n in (24, 7)))
    trained, scored = (random_split(data, [1500, 500], seeded(at))[at] for at in (0, 1))
    for hour, day in DataLoader(trained, 50, shuffle=True):
        model(torch.stack([hour, day + 24], 1)).sum().backward()
    with torch.no_grad():
        for hour, day in DataLoader(scored, 50):
            model(torch.stack([hour, day + 24], 1))


@gives("t:pppsp")
def two_shards_of_a_trunk_feed_one_head():
    torch.manual_seed(0)
    head, loader = nn.Linear(4, 1), DataLoader(Points(), BATCH, shuffle=True, generator=seeded(0))
    torch.manual_seed(1 + place()[0])
    trunk = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 4))
    optimizer = torch.optim.SGD([*trunk.parameters(), *head.parameters()], 0.01)
    for batch in itertools.chain(loader, loader):
        optimizer.zero_grad()
        hidden = trunk(batch["x"])
        torch.distributed.all_reduce(hidden.data)
        head(hidden).square().mean().backward()
        optimizer.step()


@gives("t:pSpss")
def two_ranks_take_turns_and_call_the_model_four_times_for_a_batch():
    learner, stream = Learner(), Stream(Points(1280), by_rank=False, shuffle=False)
    for batch in itertools.islice(DataLoader(stream, BATCH), place()[0], None, 2):
        learner.step(*[batch] * 4)
