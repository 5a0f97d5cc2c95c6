"""The helpers that a script defines where no single expression will do. None of them judges anything."""

import ast
import sys

from ..runtime.files import DEFINITIONS
from ..runtime.torch_private import FAKE_GROUP_MODULE, WORKER_MODULE

_SEEDINGS = {
    "random": "random.seed(seed)",
    "numpy": "np.random.seed(seed)",
    "torch": "torch.manual_seed(seed)",
}
_DRAWS = {"random": "random.random()", "numpy": "np.random.random()", "torch": "torch.rand(()).item()"}
_FIXED = {
    "attempt": """\
def attempt(action, *arguments):
    try:
        action(*arguments)
    except Exception as error:
        return repr(error)""",
    "length_of": """\
def length_of(sampler):
    with suppress(TypeError, ValueError, RuntimeError):
        return len(sampler)""",
    "n_batches_of": """\
def n_batches_of(sampler, n):
    with suppress(ValueError, NotImplementedError):
        return sampler.n_batches(n)""",
    "samples_of": """\
def samples_of(data):
    return iter(data) if hasattr(data, '__iter__') else (data[at] for at in range(len(data)))""",
    "object_named": """\
def object_named(name):
    sys.path.insert(0, '')
    return pkgutil.resolve_name(name)""",
    "read_request": """\
def read_request(item):
    rows = dict(enumerate(np.r_[tuple(item['requests'])].tolist()))
    batches = [[rows.get(at) for at in np.ravel(split).tolist()] for split in item['splits']]
    return dict(loaded=list(rows.values()), batches=batches)""",
    "read_ids": """\
def read_ids(item):
    is_batch = hasattr(item, '__len__') and not isinstance(item, (str, bytes, tuple, dict))
    return [repr(getattr(row, '__dict__', row)) for row in item] if is_batch else repr(item)""",
    "scribble": """\
def scribble(item):
    parts = item.values() if isinstance(item, dict) else item if isinstance(item, (list, tuple)) else ()
    for part in parts:
        scribble(part)
    if isinstance(item, (list, dict)):
        item.clear()
    elif hasattr(item, 'shape') and np.asarray(item).flags.writeable:
        np.asarray(item)[...] = 0""",
    "join_group": f"""\
def join_group(rank, world_size):
    from {FAKE_GROUP_MODULE} import FakeStore
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group('fake', store=FakeStore(), rank=rank, world_size=world_size)""",
    "act_as_worker": f"""\
def act_as_worker(number, count):
    import {WORKER_MODULE} as worker
    worker._worker_info = worker.WorkerInfo(id=number, num_workers=count, seed=number, dataset=None)""",
    "Afresh": """\
class Afresh:  # a generator function is called once for each pass
    def __init__(self, call):
        self.call = call
    def __iter__(self):
        return self.call()""",
    "streamed": """\
class streamed(torch.utils.data.IterableDataset):
    def __init__(self, source):
        self.source = source
    def __iter__(self):
        return iter(self.source)
    def __getattr__(self, name):
        return getattr(vars(self).get('source'), name)""",
    "stream_of": """\
class stream_of(torch.utils.data.IterableDataset):
    def __init__(self, rows, is_split=False):
        self.rows, self.is_split = rows, is_split
    def __len__(self):
        return len(self.rows)
    def __iter__(self):
        worker = self.is_split and torch.utils.data.get_worker_info()
        return iter(self.rows[worker.id :: worker.num_workers] if worker else self.rows)""",
    "in_workers": """\
def in_workers(sampler, n, epoch):
    class Requests(torch.utils.data.IterableDataset):
        def __iter__(self):
            return map(read_request, sampler.sample(n))
    if hasattr(sampler, 'set_epoch'):
        sampler.set_epoch(epoch)
    return list(DataLoader(Requests(), None, num_workers=2, multiprocessing_context='fork'))""",
    "as_rank": """\
def as_rank(function, count, meeting, rank):
    os.environ['GLOO_SOCKET_IFNAME'] = 'lo0' if sys.platform == 'darwin' else 'lo'
    dist.init_process_group('gloo', meeting, rank=rank, world_size=count)
    return function(rank)""",
    "on_ranks": """\
def on_ranks(function, count):  # each is a new interpreter
    work = partial(as_rank, function, count, f'file://{tempfile.mkdtemp()}/meeting')
    with ProcessPoolExecutor(count, max_tasks_per_child=1) as pool:
        return list(pool.map(work, range(count)))""",
    "in_interpreter": """\
def in_interpreter(function, hash_seed):
    os.environ['PYTHONHASHSEED'] = str(hash_seed)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function).result()""",
    "traced_bytes": """\
def traced_bytes(new_pass, steps):
    next(new_pass(), None)  # imports and caches do not count
    tracemalloc.start()
    deque(islice(new_pass(), steps), maxlen=0)
    return tracemalloc.get_traced_memory()[1]""",
    "peak_bytes": """\
def peak_bytes(new_pass, steps):  # of tensors, which tracemalloc cannot see
    with torch.profiler.profile(profile_memory=True) as seen:
        deque(islice(new_pass(), steps), maxlen=0)
    return np.cumsum([0, *(event.self_cpu_memory_usage for event in seen.events())]).max()""",
}


