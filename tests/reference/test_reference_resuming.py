import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from reference_passes import N_OBS, SHUFFLERS, batches_of, shard

from samplercheck.reference import (
    ClassSampler,
    FragmentedRandomSampler,
    IndexBatches,
    RandomSampler,
    SequentialSampler,
    _chunk_base,
)

KINDS = SHUFFLERS | {"sequential": lambda rng: SequentialSampler(2, 3, 2)}
every_kind = pytest.mark.parametrize("kind", KINDS)

# Users' checkpoints look like these: add a file, never edit one.
FORMATS = [json.loads(Path(__file__).with_name(f"states_format_{n}.json").read_text()) for n in (1, 2)]
every_format = pytest.mark.parametrize("stored", FORMATS, ids=["format 1", "format 2"])


def saved(iterator):
    return json.loads(json.dumps(iterator.state_dict()))


@every_kind
@pytest.mark.parametrize("as_batches", [False, True])
def test_a_pass_resumes_at_every_step_and_later_epochs_follow(kind, as_batches):
    def build(seed):
        sampler = KINDS[kind](seed)
        return IndexBatches(sampler, N_OBS) if as_batches else sampler

    open_pass, read = (iter, list) if as_batches else (lambda each: each.sample(N_OBS), batches_of)
    for step in range(len(list(open_pass(build(0)))) + 1):
        original, fresh = build(0), build(99)
        original.set_epoch(3)
        running, resumed = open_pass(original), open_pass(fresh)
        list(islice(running, step))
        resumed.load_state_dict(saved(running))
        assert saved(resumed) == saved(running)
        assert read(resumed) == read(running)
        assert read(open_pass(fresh)) == read(open_pass(original))


@every_kind
@every_format
def test_a_stored_state_of_requests_gives_the_rest(stored, kind):
    requests = KINDS[kind](99).sample(N_OBS)
    requests.load_state_dict(stored[kind]["state"])
    assert batches_of(requests) == stored[kind]["rest"]


@every_format
def test_a_stored_state_of_index_batches_gives_the_rest(stored):
    batches = iter(IndexBatches(KINDS["random"](99), N_OBS))
    batches.load_state_dict(stored["index batches"]["state"])
    assert list(batches) == stored["index batches"]["rest"]


@pytest.mark.parametrize(
    ("kind", "sampler", "n_obs", "message"),
    [
        ("random", RandomSampler(2, 3, 3), N_OBS, "batch_size=2, but here it is 3"),
        ("random", RandomSampler(2, 3, 2), 41, "n_obs=40, but here it is 41"),
        ("random", SequentialSampler(2, 3, 2), N_OBS, "kind='RandomSampler'"),
        ("distributed", shard(RandomSampler(2, 3, 2), 0, 2), N_OBS, "rank=1, but here it is 0"),
        ("random", RandomSampler(2, 3, 2, mask=slice(20, 40)), N_OBS, r"mask=slice\(0, 40, None\), but here"),
        ("distributed", shard(RandomSampler(2, 3, 3), 1, 2), N_OBS, "with batch_size=2, but here it is 3"),
        ("index batches", RandomSampler(2, 3, 2), N_OBS, "not saved from this kind of pass"),
    ],
)
@every_format
def test_the_state_of_another_sampler_is_refused(stored, kind, sampler, n_obs, message):
    with pytest.raises(ValueError, match=message):
        sampler.sample(n_obs).load_state_dict(stored[kind]["state"])


def test_an_unknown_format_is_refused():
    sampler = KINDS["random"](0)
    for iterator in (sampler.sample(N_OBS), iter(IndexBatches(sampler, N_OBS))):
        with pytest.raises(ValueError, match="format 3; this release reads 1 and 2"):
            iterator.load_state_dict(saved(iterator) | {"format": 3})


def by_class(classes=(0,) * 20 + (1,) * 20, **options):
    return ClassSampler(2, 2, 2, classes=classes, num_samples=20, **options)


