import copyreg
import dataclasses
import random

import numpy as np
import pytest
import torch
from PIL import Image

from samplercheck.invariants.recorder import contents
from samplercheck.invariants.trace import generators
from samplercheck.invariants.trace.fingerprints import fingerprint, row_fingerprints
from samplercheck.invariants.trace.generators import GLOBAL, generators_of, state_of
from samplercheck.invariants.trace.plain import as_array


@dataclasses.dataclass(slots=True)
class Example:
    text: str
    tokens: list


MAKERS = {
    "number": lambda i: i,
    "text": lambda i: f"{i} " + "long " * 9000,
    "tensor": lambda i: torch.full((3,), i, dtype=torch.bfloat16),
    "leaf": lambda i: torch.full((3,), float(i), requires_grad=True),
    "image tensor": lambda i: torch.full((500, 500, 3), i).permute(2, 0, 1),
    "padded": lambda i: np.pad([1, 2, i], (0, 8000)),
    "objects": lambda i: np.array([str(i), None], object),
    "dict": lambda i: {"x": [1, i], "y": ({i}, None)},
    "dataclass": lambda i: Example("a", [i, torch.ones(1)]),
    "image": lambda i: Image.new("RGB", (640, 480), (i, 0, 0)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_fingerprint_follows_the_content_alone(make):
    first, again = ([fingerprint(make(i)) for i in range(4)] for _ in range(2))
    assert first == again
    assert len(set(first)) == 4
    assert all(0 < each < 2**63 for each in first)


def test_a_tensor_on_another_device_is_not_read():
    shapes = [fingerprint(torch.empty(n, device="meta")) for n in (2, 2, 3)]  # reading one would raise
    assert shapes[0] == shapes[1] != shapes[2]


@pytest.mark.parametrize("shape", [(), (16,), (3, 31, 31)])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_rows_of_a_column_keep_their_fingerprints_in_a_copy(shape, dtype, order):
    column = np.random.default_rng(0).normal(0, 1e7, (99, *shape)).astype(dtype, order=order)
    rows = np.arange(98, 0, -2)
    copied = row_fingerprints(column[rows].copy(order), np.arange(len(rows)))
    assert copied.tolist() == row_fingerprints(column, rows).tolist()
    assert len(set(copied.tolist())) == len(rows)


SHARED = np.random.default_rng(0)


def jitter(x):
    return x + SHARED.random()


class Flip:
    def __init__(self):
        self.rng = random.Random(0)

    def __call__(self, x):
        return jitter(x)


class Stream:
    def __init__(self):
        self.order, self.steps = torch.Generator(), [Flip()]

    def __iter__(self):
        return iter(())


def test_a_generator_in_a_dict_is_named_by_a_way_to_it_that_holds_no_key():
    dataset = {"a secret": [rng := random.Random(0)]}
    (name,) = generators_of(dataset=dataset).keys() - set(GLOBAL)
    assert ("secret" in name, eval(name)) == (False, rng)


def test_a_class_may_gain_an_attribute_while_it_is_searched():
    kind = type("Rows", (), {"rng": random.Random(0), "other": random.Random(1)})
    members = generators._of_class(kind)
    next(members)
    copyreg._slotnames(kind)  # as the thread that sends a worker's batches does
    assert [name for name, _ in members] == ["Rows.other"]


def test_generators_are_found_in_nested_transforms_and_in_modules():
    found = generators_of(dataset=Stream())
    own = {name: each.may_order for name, each in found.items() if name not in GLOBAL}
    assert own == {"dataset.order": True, "dataset.steps[0].rng": False, f"{__name__}.SHARED": False}


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (random.Random, lambda rng: rng.randbytes(9000)),
        (np.random.RandomState, lambda rng: rng.rand(2000)),
        (np.random.default_rng, lambda rng: rng.random(9)),
        (lambda seed: torch.Generator().manual_seed(seed), lambda rng: torch.rand(9, generator=rng)),
    ],
)
def test_a_state_tells_drawing_from_seeding_anew(make, draw):
    generator = make(0)
    before = state_of(generator)
    assert state_of(generator).fingerprint == before.fingerprint == state_of(make(0)).fingerprint
    draw(generator)
    assert state_of(generator).fingerprint != before.fingerprint
    assert before.leads_to(state_of(generator))
    assert not before.leads_to(state_of(make(1)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8, torch.uint16])
@pytest.mark.parametrize("side", [8, 40, 400])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_device_picks_the_numbers_that_main_memory_does(dtype, side, layout):
    images = torch.randint(200, (11, 3, side, side)).to(dtype, memory_format=layout)[1:]
    numbers = as_array(images)
    assert np.array_equal(as_array(contents.sample_on_device(images)), contents.sample(numbers))
    copy = contents.signed_on_device(images).contiguous()
    assert contents.signature_of_copy(copy) == contents.signature(numbers)
