"""Rows that are lost or copied between the sampler and the update, and sound loops that look like that."""

import contextlib
import copy
import functools
import itertools
import os
import random
from operator import methodcaller

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, default_collate
from toys import BATCH, Learner, Points, finds, gives, place, seeded


def batches(data=None, size=BATCH, **options):
    data = data or Points(256)
    loader = DataLoader(data, size, sampler=DistributedSampler(data, *place()[::-1]), **options)
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        yield from loader


def learn(steps):
    learner = Learner()
    for batch in steps:
        learner.step(batch)


def part(batch, rows):
    return {name: values[rows] for name, values in batch.items()}


class Unreadable(Points):
    def __init__(self, every):
        super().__init__(256)
        self.every = every

    def __getitem__(self, i):
        return super().__getitem__(i) if i % self.every else None


def without_none(items):
    return default_collate([item for item in items if item])


@gives("t:upsss")
def one_quarter_of_the_files_is_unreadable():
    learn(batches(Unreadable(4), 16, collate_fn=without_none, num_workers=2))


@gives("t:ppssp")
def one_few_files_are_unreadable():
    learn(batches(Unreadable(60), collate_fn=without_none))


@gives("t:ppssp e:usp")
def one_evaluation_leaves_unreadable_files_out():
    scored = DataLoader(Unreadable(4), BATCH, collate_fn=without_none)
    Learner().fit(DataLoader(Points(seed=1), BATCH, shuffle=True), 2, [scored])


@gives("t:upssp")
def one_collate_keeps_half():
    learn(batches(collate_fn=lambda items: default_collate(items[:4])))


def mixed_in_pairs(batch):
    return {"x": (batch["x"][:4] + batch["x"][4:]) / 2, "labels": batch["labels"][:4]}


@gives("t:ppssp")
def one_collate_mixes_pairs():
    learn(batches(collate_fn=lambda items: mixed_in_pairs(default_collate(items))))


@gives("t:ppssp")
def one_loop_mixes_pairs():
    learn(map(mixed_in_pairs, batches()))


@gives("t:ppsss")
def one_collate_packs_its_items():
    documents, model = torch.randint(1, 500, (256 * 40,), generator=seeded(0)).split(40), nn.Embedding(500, 2)
    for tokens in batches(documents, collate_fn=lambda items: torch.cat(items)[None]):
        model(tokens).sum().backward()


@gives("t:uppss")
def two_slices_by_rank_what_was_sharded():
    learn(part(batch, slice(place()[0], None, 2)) for batch in batches())


@gives("t:ppsss")
def one_batch_goes_in_uneven_parts():
    model = nn.Linear(6, 2)
    for batch in batches(size=16):
        sum(model(rows).sum() for rows in batch["x"].split([2, 14])).backward()


@gives("t:ppsss")
def one_call_takes_three_parts_of_a_batch():
    class Triplets(nn.Linear):
        def forward(self, *parts):
            return sum(map(super().forward, parts))

    model = Triplets(6, 2)
    for batch in batches(Points(252), 12):
        model(*batch["x"].split(4)).sum().backward()


def sent_by_rank_0():
    loader = DataLoader(Points(256), 2 * BATCH, shuffle=True)
    for _ in range(2):
        for batch in (
            [default_collate([Points()[0]] * 2 * BATCH) for _ in range(16)] if place()[0] else loader
        ):
            for values in batch.values():
                dist.broadcast(values, 0)
            yield batch


@finds("coverage", "the same input in every step")
def two_replicas_are_sent_one_batch():
    learn(sent_by_rank_0())


@finds("coverage", "the same input in every step")
def two_replicas_take_the_same_part_of_it():
    learn(part(batch, slice(BATCH)) for batch in sent_by_rank_0())


@gives("t:ppsss")
def two_replicas_each_take_their_part_of_it():
    learn(part(batch, slice(place()[0], None, 2)) for batch in sent_by_rank_0())


