"""Runs with several loaders, models or readers, in which a fault hides behind what the others do."""

import copy
import random
from contextlib import suppress
from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    get_worker_info,
)
from toys import BATCH, Computed, Learner, Net, Points, finds, gives, noise, place, seeded


class Packs(IterableDataset):
    def __init__(self, by_worker):
        self.documents, self.by_worker = (
            torch.randint(500, (200, 45), generator=seeded(0)).tolist(),
            by_worker,
        )

    def __iter__(self):
        own = self.documents[get_worker_info().id :: 2] if self.by_worker else self.documents
        tokens = torch.tensor(random.sample(own, len(own))).ravel()
        yield from tokens.split(64)[:-1]


def learn_tokens(stream):
    model = nn.Embedding(500, 2)
    for tokens in DataLoader(stream, 4, num_workers=2):
        model(tokens).sum().backward()


@finds("coverage", "workers share text")
def one_workers_each_pack_all_documents_in_their_own_order():
    learn_tokens(Packs(by_worker=False))


@gives("t:pSsss")
def one_workers_pack_their_own_documents():
    learn_tokens(Packs(by_worker=True))


def slice_by_rank(order_of):
    learner, data = Learner(), Points(1024)
    for epoch in range(6):
        for rows in torch.from_numpy(order_of(epoch)[place()[0] :: place()[1]]).split(4 * BATCH):
            learner.step(data[rows])


@finds("coverage", "before they repeat their own")
def two_ranks_shuffle_apart_for_many_epochs_with_no_loader():
    slice_by_rank(lambda epoch: np.random.default_rng([epoch, place()[0]]).permutation(1024))


@finds("coverage", "before they repeat their own")
def four_ranks_shuffle_apart_for_many_epochs_with_no_loader():
    slice_by_rank(lambda epoch: np.random.default_rng([epoch, place()[0]]).permutation(1024))


@gives("t:ppsss")
def two_ranks_shuffle_alike_for_many_epochs_with_no_loader():
    slice_by_rank(lambda epoch: np.random.default_rng(epoch).permutation(1024))


@gives("t:ppsss")
def two_ranks_draw_with_replacement_for_many_epochs_with_no_loader():
    slice_by_rank(lambda epoch: np.random.default_rng([epoch, place()[0]]).integers(1024, size=1024))


def learn_from_lists(n_listed):
    learner, data = Learner(), Points(256)
    for _ in range(2):
        batches = torch.randperm(n_listed).view(-1, BATCH).tolist()
        learner.fit(DataLoader(data, batch_sampler=batches), 1)


@gives("t:upsss")
def one_list_of_batches_lacks_a_quarter_of_the_rows():
    learn_from_lists(192)


@gives("t:ppsss")
def one_list_of_batches_has_every_row():
    learn_from_lists(256)


def mean_teacher(scored=range(400, 464), joins=False, when_dry="restarts"):
    """The student gets labelled rows as they are, and only the teacher gets the others first."""
    data, learner = Points(464), Learner()
    labelled = DataLoader(Subset(data, range(48)), BATCH, shuffle=True)
    others = DataLoader(Subset(data, range(48, 400)), 20, shuffle=True, drop_last=True)
    teacher, iterator = copy.deepcopy(learner.net).eval().requires_grad_(False), iter(labelled)
    for _ in range(3):
        for unlabelled in others:
            with torch.no_grad():
                labels = teacher(**unlabelled)["logits"].argmax(1)
            parts = [{"x": noise(unlabelled["x"]), "labels": labels}]
            try:
                batch = next(iterator)
            except StopIteration:
                if when_dry == "restarts":
                    batch = next(iterator := iter(labelled))
                elif when_dry == "goes without":
                    batch = None
            parts = [batch, *parts] if batch else parts
            joined = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
            learner.step(*([joined] if joins else parts))
            for average, weight in zip(teacher.parameters(), learner.net.parameters(), strict=True):
                average.lerp_(weight.detach(), 0.1)
        with torch.no_grad():
            for batch in DataLoader(Subset(data, scored), BATCH):
                teacher(**batch)


@gives("t:ppsss t:ppsss e:psp")
def one_teacher_gets_the_rows_that_its_student_gets_with_noise():
    mean_teacher()


@gives("t:ppsss t:ppsss e:psp")
def one_student_gets_two_loaders_joined():
    mean_teacher(joins=True)


@finds("disjoint-splits", "32 of 96 evaluation rows")
def one_teacher_is_scored_on_rows_of_the_loader_that_no_call_is_given():
    mean_teacher([*range(48, 80), *range(400, 464)], joins=True)


