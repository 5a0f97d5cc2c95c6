"""Datasets, items, collate functions and loaders of many shapes, which count their calls and draws."""

import hashlib
import random
import sys
import threading
import warnings
from collections import Counter, UserDict, namedtuple
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
    TensorDataset,
)
from toys import weights_of

N = 24
CALLS = Counter()


def called(name):
    """One call too many, in any process, moves the generators, and so the weights."""
    if threading.current_thread() is not threading.main_thread():
        return 0.0  # a worker's queue pickles in a thread, at any time
    CALLS[name] += 1
    return random.random() + np.random.rand() + torch.rand(()).item()


def counting(base, *names):
    def counted(name):
        def method(self, *arguments, **options):
            called(f"{base.__name__}.{name}")
            return getattr(base, name)(self, *arguments, **options)

        return method

    name = f"Counting{base.__name__}"
    globals()[name] = type(name, (base,), {"__module__": __name__} | {name: counted(name) for name in names})
    return globals()[name]


READS = ("__getitem__", "__iter__", "__len__")
List, Tuple = counting(list, *READS), counting(tuple, *READS)
Dict, Mapping = (counting(base, *READS, "keys", "values", "items") for base in (dict, UserDict))
Text, Array = counting(str, *READS, "__str__", "encode"), counting(np.ndarray, *READS)
Pair = namedtuple("Pair", "x label")


class Lazy:
    """It stands for a package that is not installed, and claims to be of any class."""

    def __getattr__(self, name):
        if name in ("__setstate__", "__getstate__"):  # pickle asks, for a worker that is spawned
            raise AttributeError(name)
        called("Lazy")
        raise ImportError(name)

    def __reduce__(self):
        return Lazy, ()

    @property
    def __class__(self):
        called("Lazy.__class__")
        return type(self)


OPTIONAL = Lazy()


class Traced(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, kinds, arguments=(), options=None):
        called("Traced")
        return super().__torch_function__(function, kinds, arguments, options)


@dataclass(slots=True)
class Record:
    x: object
    name: object

    @property
    def shape(self):
        return called("Record.shape")


ITEMS = {
    "tensor": (lambda x: x.clone(), lambda item: item),
    "subclass of Tensor": (lambda x: x.as_subclass(Traced), lambda item: item.as_subclass(torch.Tensor)),
    "subclass of ndarray": (
        lambda x: np.array(x.tolist(), "f").view(Array),
        lambda a: torch.tensor(a.tolist()),
    ),
    "list": (lambda x: List([x.clone(), 1]), lambda item: item[0]),
    "tuple": (lambda x: Tuple([x.clone(), Text("a name")]), lambda item: item[0]),
    "dict": (lambda x: Dict(x=x.clone(), extra=OPTIONAL), lambda item: item["x"]),
    "mapping": (lambda x: Mapping(x=x.bfloat16()), lambda item: item["x"].float()),
    "named": (lambda x: Pair(x.clone(), None), lambda item: item.x),
    "record": (lambda x: Record(x.clone(), Text("a name")), lambda item: item.x),
    "sparse": (lambda x: x.to_sparse(), lambda item: item.to_dense()),
}


class Rows(Dataset):
    def __init__(self, rows, item):
        self.rows, self.item, self.backend, self.names = rows, item, OPTIONAL, List(map(Text, range(N)))

    def __len__(self):
        called("Rows.__len__")
        return N

    @property
    def indices(self):
        return called("Rows.indices")

    def __getitem__(self, i):
        return ITEMS[self.item][0](self.rows[i] + called("Rows") if OPTIONAL is not None else OPTIONAL(i))


class Streamed(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        called("Streamed.__len__")
        return N

    def __iter__(self):
        return (self.rows[i] for i in random.sample(range(N), N))


class Sampler:
    def __len__(self):
        called("Sampler.__len__")
        return N

    def __iter__(self):
        called("Sampler.__iter__")
        return iter(np.random.permutation(N))


class Collate:
    def __init__(self, item, wraps):
        self.item, self.wraps = item, wraps

    def __call__(self, items):
        rows = [ITEMS[self.item][1](item) for item in items]
        if self.item == "tensor":
            rows = [row.resize_(64)[:4] for row in rows]  # a view that numpy had been lent would forbid this
        return ITEMS[self.wraps][0](torch.stack(rows) + called("Collate"))


class Model(torch.nn.Linear):
    def parameters(self, recurse=True):
        called("Model.parameters")
        return super().parameters(recurse)


def loader_of(choose, start_method):
    x = torch.randn(N, 4)
    item, wraps = (
        choose(list(ITEMS)),
        choose(["tensor", "subclass of Tensor", "list", "dict", "mapping", "record"]),
    )
    data = Rows(choose([x, List(x), Tuple(x), Dict(enumerate(x))]), item)
    data = choose(
        [
            lambda: data,
            lambda: Subset(data, choose([List, torch.tensor, list])(range(N))),
            lambda: ConcatDataset([Subset(data, range(10)), Subset(data, range(10, N))]),
            lambda: List(data[i] for i in range(N)),
            lambda: Streamed(data),
        ]
    )()
    options = {"collate_fn": Collate(item, wraps)}
    if choose([False, False, True]) or start_method:
        options |= {"num_workers": 1, "persistent_workers": bool(start_method) or choose([False, True])}
        options["multiprocessing_context"] = start_method or "fork"
    if not isinstance(data, IterableDataset):
        samplers = [
            lambda: None,
            Sampler,
            lambda: RandomSampler(data),
            lambda: DistributedSampler(data, 1, 0),
        ]
        options["sampler"] = choose([*samplers, lambda: List(range(N))])()
    return DataLoader(data, 4, **options), ITEMS[wraps][1], x


def trained(seeds, start_method=None):
    """Gives, for each shape, all that a run could notice: its calls, generators, warnings and weights."""
    results = []
    for seed in seeds:
        CALLS.clear()
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)
        with warnings.catch_warnings(record=True) as caught:
            loader, unwrap, x = loader_of(random.Random(seed).choice, start_method)
            model = Model(4, 1)
            optimizer = torch.optim.SGD(model.parameters(), 0.01)
            for _ in range(2):
                for batch in loader:
                    optimizer.zero_grad()
                    model(unwrap(batch)).square().mean().backward()
                    optimizer.step()
            with torch.no_grad():
                model(x)
            if not start_method:
                x.resize_(8 * N, 4)
        states = repr([random.getstate(), np.random.get_state()[1:3], torch.get_rng_state().tolist()])
        digest = hashlib.sha256(states.encode()).hexdigest()
        results.append([seed, dict(CALLS), digest, weights_of(model), [str(each.message) for each in caught]])
    return results