@gives("t:pppss")
def two_generators_get_one_noise_and_other_targets():
    model = nn.parallel.DistributedDataParallel(nn.Linear(4, 6))
    for batch in batches():
        torch.cdist(model(torch.randn(BATCH, 4)), batch["x"]).mean().backward()


def accumulated(clears, updates):
    learner = Learner()
    for step, batch in enumerate(batches()):
        if clears(step):
            learner.optimizer.zero_grad()
        learner.net(**batch)["loss"].backward()
        if updates(step):
            learner.optimizer.step()


@gives("t:upssp")
def one_accumulation_is_cleared_in_every_step():
    accumulated(lambda _: True, lambda step: step % 4 == 3)


@gives("t:ppssp")
def one_accumulation_is_cleared_as_it_begins():
    accumulated(lambda step: step % 4 == 0, lambda step: step % 4 == 3)


@gives("t:ppssp")
def one_first_steps_overflow():
    accumulated(lambda _: True, lambda step: step > 10 and step != 25)


class Wrapping(Points):
    def __init__(self, length, period):
        super().__init__(256)
        self.length, self.period = length, period

    def __len__(self):
        return self.length

    def __getitem__(self, i):
        return super().__getitem__(i % self.period)


@gives("t:upssp")
def one_index_wraps_too_soon():
    learn(batches(Wrapping(256, 128)))


@gives("t:ppssp")
def one_dataset_counts_its_rows_twice():
    learn(batches(Wrapping(512, 256)))