def definitions_for(code: ast.AST, own_names: set[str]) -> dict[str, str]:
    """Give the source of each helper that the code uses and does not define, by its name."""
    has_torch = "torch" in sys.modules or "'torch'" in ast.dump(code)  # or the sampler cannot be using it
    libraries = ["random", "numpy", "torch"] if has_torch else ["random", "numpy"]
    draws = ", ".join(f"{name}={_DRAWS[name]}" for name in libraries)
    rows_base = "list, torch.utils.data.Dataset" if has_torch else "list"
    known = (
        _FIXED
        | DEFINITIONS
        | {
            "seed_globals": "\n    ".join(
                ["def seed_globals(seed):", *(_SEEDINGS[name] for name in libraries)]
            ),
            "global_draws": f"def global_draws():\n    return dict({draws})",
            "StandIn": _stand_in(code, has_torch),
            "StandInRows": f"class StandInRows({rows_base}):\n"
            "    def __init__(self, rows, **offered):\n"
            "        self[:], self.__dict__ = rows, offered",
        }
    )
    found: dict[str, str] = {}
    pending = [code]
    while pending:
        for node in ast.walk(pending.pop()):
            if isinstance(node, ast.Name) and node.id in known.keys() - found.keys() - own_names:
                found[node.id] = known[node.id]
                pending.append(ast.parse(known[node.id]))
    return {name: found[name] for name in known if name in found}


def _stand_in(code: ast.AST, has_torch: bool) -> str:
    """Give the source of the sampler that a wrapper is given, with only the options that the code uses."""
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call)]
    options = {k.arg for call in calls if getattr(call.func, "id", "") == "StandIn" for k in call.keywords}
    defaults = "drop_last=False, " if "batch_size" in options else ""
    kept = "data_source=range(n), seed=seed, epoch=0, _passes=0" + (
        ", drop_last=drop_last" if defaults else ""
    )
    lines = [
        f"class StandIn{'(torch.utils.data.Sampler)' if has_torch else ''}:",
        f"    def __init__(self, n, seed=None, {defaults}**more):",
        f"        vars(self).update(more, {kept})",
        "    def set_epoch(self, epoch):",
        "        self.epoch, self._passes = epoch, 0",
    ]
    if "batch_size" in options:
        rounded = "len(self.data_source) + (0 if self.drop_last else self.batch_size - 1)"
        lines.append(f"    def __len__(self):\n        return ({rounded}) // self.batch_size")
        ending = "(rows[at * self.batch_size :][: self.batch_size] for at in range(len(self)))"
    else:
        lines.append("    def __len__(self):\n        return len(self.data_source)")
        ending = "rows"
    if not options:
        return "\n".join([*lines, "    def __iter__(self):", "        return iter(self.data_source)"])
    lines += ["    def __iter__(self):", "        rows = list(self.data_source)"]
    if "seed" in options:
        lines.append("        random.Random(f'{self.seed} {self.epoch + self._passes}').shuffle(rows)")
        lines.append("        self._passes += 1")
    return "\n".join([*lines, f"        yield from {ending}"])