@gives("t:ppsss t:uSsss e:psp")
def one_loop_goes_on_with_the_last_batch_of_a_dry_loader():
    mean_teacher(when_dry="keeps")


@gives("t:ppsss t:uSsss e:psp")
def one_loop_joins_the_last_batch_of_a_dry_loader_to_the_others():
    mean_teacher(joins=True, when_dry="keeps")


@gives("t:ppsss t:pSsss e:psp")
def one_loop_goes_on_without_a_dry_loader():
    mean_teacher(when_dry="goes without")


@gives("t:ppspp e:Ssp")
def one_loop_scores_a_held_out_batch_after_each_step():
    learner = Learner()
    scored = iter(DataLoader(Points(1000, seed=1), BATCH))
    loader = DataLoader(Points(256, transform=noise), BATCH, shuffle=True)
    for _ in range(2):
        for batch in loader:
            learner.step(batch | {"x": 2 * batch["x"], "labels": 1 - batch["labels"]})
            learner.score([next(scored)])


def federated(scored):
    data, average = Points(320), Net()
    for _ in range(3):
        states = []
        for rows in (range(128), range(128, 256)):
            learner = Learner()
            learner.net.load_state_dict(average.state_dict())
            learner.fit(DataLoader(Subset(data, rows), BATCH, shuffle=True))
            states.append(learner.net.state_dict())
        average.load_state_dict({name: (states[0][name] + states[1][name]) / 2 for name in states[0]})
        with torch.no_grad():
            for batch in DataLoader(Subset(data, scored), BATCH):
                average(**batch)


@gives("t:ppsss e:psp")
def one_average_of_clients_is_scored_on_other_rows():
    federated(range(256, 320))


@finds("disjoint-splits", "32 of 96 evaluation rows")
def one_average_of_clients_is_scored_on_their_rows():
    federated(range(224, 320))


@gives("t:ppsss e:psu")
def one_new_model_in_each_round_is_trained_on_more_of_a_pool():
    data = Points(400)
    for size in (96, 160, 224):
        pool = DataLoader(Subset(data, range(96, 400)), BATCH)
        Learner().fit(DataLoader(Subset(data, range(size)), BATCH, shuffle=True), 2, [pool])


class Fragile(Points):
    """It adds noise, so that no two rows are equal."""

    def __init__(self, fails_every=0, mixes=False):
        super().__init__(256, transform=noise)
        self.fails_every, self.mixes = fails_every, mixes

    def __getitem__(self, i, is_inner=False):
        with suppress(KeyError):
            {}[i]  # an error that is over and done with
        try:
            if self.fails_every and not i % self.fails_every:
                raise OSError
        except OSError:
            return self[i + 1]
        row = super().__getitem__(i)
        if self.mixes and not is_inner:
            row["x"] = (row["x"] + self.__getitem__(random.randrange(256), True)["x"]) / 2
        return row


def learn_from(data, **options):
    Learner().fit(DataLoader(data, 4 * BATCH, shuffle=True, **options))


@gives("t:upsps")
def one_getitem_answers_errors_with_the_next_row_and_adds_noise():
    learn_from(Fragile(fails_every=4), num_workers=2)


@gives("t:ppsps")
def one_getitem_answers_a_rare_error_with_the_next_row():
    learn_from(Fragile(fails_every=200))


@gives("t:ppsps")
def one_getitem_asks_itself_for_a_row_to_mix_in():
    learn_from(Fragile(mixes=True))


def jitter_by_numpy(x, seed=0):
    generator = np.random.default_rng(seed)
    return x + generator.random()


def jitter_by_python(x):
    generator = random.Random(0)
    return x + generator.random()


@gives("t:ppsus")
def one_transform_makes_a_generator_of_numpy_from_a_constant():
    learn_from(Points(256, transform=jitter_by_numpy), num_workers=2)


@gives("t:ppsus")
def one_transform_makes_a_generator_of_python_from_a_constant():
    learn_from(Points(256, transform=jitter_by_python))


@gives("t:ppsss")
def one_transform_makes_a_generator_from_its_row():
    learn_from(Points(256, transform=lambda x: jitter_by_numpy(x, int(abs(x[0]) * 1e6))))


def probe_weighted_training(scored):
    data = Points(400)
    loader = DataLoader(Subset(data, range(256)), BATCH, sampler=WeightedRandomSampler(torch.ones(256), 256))
    Learner().fit(loader, 1, [DataLoader(Subset(data, scored), BATCH)])


