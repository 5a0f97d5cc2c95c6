"""A script defines these helpers where no single expression will do. None of them judges anything.

Most are copied from the source of `runtime/`. The others are shorter than the checker's own, which are made
for speed or for any input.
"""

import ast
import sys
from pathlib import Path

from .. import runtime
from ..runtime.files import DEFINITIONS
from ..runtime.torch_private import FAKE_GROUP_MODULE, WORKER_MODULE
from .frames import source
from .names import expression, remove_annotations, used

_COPIED = {  # each with its file in `runtime/`
    **dict.fromkeys(("attempt", "n_batches_of", "samples_of"), "passes.py"),
    **dict.fromkeys(
        ("object_named", "prepared", "Overridden", "Afresh", "StandIn", "StandInRows"), "inputs.py"
    ),
    **dict.fromkeys(("StandInStream", "Streamed"), "streams.py"),
}
_TORCH_BASES = {"StandIn": "torch.utils.data.Sampler", "StandInRows": "torch.utils.data.Dataset"}
_SEEDINGS = {
    "random": "random.seed(seed)",
    "numpy": "np.random.seed(seed)",
    "torch": "torch.manual_seed(seed)",
}
_DRAWS = {"random": "random.random()", "numpy": "np.random.random()", "torch": "torch.rand(()).item()"}
_FIXED = {
    "length_of": """\
def length_of(sampler):
    with suppress(TypeError, ValueError, RuntimeError):
        return len(sampler)""",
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
    written = _FIXED | DEFINITIONS | {"global_draws": f"def global_draws():\n    return dict({draws})"}
    written["seed_globals"] = "\n    ".join(
        ["def seed_globals(seed):", *map(_SEEDINGS.__getitem__, libraries)]
    )
    found, pending = dict[str, str](), [code]
    while pending:
        for name in used(pending.pop()) & {*written, *_COPIED} - found.keys() - own_names:
            found[name] = written.get(name) or _copied(name, has_torch)
            pending.append(ast.parse(found[name]))
    return dict(sorted(found.items()))


def _copied(name: str, has_torch: bool) -> str:
    """Give the source of a helper of `runtime/`, without its annotations and its docstring."""
    module = ast.parse(Path(runtime.__file__).with_name(_COPIED[name]).read_text("utf-8"))
    definitions = (node for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    node = next(definition for definition in definitions if definition.name == name)
    remove_annotations(node)
    node.body = node.body[1:] if ast.get_docstring(node) else node.body
    if isinstance(node, ast.ClassDef) and name in _TORCH_BASES:
        node.bases[-1:] = [expression(_TORCH_BASES[name])] if has_torch else []
    return source([node])