@gives("t:uSsss")
def one_slice_moves_by_one_row():
    data = Points(256)
    learn(data[step : step + BATCH] for _ in range(2) for step in range(256 // BATCH))


class Resampled(IterableDataset):
    def __init__(self):
        self.data, self.random = Points(256), random.Random(place()[0])

    def __iter__(self):
        for shard in self.random.choices(range(8), k=6):
            yield from (self.data[32 * shard + row] for row in self.random.sample(range(32), 32))


@gives("t:uppss")
def two_readers_draw_shards_with_replacement():
    Learner().fit(DataLoader(Resampled(), BATCH), 3)


@gives("t:pppss")
def two_replicas_warm_up_on_the_same_noise():
    learner = Learner()
    weights = copy.deepcopy(learner.net.state_dict())
    for _ in range(10):
        learner.step({"x": torch.randn(BATCH, 6), "labels": torch.zeros(BATCH).long()})
    learner.net.load_state_dict(weights)
    for batch in batches():
        learner.step(batch)


@gives("t:pppsp")
def two_replicas_each_reshape_their_part_of_a_batch():
    model = nn.parallel.DistributedDataParallel(nn.Linear(6, 2))
    loader = DataLoader(Points(256), BATCH, shuffle=True)
    for batch in itertools.chain(loader, loader):
        model((2 * batch["x"])[place()[0] :: 2, None]).sum().backward()


@gives("t:pSsss")
def one_draws_whole_numbers_between_slices_in_order():
    data, model = Points(256), nn.Linear(6, 2)
    for rows in data.x.split(BATCH) * 3:
        (model(rows) * torch.randint(1000, (BATCH, 1))).sum().backward()


def seeds_then_draws(x):
    random.seed(42)
    return x + random.random()


@gives("t:ppsup")
def one_transform_seeds_with_a_constant():
    learn(batches(Points(256, transform=seeds_then_draws), num_workers=2))


class SeedsOnce:
    """It seeds two generators in each worker, and draws from only one."""

    is_seeded = False

    def __call__(self, x):
        if not self.is_seeded:
            random.seed(torch.initial_seed() + 1)
            torch.manual_seed(torch.initial_seed() + 1)
            self.is_seeded = True
        return x + random.random()


@gives("t:ppspp")
def one_transform_seeds_once_in_each_worker():
    learn(batches(Points(256, transform=SeedsOnce()), num_workers=2))


def learn_once_an_epoch(keeps_losses=False, backward_in_loop=False, clears_in_loop=False):
    learner, loader = Learner(), DataLoader(Points(256), BATCH, shuffle=True)
    for _ in range(3):
        learner.optimizer.zero_grad()
        loss = 0
        for batch in loader:
            if clears_in_loop:
                learner.optimizer.zero_grad()
            loss = learner.net(**batch)["loss"] + (loss if keeps_losses else 0)
            if backward_in_loop:
                loss.backward()
        if not backward_in_loop:
            loss.backward()
        learner.optimizer.step()


@gives("t:upssp")
def one_backward_stands_after_the_loop():
    learn_once_an_epoch()


@gives("t:ppssp")
def one_backward_is_of_the_sum_of_all_losses():
    learn_once_an_epoch(keeps_losses=True)


@gives("t:upssp")
def one_step_stands_after_the_loop():
    learn_once_an_epoch(backward_in_loop=True, clears_in_loop=True)


@gives("t:ppssp")
def one_step_is_of_the_whole_epoch():
    learn_once_an_epoch(backward_in_loop=True)


def accumulate_by_slices(keeps_losses):
    learner, data, loss = Learner(), Points(256), 0
    for step, rows in enumerate(torch.randperm(256).split(BATCH)):
        loss = learner.net(**data[rows])["loss"] + (loss if keeps_losses and step % 4 else 0)
        if step % 4 == 3:
            loss.backward()
            learner.optimizer.step()
            learner.optimizer.zero_grad()


@gives("t:upsss")
def one_accumulation_calls_backward_only_for_its_last_step():
    accumulate_by_slices(keeps_losses=False)


@gives("t:ppsss")
def one_accumulation_sums_its_losses():
    accumulate_by_slices(keeps_losses=True)


@gives("t:ppssp")
def one_step_throws_a_first_prediction_away():
    learner = Learner()
    for batch in batches():
        for _ in range(3):
            loss = learner.net(**batch)["loss"]
        loss.backward()
        learner.optimizer.step()


@gives("t:upssp")
def one_transform_scales_in_place():
    learn(batches(Points(256, transform=lambda x: x.div_(2))))


@gives("t:ppssp")
def one_transform_scales_in_place_in_workers():
    learn(batches(Points(256, transform=methodcaller("div_", 2)), num_workers=1))


@gives("t:ppssp")
def one_transform_normalises_in_place():
    learn(batches(Points(256, transform=lambda x: x.sub_(x.mean()).div_(x.std()))))


@gives("t:ppssp")
def one_transform_flips_in_place():
    learn(batches(Points(256, transform=lambda x: x.copy_(x.flip(0)))))


@gives("t:ppssp")
def one_transform_works_in_place_on_rows_that_are_restored():
    data, learner = Points(256, transform=lambda x: x.div_(2)), Learner()
    for _ in range(3):
        data.x.copy_(Points(256).x)
        learner.fit(DataLoader(data, BATCH, shuffle=True), 1)


@gives("t:upsss")
def one_dataset_appends_a_token_to_its_own_lists():
    class Documents:
        def __len__(self):
            return len(self.tokens)

        def __getitem__(self, i):
            self.tokens[i].append(1)
            return torch.tensor(self.tokens[i][-8:])

    data, model = Documents(), nn.Embedding(500, 2)
    data.tokens = torch.randint(2, 500, (256, 20), generator=seeded(0)).tolist()
    for tokens in batches(data):
        model(tokens).sum().backward()


class Cut:
    """It leaves 4% of the rows out of each epoch."""

    def __init__(self, shuffles_first):
        self.shuffles_first = shuffles_first

    def __iter__(self):
        return iter((torch.randperm(1000)[:960] if self.shuffles_first else torch.randperm(960)).tolist())


@gives("t:upssp")
def one_sampler_cuts_the_same_rows_in_every_epoch():
    Learner().fit(DataLoader(Points(1000), BATCH, sampler=Cut(shuffles_first=False)))


@gives("t:ppssp")
def one_sampler_cuts_other_rows_in_each_epoch():
    Learner().fit(DataLoader(Points(1000), BATCH, sampler=Cut(shuffles_first=True)))


@gives("t:upssp")
def one_accumulation_of_changed_batches_is_cleared_in_every_step():
    learner = Learner()
    for step, batch in enumerate(batches()):
        learner.optimizer.zero_grad()
        learner.net(2 * batch["x"], 1 - batch["labels"])["loss"].backward()
        if step % 4 == 3:
            learner.optimizer.step()


class Files:
    def __init__(self, key_of):
        self.paths, self.key_of, self.cache = [f"{at // 64}/{at % 64}.png" for at in range(256)], key_of, {}

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, i):
        return self.cache.setdefault(self.key_of(self.paths[i]), Points(256)[i])


@gives("t:upssp")
def one_cache_is_keyed_by_the_name_of_the_file():
    learn(batches(Files(os.path.basename)))


@gives("t:ppssp")
def one_cache_is_keyed_by_the_path():
    learn(batches(Files(str)))


def learn_pairs(index_of):
    class Pairs(Points):
        def __getitem__(self, i):
            return self.x[index_of(i)], self.x[random.randrange(8)]

    model = nn.Linear(6, 2)
    for anchors, negatives in batches(Pairs(256)):
        (model(anchors) - model(negatives)).sum().backward()


@gives("t:upsps")
def one_index_of_a_random_pair_wraps_too_soon():
    learn_pairs(lambda i: i % 64)


@gives("t:ppsps")
def one_pair_is_drawn_whatever_the_index():
    learn_pairs(lambda _: random.randrange(256))


def learn_from_the_first(sizes):
    class First:
        def __iter__(self):
            return iter(torch.randperm(sizes.pop(0)).tolist())

    Learner().fit(DataLoader(Points(256), BATCH, sampler=First()), len(sizes))


@gives("t:ppssp")
def one_curriculum_grows_to_all_rows():
    learn_from_the_first([64, 128, 256])


@gives("t:upsss")
def one_curriculum_never_gets_to_all_rows():
    learn_from_the_first([64, 128, 192])


@gives("t:upssp")
def one_sampler_shrinks_after_a_whole_epoch():
    learn_from_the_first([256, 128, 256])


@gives("t:uSssp")
def one_enumeration_is_made_before_the_epochs():
    learner, steps = Learner(), enumerate(DataLoader(Points(256), BATCH, shuffle=True))
    for _ in range(5):
        for _, batch in steps:
            learner.step(batch)


@gives("t:ppssp e:usp")
def one_evaluation_s_iterator_is_made_before_the_epochs():
    scored = iter(DataLoader(Points(64, seed=1), BATCH))
    Learner().fit(DataLoader(Points(256), BATCH, shuffle=True), 5, [scored])


@gives("t:ppssp")
def one_queue_asks_for_a_batch_in_each_of_its_last_steps():
    learner, loader = Learner(), DataLoader(Points(256), BATCH, shuffle=True)
    for _ in range(2):
        iterator = iter(loader)
        queue = list(itertools.islice(iterator, 12))
        while queue:
            learner.step(queue.pop(0))
            queue += itertools.islice(iterator, 1)


@finds("equal-steps", "after training on 31 batches, and rank 1 waits in one more")
def two_fails_as_one_rank_skips_a_batch():
    learn(batch for step, batch in enumerate(batches()) if place()[0] or step != 5)


@gives("t:ppssp")
def one_getitem_fills_its_cache_and_asks_again():
    class Cached(Points):
        def __getitem__(self, i):
            try:
                return vars(self)[f"row {i}"]
            except KeyError:
                vars(self)[f"row {i}"] = super().__getitem__(i)
                return self[i]

    learn(batches(Cached(256)))


@gives("t:pSssp")
def one_accumulation_takes_its_batches_in_groups():
    learner = Learner()
    for group in itertools.zip_longest(*[iter(DataLoader(Points(256), BATCH, shuffle=True))] * 4):
        learner.step(*group)


@gives("t:ppssp t:pSsss")
def one_shorter_loader_of_changed_batches_is_left_out_once_it_is_dry():
    learner, shorter = Learner(), iter(DataLoader(Points(64, seed=1), BATCH, shuffle=True))
    for batch in batches():
        extra = next(shorter, None)
        learner.step(batch, *([{"x": 2 * extra["x"], "labels": 1 - extra["labels"]}] if extra else []))


@gives("t:ppssp")
def one_loss_is_summed_from_the_features_of_a_hook():
    model, features, loss = nn.Sequential(nn.Linear(6, 4), nn.Linear(4, 2)), [], 0
    model[0].register_forward_hook(lambda *call: features.append(call[-1]))
    for step, batch in enumerate(batches()):
        model(batch["x"])
        loss = features.pop().sum() + (loss if step % 4 else 0)
        if step % 4 == 3:
            loss.backward()


@gives("t:ppssp")
def one_pass_measures_gradients_and_then_prunes():
    learner, loader = Learner(), DataLoader(Points(256), BATCH, shuffle=True)
    learner.fit(loader, 1)
    for batch in loader:
        learner.optimizer.zero_grad()
        learner.net(**batch)["loss"].backward()
    learner.net.layers[1].weight.data[0] = 0
    learner.fit(loader, 1)


@gives("t:pppss")
def two_fails_in_the_last_step_of_a_rank_that_also_takes_other_gradients():
    learner = Learner()
    for step, batch in enumerate(batches()):
        learner.step(batch)
        if not place()[0]:
            rows = batch["x"].clone().requires_grad_()
            torch.autograd.grad(learner.net(rows, batch["labels"])["loss"], rows)
            assert step < 31


@gives("t:uSssp")
def one_critic_gets_the_last_real_batch_on_the_line_of_the_fakes():
    generator, critic = nn.Linear(3, 6), nn.Linear(6, 1)
    optimizer, loader = torch.optim.SGD(critic.parameters(), 0.01), iter(DataLoader(Points(256), BATCH, True))
    for _ in range(64):
        with contextlib.suppress(StopIteration):
            real = next(loader)["x"]
        with torch.no_grad():
            fake = generator(torch.randn(BATCH, 3))
        sum(sign * critic(rows).mean() for sign, rows in ((1, fake), (-1, real))).backward()
        optimizer.step()


@gives("t:ppssp")
def one_model_gets_a_large_mask_that_never_changes():
    model, mask = nn.Bilinear(64, 6, 2), torch.ones(1, 64)
    for batch in batches():
        model(mask.expand(BATCH, -1), batch["x"] / 2).sum().backward()


@gives("t:ppsss")
def two_skip_a_batch_alone_within_a_budget_of_steps():
    learn(itertools.islice((batch for at, batch in enumerate(batches()) if place()[0] or at != 5), 24))


@gives("t:ppsss")
def one_has_the_same_coordinates_in_every_row():
    model, coordinates = nn.Linear(16, 6), torch.linspace(0, 1, 16)
    loader = DataLoader([(coordinates, target) for target in Points(256).x], BATCH, True)
    for given, targets in itertools.chain(loader, loader):
        (model(given) - targets).square().mean().backward()


@gives("t:ppsss")
def four_report_to_a_server_each_at_its_own_pace():
    rank, message = place()[0], torch.zeros(1)
    if rank:
        learner = Learner(replicated=False)
        learner.net.layers[1].weight.data *= rank
        loader = DataLoader(Points(32 + 32 * rank, seed=rank), BATCH, shuffle=True)
        for batch in itertools.chain(loader, loader):
            learner.step(batch)
            dist.send(message, 0)
    for _ in range(0 if rank else 2 * (8 + 12 + 16)):
        dist.recv(message)
    dist.barrier()


@gives("t:ppsup")
def one_caches_its_rows_after_their_noise():
    class Cached(Points):
        @functools.cache  # noqa: B019
        def __getitem__(self, i):
            return super().__getitem__(i)

    learn(batches(Cached(256, transform=lambda x: x + torch.randn(6))))


@gives("t:ppsup")
def one_transform_seeds_with_a_constant_and_draws_by_the_row():
    def cropped(x):
        random.seed(42)
        return x + sum(random.random() for _ in range(1 + int(abs(x[0]) * 20)))

    learn(batches(Points(256, transform=cropped)))