def fragments(*masks):
    return FragmentedRandomSampler(2, 2, 2, masks=masks, num_samples=20)


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: shard(each, 0, 1)], ids=["bare", "sharded"])
@pytest.mark.parametrize(
    ("saver", "other", "name"),
    [
        (by_class(), by_class(class_weights=[1, 2]), "its class_weights"),
        (by_class(), by_class(class_weights=[0, 1]), "its class_weights"),
        (by_class(), by_class([0] * 10 + [1] * 30), "its classes"),
        (by_class(), by_class([1] * 20 + [0] * 20), "its classes"),
        (by_class(), by_class([0, 0, 1, 1, 2] * 8, class_weights=[1, 1, 0]), "its number of classes"),
        (by_class(), by_class(mask=slice(0, 30)), "mask="),
        (fragments(slice(0, 10)), fragments(slice(20, 30)), "its masks"),
        (fragments(slice(0, 10)), fragments(slice(0, 11)), "its masks"),
    ],
)
def test_the_argument_that_differs_is_named(wrap, saver, other, name):
    state = saved(iter(IndexBatches(wrap(saver), N_OBS)))
    with pytest.raises(ValueError, match=name):
        iter(IndexBatches(wrap(other), N_OBS)).load_state_dict(state)


@pytest.mark.parametrize(
    ("saver", "alike"),
    [
        (by_class(), by_class(np.repeat(["a", "b"], 20), class_weights={"a": 2, "b": 2}, mask=slice(0, 40))),
        (fragments(slice(0, 10)), fragments(slice(4, 10), slice(0, 4))),
    ],
)
def test_another_spelling_of_the_same_arguments_loads(saver, alike):
    running, resumed = saver.sample(N_OBS), alike.sample(N_OBS)
    next(running)
    resumed.load_state_dict(saved(running))
    assert batches_of(resumed) == batches_of(running)


class OtherPermutation(np.random.Generator):
    def permutation(self, x):
        return super().permutation(x)[::-1]


@pytest.mark.parametrize(
    "changed",
    [
        lambda seed: np.random.Generator(np.random.PCG64DXSM(seed)),
        lambda seed: OtherPermutation(np.random.PCG64(seed)),
    ],
    ids=["bits", "method"],
)
def test_a_changed_generator_is_refused_where_it_matters(changed, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", changed)
    uncached = _chunk_base._generator_digest.__wrapped__  # as in a new process
    monkeypatch.setattr(_chunk_base, "_generator_digest", uncached)
    for stored in FORMATS:
        with pytest.raises(ValueError, match="gives another stream"):
            KINDS["random"](0).sample(N_OBS).load_state_dict(stored["random"]["state"])
    in_order = KINDS["sequential"](0).sample(N_OBS)
    in_order.load_state_dict(FORMATS[1]["sequential"]["state"])
    assert batches_of(in_order) == FORMATS[1]["sequential"]["rest"]


def index_batches(epoch=None):
    batches = IndexBatches(KINDS["random"](0), N_OBS)
    if epoch is not None:
        batches.set_epoch(epoch)
    return batches


def test_saving_a_pass_that_has_not_begun_leaves_its_epoch_open():
    waiting = iter(batches := index_batches())
    assert saved(waiting) == saved(iter(index_batches(0)))
    batches.set_epoch(5)
    assert list(waiting) == list(index_batches(5))


@pytest.mark.parametrize(
    ("steps", "chosen", "read", "following"),
    [
        (None, 5, False, 5),
        (None, 5, True, 5),
        (None, 2, False, 2),
        (None, 2, True, 3),
        (None, None, False, 3),
        (4, 2, True, 3),
        (4, 0, True, 3),
        (4, 5, True, 5),
    ],
)
def test_the_epoch_after_a_loaded_pass(steps, chosen, read, following):
    running, loaded = iter(index_batches(2)), iter(batches := index_batches(chosen))
    list(islice(running, steps))
    loaded.load_state_dict(saved(running))
    assert not read or list(loaded) == list(running)
    assert [list(batches), list(batches)] == [list(index_batches(following + n)) for n in range(2)]