@gives("t:sSssp e:psu")
def one_part_of_the_training_set_is_scored_before_all_of_it_was_drawn():
    probe_weighted_training(range(64))


@finds("disjoint-splits", "of 160 evaluation rows")
def one_split_overlaps_training_that_draws_by_weights():
    probe_weighted_training(range(192, 352))


@gives("t:ppssp e:psu")
def one_corpus_with_the_trained_documents_is_embedded():
    queries, documents, model = Points(256).x, Points(800, seed=1).x, nn.Linear(6, 2)
    loader = DataLoader(TensorDataset(queries, documents[:256], Points(256).y), BATCH, shuffle=True)
    for _ in range(2):
        for query, document, _ in loader:
            (model(query) * model(document)).sum().backward()
    with torch.no_grad():
        for rows in DataLoader(documents, 4 * BATCH):
            model(rows)


@gives("t:ppsss t:ppsss")
def one_pair_of_models_picks_each_other_s_rows_with_no_loader():
    data, (first, second) = Points(256), (Learner(), Learner())
    for _ in range(2):
        for rows in torch.randperm(256).split(2 * BATCH):
            with torch.no_grad():
                order = first.net(**data[rows])["logits"][:, 0].argsort()
            first.step(data[rows[order]])
            second.step(data[rows[order.flip(0)]])


def score_between_epochs_on_a_mesh(sets_epoch):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    learner, data = Learner(replicated=False), Points(256)
    fully_shard(learner.net, mesh=init_device_mesh("cpu", (2,)))
    learner.optimizer = torch.optim.SGD(learner.net.parameters(), 0.01, foreach=False)
    loader = DataLoader(data, BATCH, sampler=DistributedSampler(data))
    learner.fit(loader, 3, [DataLoader(Points(32, seed=1), BATCH)], sets_epoch)


@finds("epochs", "epochs 0, 1 and 2 have one order")
def two_evaluations_leave_the_weights_of_one_model_gathered():
    score_between_epochs_on_a_mesh(sets_epoch=False)


@finds("epochs", "epochs 0, 1 and 2 have one order")
def two_ranks_that_join_are_one_model():
    learner, rows = Learner(), [range(160), range(160, 256)][place()[0]]
    for _ in range(3):
        with learner.model.join():
            learner.fit(DataLoader(Subset(Points(256), rows), BATCH, shuffle=True, generator=seeded(0)), 1)


@gives("t:upsss")
def one_workers_share_documents_and_stop_early():
    model = nn.Embedding(500, 2)
    for tokens in islice(DataLoader(Packs(by_worker=False), 4, num_workers=2), 20):
        model(tokens).sum().backward()


def accumulate_draws(n_steps_on_a_batch):
    learner, data = Learner(), Points(256)
    for step in range(64):
        if not step % n_steps_on_a_batch:
            batch = data[torch.randint(256, (BATCH,))]
        learner.net(**batch)["loss"].backward()
        if step % 4 == 3:
            learner.optimizer.step()
            learner.optimizer.zero_grad()


@gives("t:upsss")
def one_accumulation_takes_one_batch_four_times():
    accumulate_draws(4)


@gives("t:Spssp")
def one_accumulation_takes_four_batches():
    accumulate_draws(1)


@gives("t:ppssp")
def one_loop_skips_a_rare_batch():
    learner, loader = Learner(), DataLoader(Points(512), BATCH, shuffle=True)
    for step, batch in enumerate([*loader, *loader]):
        if step % 32 != 5:
            learner.step(batch)


@gives("t:Spssp")
def one_dataset_that_holds_nothing_gives_few_different_rows():
    class Wraps(Computed):
        def __getitem__(self, i):
            return super().__getitem__(i % 64)

    Learner().fit(DataLoader(Wraps(256), BATCH, shuffle=True))


def score_pairs(scored_of):
    pairs, model = torch.combinations(torch.arange(40))[torch.randperm(780)], nn.Embedding(40, 2)
    for users, items in DataLoader(TensorDataset(*pairs[:512].T), 2 * BATCH, shuffle=True):
        (model(users) * model(items)).sum().backward()
    with torch.no_grad():
        for users, _ in DataLoader(TensorDataset(*scored_of(pairs[384:]).T), 2 * BATCH):
            model(users)


@gives("t:pSssp e:psp")
def one_scored_pairs_are_trained_ones_in_reverse():
    score_pairs(lambda pairs: pairs.flip(1))


@finds("disjoint-splits", "128 of 396")
def one_scored_pairs_are_trained_ones():
    score_pairs(lambda pairs: pairs)
