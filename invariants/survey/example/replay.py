"""Make the real call again, and read what its arguments say of their size."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...cases.case import Case
from ...cases.space import Recipe
from ...probe.handles import Sampler
from ...probe.probe import Probe
from ...roles.data import SIZE
from ...roles.mixtures import SIZES
from ...roles.options import NUM_SAMPLES
from ...subjects.example_roles import named_roles
from ...subjects.naming import Filled
from ..surveyor import Surveyor, endless_from

Yielded = list[Any]
USUAL_ROWS = 500  # of data that does not tell its size, for the limit on a pass
_PLAINEST = {"seed": 1, "num_workers": 0, "persistent_workers": False, "drop_last": False, "world_size": 1}


def roles_in_call(surveyor: Surveyor) -> Filled:
    """Give the role that each argument's name suggests."""
    binding, example = surveyor.binding, surveyor.example
    roles = named_roles(example, binding.promises, binding.learned)
    return {name: filled for name, filled in roles.items() if example.arguments.get(name) is not None}


def length_or_zero(value: Any) -> int:
    with suppress(Exception):
        return 0 if isinstance(value, str) else len(value)
    return 0


def possible_sizes(surveyor: Surveyor) -> tuple[list[int], list[int]]:
    """List what may be the number of rows: first by the arguments named as data, then by the others."""
    roles, named, others = roles_in_call(surveyor), list[int](), list[int]()
    for name, value in surveyor.example.arguments.items():
        role = roles[name][0] if name in roles else None
        size = value if type(value) is int and role in (SIZE, NUM_SAMPLES) else length_or_zero(value)
        (named if role and (role is SIZE or role.per_row) else others).append(size)
        if type(value) not in (list, tuple, dict) or (role and role.per_row):
            continue
        parts = value.values() if type(value) is dict else value  # sources, or their sizes or ends
        total = sum(part if type(part) is int else length_or_zero(part) for part in parts)
        (named if role is SIZES else others).append(total)
        end = max((part for part in parts if type(part) is int), default=0)
        others += [end] if 2 * len(value) <= end else []  # a list of rows is dense, and has no end in it
    return [size for size in named if size > 0], [size for size in others if size > 0]


def cases_of_call(surveyor: Surveyor) -> Iterator[tuple[Case, Recipe]]:
    """Give the call with a fixed seed: on one rank and with no tail dropped, and then as it was made."""
    free = surveyor.space.free
    varied = [one for one in surveyor.binding.parameters if one.key in free and one.form.is_value]
    given = {str(one.key): surveyor.binding.called_with(one) for one in varied}
    named, others = possible_sizes(surveyor)
    size = {"n": max(named or [USUAL_ROWS, *others])} if "n" in free else {}
    called = size | {key: value for key, value in given.items() if type(value) in (int, bool)}
    plainest = {key: value for key, value in _PLAINEST.items() if key in free}
    return surveyor.cases([called | plainest, plainest | called])


def passes_of_call(
    surveyor: Surveyor, count: int, as_made: bool = False, by_epoch: bool = False
) -> list[Yielded]:
    """Give the steps of all ranks under each of some seeds. It is empty where the call does not run."""

    def built(probe: Probe, seed: int) -> Sampler:
        sampler = probe.build(seed, seed=seed)
        if by_epoch:
            sampler.set_epoch(seed - 1)
        return sampler

    def of_all_ranks(probe: Probe, seed: int) -> Yielded:
        samplers = (built(probe, seed) for _ in probe.ranks())
        return [step for sampler in samplers for step in sampler.open().take(endless_from(probe.case)).value]

    def passes(probe: Probe) -> list[Yielded]:
        return [of_all_ranks(probe, seed) for seed in range(1, count + 1)]

    cases = list(cases_of_call(surveyor))[-1:] if as_made else cases_of_call(surveyor)
    return next(filter(None, (surveyor.result(passes, *pair) for pair in cases)), [])
