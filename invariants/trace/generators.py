"""Find the random generators that a dataset can draw from, and fingerprint their states.

Nothing here draws from one, or runs a user's code. The recorder imports this inside a training run, so
it needs only numpy.
"""

import marshal
import random
import sys
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .fingerprints import digest
from .plain import attributes, inherited, is_a

GLOBAL = ("random", "numpy.random", "torch")  # the names of the generators that a process has anyway
MOST_OBJECTS, MOST_MEMBERS, DEEPEST = 2000, 32, 8  # that the search looks at
TWISTER_WORDS, MOST_TWISTS = 624, 256  # in a Mersenne Twister's state; the states that it is followed for
RESET = 0  # in place of a fingerprint: the first batch seeded it, and the second left it in the same state
_ENTRIES = ("__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "forward")
_WITHOUT_GENERATORS = {"torch", "numpy", *sys.stdlib_module_names}  # but for the global ones
_WRAPPED = (staticmethod, classmethod)
_PLAIN = (int, float, str, bytes, bool, type(None), np.ndarray, np.generic, type)


class FoundGenerator(NamedTuple):
    generator: Any
    # A stream draws its order from its generators, and ranks are meant to agree on that.
    may_order: bool


def generators_of(**roots: Any) -> dict[str, FoundGenerator]:
    """Find the global generators, and those that the roots hold or name.

    Each is keyed by its path, such as `dataset.transform.rng`.
    """
    found = {
        "random": FoundGenerator(random._inst, True),
        "numpy.random": FoundGenerator(np.random.mtrand._rand, True),
    }
    if torch := sys.modules.get("torch"):
        found["torch"] = FoundGenerator(torch.default_generator, True)
    usual = {id(held.generator) for held in found.values()}
    own = reached(roots, is_generator)
    return found | {
        path: FoundGenerator(value, in_stream) for path, value, in_stream in own if id(value) not in usual
    }


def reached(roots: dict[str, Any], is_wanted: Callable[[Any], bool]) -> Iterator[tuple[str, Any, bool]]:
    """Give each wanted object that the roots hold or name: its path, itself, and whether a stream has it."""
    torch = sys.modules.get("torch")
    plain = (*_PLAIN, torch.Tensor) if torch else _PLAIN
    seen: dict[int, Any] = {}  # the objects are held, so that no id is reused
    queue = deque((name, value, False, 0) for name, value in roots.items())
    while queue and len(seen) < MOST_OBJECTS:
        path, value, in_stream, depth = queue.popleft()
        if id(value) in seen or is_a(value, plain):
            continue
        seen[id(value)] = value
        if is_wanted(value):
            yield path, value, in_stream
        elif depth < DEEPEST:
            if not is_a(value, list | tuple | dict | FunctionType):
                in_stream = _is_stream(value)
            queue.extend((name, member, in_stream, depth + 1) for name, member in _members(path, value))


def is_generator(value: Any) -> bool:
    if is_a(value, random.Random):
        return not is_a(value, random.SystemRandom)
    if is_a(value, np.random.Generator | np.random.RandomState):
        return True
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is torch.Generator and value.device.type == "cpu"


class State(NamedTuple):
    fingerprint: int
    sequence: Any  # what stays the same while it is drawn from, or the key of a Mersenne Twister
    is_fresh: bool  # it is known that nothing was drawn since it was seeded

    def leads_to(self, later: "State") -> bool:
        """Say whether drawing alone, with no new seed, can have given the later state."""
        if not isinstance(self.sequence, np.ndarray):
            return self.sequence is not None and bool(self.sequence == later.sequence)
        twister: Any = np.random.MT19937(0)
        twister.state = {"bit_generator": "MT19937", "state": {"key": self.sequence, "pos": TWISTER_WORDS}}
        for _ in range(MOST_TWISTS):
            if np.array_equal(twister.state["state"]["key"], later.sequence):
                return True
            twister.random_raw(TWISTER_WORDS)
        return False


def state_of(generator: Any) -> State:
    if isinstance(generator, random.Random):
        words = np.frombuffer(array("I", random.Random.getstate(generator)[1]), np.uint32)
        return State(digest(words.tobytes()), words[:-1], words[-1] == TWISTER_WORDS)
    if isinstance(generator, np.random.RandomState):
        return _of_numpy(np.random.RandomState.get_state(generator, legacy=False))
    if isinstance(generator, np.random.Generator):
        return _of_numpy(vars(np.random.Generator)["bit_generator"].__get__(generator).state)
    state, seed = generator.get_state(), generator.initial_seed()
    is_fresh = state.equal(type(generator)().manual_seed(seed).get_state())
    return State(digest(state.numpy().tobytes()), seed, is_fresh)


class Draws:
    """This holds the generators' states before and after each of the first two batches."""

    def __init__(self, dataset: Any, collate: Any) -> None:
        self.roots = {"dataset": dataset, "collate_fn": collate}
        self.states: list[dict[str, tuple[State, bool]]] = []

    def look(self) -> None:
        found = generators_of(**self.roots)  # again, since a dataset may make its generator late
        self.states.append({name: (state_of(held.generator), held.may_order) for name, held in found.items()})

    def of_two_batches(self) -> dict[str, tuple[int, bool]]:
        start, first, middle, second = self.states[:4]
        draws = {}
        for name in first.keys() & middle.keys() & second.keys():
            (after, may_order), end = first[name], second[name][0]
            # Clones may use up different amounts for different rows, so it is best to know where they began.
            before = start[name][0] if name in start else after
            if middle[name][0].fingerprint == end.fingerprint:
                is_back = before.fingerprint != after.fingerprint == end.fingerprint and not after.is_fresh
                # A stream rightly seeds and shuffles once, in its first batch.
                if is_back and not _is_stream(self.roots["dataset"]) and not before.leads_to(after):
                    draws[name] = RESET, may_order
                continue
            if before.fingerprint != after.fingerprint and before.leads_to(after):
                draws[name] = before.fingerprint, may_order
            else:
                draws[name] = digest(b"%d %d" % (after.fingerprint, end.fingerprint)), may_order
        return draws


def _of_numpy(state: Any) -> State:
    inner = state["state"]
    values = [part.tobytes() if isinstance(part, np.ndarray) else int(part) for part in inner.values()]
    sequence = inner["key"] if state["bit_generator"] == "MT19937" else inner.get("inc")
    return State(digest(marshal.dumps(values, 2)), sequence, inner.get("pos") == TWISTER_WORDS)


def _is_stream(value: Any) -> bool:
    return bool(inherited(type(value), "__iter__")) and not callable(value)


def _members(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_a(value, dict):  # keys may be data, so positions stand for them
        yield from _members(f"list({path}.values())", list(islice(dict.values(value), MOST_MEMBERS)))
    elif is_a(value, list | tuple):
        members = (list if is_a(value, list) else tuple).__iter__(value)
        yield from ((f"{path}[{at}]", member) for at, member in enumerate(islice(members, MOST_MEMBERS)))
    elif type(value) is partial:
        yield from ((path, part) for part in (value.func, value.args, value.keywords))
    elif type(value) is FunctionType:
        if str(value.__globals__.get("__name__")).partition(".")[0] not in _WITHOUT_GENERATORS:
            yield from _named_by(value)
    elif type(value) is MethodType:
        yield from ((path, part) for part in (value.__self__, value.__func__))
    elif type(value) is BuiltinMethodType:
        yield path, value.__self__ if is_generator(value.__self__) else None
    elif not is_a(value, ModuleType) and inherited(type(value), "__dict__"):
        own = list(islice(attributes(value).items(), 4 * MOST_MEMBERS))  # at once, since other threads run
        yield from ((f"{path}.{name}", member) for name, member in own)
        for kind in type(value).__mro__:
            if not str(kind.__module__).startswith(("torch.", "builtins", "typing", "abc")):
                yield from _of_class(kind)


def _of_class(kind: type) -> Iterator[tuple[str, Any]]:
    """Give its own generators, and the methods that making an item runs."""
    members = vars(kind).copy()  # the thread that pickles a worker's batches adds to it
    entries = [method for name in _ENTRIES if type(method := members.get(name)) is FunctionType]
    called = {name for method in entries for name in names_in(method.__code__)}
    for name, member in members.items():
        if name in _ENTRIES or name in called or is_generator(member):
            yield f"{kind.__name__}.{name}", member.__func__ if type(member) in _WRAPPED else member


def _named_by(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Give what a function closes over, and what it names in its module or in another."""
    code, module = function.__code__, function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield f"{function.__name__}.{name}", cell.cell_contents
        except ValueError:  # it is not bound yet
            continue
    yield function.__name__, (function.__defaults__, function.__kwdefaults__)
    names = names_in(code)
    for name in names:
        value = module.get(name)
        if is_a(value, ModuleType):
            members = attributes(value)
            if (prefix := str(members.get("__name__"))).partition(".")[0] not in _WITHOUT_GENERATORS:
                yield from ((f"{prefix}.{used}", members.get(used)) for used in names)
        elif value is not None:
            yield f"{module.get('__name__')}.{name}".replace("__mp_main__", "__main__"), value


def names_in(code: CodeType) -> list[str]:
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in names_in(constant)
    )
    return list(dict.fromkeys([*code.co_names, *inner]))