def leak_under(start_method):
    """Starting such a worker moves the tensors to shared memory, and frees the memory that they had."""
    x, model = torch.randn(500, 3000), torch.nn.Linear(3000, 1)
    options = {"num_workers": 1, "multiprocessing_context": start_method}
    for (batch,) in DataLoader(TensorDataset(x[:400].clone()), 20, shuffle=True, **options):
        model(batch).sum().backward()
    with torch.no_grad():
        for (batch,) in DataLoader(TensorDataset(x[300:].clone()), 20):
            model(batch)


class TwoLayers(torch.nn.Sequential):
    def forward(self, x):
        return self[1](self[0](x).relu())


def compiled(what):
    """Gives the graphs that the compiler made, the breaks between them, its warnings, and the weights."""
    torch.manual_seed(0)
    graphs = []

    def backend(graph, _):
        graphs.append(len(graph.graph.nodes))
        return graph

    model = TwoLayers(torch.nn.Linear(4, 4), torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    loader = DataLoader(TensorDataset(torch.randn(N, 4)), 4, shuffle=True)
    forward = {"model": lambda: torch.compile(model, backend=backend, fullgraph=True)}.get(
        what, lambda: model
    )()
    if what == "in place":
        model.compile(backend=backend, fullgraph=True)

    def step(x):
        forward(x).sum().backward()
        optimizer.step()

    def epoch():
        for (x,) in loader:
            step(x)

    step = torch.compile(step, backend=backend) if what == "step" else step
    epoch = torch.compile(epoch, backend=backend) if what == "loop" else epoch
    with warnings.catch_warnings(record=True) as caught:
        epoch(), epoch()
    n_breaks = sum(torch._dynamo.utils.counters["graph_break"].values())
    return [graphs, n_breaks, [str(each.message) for each in caught], weights_of(model)]


class Windows(Dataset):
    def __init__(self, n):
        self.n = n

    def __len__(self):
        return self.n

    def __getitem__(self, i):
        return torch.tensor([i % 9973, i % 7919, i % 101, 1.0])


def few_of_many(shape, n=10**12):
    data = {
        "plain": Windows(n),
        "concatenated": ConcatDataset([Windows(n // 2), Windows(n // 2)]),
        "most": Subset(Windows(n), range(n * 9 // 10)),
        "last": Subset(Windows(n), range(n - 1000, n)),
    }[shape]
    model = torch.nn.Linear(4, 1)
    for _ in range(2):
        for x in DataLoader(data, 32, sampler=RandomSampler(data, replacement=True, num_samples=320)):
            model(x).sum().backward()


class Repeating:
    def __iter__(self):
        while True:
            yield from torch.randperm(96).view(-1, 8).tolist()


def shortened(shape):
    """Gives the rows that a loader read before any training, and the steps of training."""
    data, model, n_steps = TensorDataset(torch.randn(96, 4)), torch.nn.Linear(4, 1), 0
    with torch.no_grad():
        cached = torch.cat([x for (x,) in DataLoader(data, 8)])
    torch.save(cached, "cache.pt")
    kept = iter(DataLoader(data, batch_sampler=Repeating()))
    for _ in range(2):
        for (x,) in (next(kept) for _ in range(12)) if shape == "kept" else DataLoader(data, 8, shuffle=True):
            model(x).sum().backward()
            n_steps += 1
    return len(cached), n_steps


def under_tools():
    """Gives what a profiled loop imports, which would garble the profile's names, and a traced graph."""
    torch.manual_seed(0)
    model, loader = torch.nn.Linear(4, 2), DataLoader(torch.rand(N, 4), 4, shuffle=True)
    with torch.profiler.profile(with_stack=True):
        before = set(sys.modules)
        for batch in loader:
            model(batch).sum().backward()
        imported = sorted(set(sys.modules) - before)
    nodes = torch.jit.trace(torch.nn.Sequential(model), batch).inlined_graph.nodes()
    return imported, [node.kind() for node in nodes], weights_of(model)


def places_of_warnings():
    """Gives the lines that are named by warnings from beneath the recorder's hooks."""

    class Warns(torch.nn.Linear):
        def forward(self, x):
            for level in range(1, 6):
                warnings.warn("from a module", stacklevel=level)
            return super().forward(x)

    def collate(rows):
        for level in range(1, 6):
            warnings.warn("from a loader", stacklevel=level)
        return torch.stack(rows)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for batch in DataLoader(torch.rand(N, 4), 4, shuffle=True, pin_memory=True, collate_fn=collate):
            Warns(4, 2)(batch).sum().backward()
    return sorted({f"{warning.filename}:{warning.lineno}" for warning in caught})
