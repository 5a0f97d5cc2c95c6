import json
from itertools import islice
from pathlib import Path

import pytest
from reference_passes import N_OBS, SHUFFLERS, batches_of, shard

from samplercheck.reference import IndexBatches, RandomSampler, SequentialSampler

KINDS = SHUFFLERS | {"sequential": lambda rng: SequentialSampler(2, 3, 2)}
every_kind = pytest.mark.parametrize("kind", KINDS)

# Written by the first release. Users' checkpoints look like this: add a file, never edit one.
STORED = json.loads(Path(__file__).with_name("states_format_1.json").read_text())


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
def test_a_stored_state_of_requests_gives_the_rest(kind):
    requests = KINDS[kind](99).sample(N_OBS)
    requests.load_state_dict(STORED[kind]["state"])
    assert batches_of(requests) == STORED[kind]["rest"]


def test_a_stored_state_of_index_batches_gives_the_rest():
    batches = iter(IndexBatches(KINDS["random"](99), N_OBS))
    batches.load_state_dict(STORED["index batches"]["state"])
    assert list(batches) == STORED["index batches"]["rest"]


@pytest.mark.parametrize(
    ("kind", "sampler", "n_obs", "message"),
    [
        ("random", RandomSampler(2, 3, 3), N_OBS, "batch_size=2, but here it is 3"),
        ("random", RandomSampler(2, 3, 2), 41, "n_obs=40, but here it is 41"),
        ("random", SequentialSampler(2, 3, 2), N_OBS, "kind='RandomSampler'"),
        ("distributed", shard(RandomSampler(2, 3, 2), 0, 2), N_OBS, "rank=1, but here it is 0"),
        ("index batches", RandomSampler(2, 3, 2), N_OBS, "not saved from this kind of pass"),
    ],
)
def test_the_state_of_another_sampler_is_refused(kind, sampler, n_obs, message):
    with pytest.raises(ValueError, match=message):
        sampler.sample(n_obs).load_state_dict(STORED[kind]["state"])


def test_an_unknown_format_is_refused():
    sampler = KINDS["random"](0)
    for iterator in (sampler.sample(N_OBS), iter(IndexBatches(sampler, N_OBS))):
        with pytest.raises(ValueError, match="format 2; this release reads 1"):
            iterator.load_state_dict(saved(iterator) | {"format": 2})
