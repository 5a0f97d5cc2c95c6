"""Record what reaches a model: the calls of its outermost module, its backward passes and its updates."""

import sys
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..runtime.torch_private import is_in_backward
from ..trace import layout
from ..trace.generators import reached
from ..trace.plain import address_of, as_tensor, attributes, base_of, is_a
from . import batches, checkpoints, contents, gaps, graphs, limits, ranks, sites
from .captures import CapturedCall
from .guards import guarded, thread, uncompiled
from .laps import Laps
from .passes import OpenPass, grad_flag, open_passes, sign
from .process import at_fork, current
from .weights import Model, Weighing, model_of

MOST_SITES = 1024  # a script that builds a model for each call has one for each
MOST_CALLS_A_BATCH = 64  # a line that calls more often without a new batch has a feed of its own
# With no loader, the line that called a decorated helper, with a comprehension in it, tells two splits apart.
NEAREST_FRAMES, NEAREST_FRAMES_OF_A_FEED = 3, 6
MOST_INPUTS = 32  # of a call, whose shapes are stored
MOST_OUTPUTS = 16  # that are remembered, to know an input that is one of them
LAST_WEIGHING = 256  # of a model's calls. Ranks compare weights at the calls whose number is a power of two


@dataclass
class _Site:
    """This is a line that calls a model, with the lines that led there."""

    number: int
    facts: dict[str, Any]
    n_batches: int = -1  # that loaders had delivered at its latest call
    streak: int = 0  # its calls since a loader last delivered one
    has_runs: bool = False  # it has made three calls or more with no batch between
    is_scoring: bool = False  # its latest call may be of an evaluation in the middle of a loader's pass
    n_calls: int = 0
    backwards: int = -1  # that there had been at its latest call
    entry_to_mark: int | None = None  # of that call, if no backward pass followed the one before it
    is_derived: bool = False
    has_batch: bool = False  # its latest call's input may be one
    inputs: Sequence[int] = ()  # the ids of its latest ones, or of the tensors that they are views of
    outputs: Sequence[weakref.ref[Any]] = ()  # its latest ones
    end: int = 0  # the address after its latest input
    laps: Laps | None = None  # of its own feed, where no loader stands behind it


class _Calls:
    def __init__(self) -> None:
        self.sites: dict[Any, _Site] = {}
        self.n_sites = 0
        self.outputs: deque[weakref.ref[Any]] = deque(maxlen=MOST_OUTPUTS)
        self.trained: Model | None = None  # the latest that was called with gradients
        self.learnt_pass: int | None = None  # that gave the latest batch before the latest backward pass
        self.has_gradients = False  # they were accumulated, and no update has used them


_state = _Calls()
uncompiled(is_in_backward)
at_fork.append(_state.__init__)  # type: ignore[misc]


def are_called() -> bool:
    return bool(_state.n_sites)


def hook_modules(torch: Any) -> None:
    """Observe every module's `__call__`.

    A global forward hook would warn under `torch.compile`, and miss `model.compile()`.
    """
    original, is_traced = torch.nn.Module.__call__, torch.compiler.is_dynamo_compiling

    @uncompiled
    def __call__(self: Any, /, *arguments: Any, **options: Any) -> Any:
        # torch's profiler reads `self` from this frame by its name, and crashes without it.
        if is_traced() or (thread.depth and not thread.weighing):
            return original(self, *arguments, **options)
        return _observed(original, self, (self, *arguments), options)

    torch.nn.Module.__call__ = __call__


def hook_compiled(compiled: Any, function: Any) -> Any:
    """Observe a compiled function's own arguments, since no module's call is seen inside it."""
    torch = sys.modules["torch"]
    found: list[Any] = []

    @guarded
    def module_of(arguments: Any, options: Any) -> Any:
        if not tensors_in([*arguments, *options.values()]):  # it may hold the whole loop
            return None
        if not found or (found[0] is not None and found[0]() is None):
            roots = {"arguments": [*arguments, *options.values()], "function": function}
            modules = (value for _, value, _ in reached(roots, lambda value: is_a(value, torch.nn.Module)))
            found[:] = [next((weakref.ref(module) for module in modules if model_of(module)), None)]
        return found[0] and found[0]()

    @uncompiled
    def call(*arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or thread.depth:
            return compiled(*arguments, **options)
        module = module_of(arguments, options)
        if module is None:
            return compiled(*arguments, **options)
        return _observed(compiled, module, arguments, options)

    return call


@uncompiled
def _observed(function: Any, module: Any, arguments: Any, options: Any) -> Any:
    is_outermost = not thread.depth
    if is_outermost and (thread.is_fetching or is_in_backward()):  # as a checkpointed block runs again
        return function(*arguments, **options)
    site = _note_call(module, arguments, options, sys._getframe(2), gaps.pause()) if is_outermost else None
    if is_outermost and not site:
        output = function(*arguments, **options)
        gaps.resume()
        return output
    handle = thread.weighing.watch(module) if thread.weighing else None
    thread.depth += 1
    try:
        output = function(*arguments, **options)
    finally:
        thread.depth -= 1
        if handle:
            handle.remove()
        if is_outermost and thread.weighing:
            weighing, thread.weighing = thread.weighing, None
            weighing.end()
    if site and site.entry_to_mark is not None:
        _mark_graph(site.entry_to_mark, output)
    if site and (not open_passes or site.is_scoring):
        _note_output(site, output)
        gaps.resume()
    return output


def tensors_in(value: Any, depth: int = 3) -> list[Any]:
    torch = sys.modules["torch"]
    if is_a(value, torch.Tensor):
        return [value]
    members = contents.members_of(value) if depth and not is_a(value, torch.nn.Module) else None
    return [found for _, member in (members or ())[:32] for found in tensors_in(member, depth - 1)]


@guarded
def _note_call(module: Any, arguments: Any, options: Any, caller: Any, gap_flags: int) -> _Site | None:
    torch = sys.modules["torch"]
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or not (model := model_of(module)):
        return None
    process, flags = current(), grad_flag()
    values = [*arguments, *options.values()]
    inputs = [found for value in values for found in tensors_in(value)]
    if not inputs:  # a model may be given arrays or lists, and make its tensors itself
        values = inputs = [torch.from_numpy(rows) for rows in map(_as_rows, values) if rows is not None]
    tensors = [tensor for value in inputs if (tensor := as_tensor(value)) is not None and tensor.ndim]
    if thread.captured is not None:
        thread.captured.append(CapturedCall(module, tensors, _note_replayed_call))
        return _Site(-1, {})
    first = tensors[0] if tensors else None  # a state that is passed along comes later
    tensors.sort(key=torch.Tensor.numel, reverse=True)
    site = _site_of(model, module, caller, flags, tensors)
    is_derived = any(map(_is_derived, inputs))  # one line may give a critic both real and made-up rows
    if is_derived and first is not None and _begins_a_batch(site, first, inputs, flags):
        is_derived = False
    carries = is_derived and not flags and first is not None and not _is_derived(first)
    site.is_derived |= is_derived and not carries
    site.inputs = () if open_passes else [id(base_of(tensor)) for tensor in inputs]
    site.streak = site.streak + 1 if site.n_batches == process.n_batches else 0
    site.n_batches, site.n_calls = process.n_batches, site.n_calls + 1
    site.has_batch = first is not None and not (site.is_derived or carries)
    is_in_eval = attributes(module).get("training") is False
    # A loop over a loader may stop to score its model on rows that it takes by itself, in a run of calls.
    site.has_runs |= site.streak >= 2
    is_between = flags and is_in_eval and model.n_calls and process.latest_pass == _state.learnt_pass
    site.is_scoring = bool(is_between and (site.has_runs or site.n_calls <= 2))
    if site.has_batch and (not open_passes or site.is_scoring or site.streak > MOST_CALLS_A_BATCH):
        _record_rows(site, values, first, flags | gap_flags)
    flags |= layout.DERIVED * is_derived | layout.CARRIES * carries | layout.IN_EVAL * is_in_eval
    is_unlearnt = site.backwards == process.backwards and not flags & layout.WITHOUT_GRAD
    site.backwards, site.entry_to_mark = process.backwards, process.n_entries if is_unlearnt else None
    entry = process.add(
        layout.CALL, flags, site.number, worker=0 if first is None else first.shape[0] % layout.ROWS_MODULO
    )
    model.sign(entry)
    if tensors and not is_derived:
        sign(entry, 6, tensors[0])
        # A slice of a batch, such as all tokens but the last, is
        # recognised by the tensor that it is a view of. A mask that was expanded is no slice.
        base = as_tensor(tensors[0]._base)
        is_slice = base is not None and base.numel() >= tensors[0].numel()
        sign(entry, 7, base if is_slice else [*tensors, base][1])
    if not flags & layout.WITHOUT_GRAD and not model.is_frozen:
        _state.trained, model.n_calls = model, model.n_calls + 1
        if not process.is_alone and model.n_calls <= LAST_WEIGHING and model.n_calls.bit_count() == 1:
            thread.weighing = Weighing(module, model)
    process.write_what_is_due()
    return site


@uncompiled
def _note_replayed_call(module: Any, inputs: list[Any]) -> None:
    _observed(lambda *_: None, module, inputs, {})


def _site_of(model: Model, module: Any, caller: Any, flags: int, tensors: list[Any]) -> _Site:
    """Give the site of this call.

    Naming a site takes a walk up the stack, so it is looked up by the nearest frames first.
    """
    nearest: tuple[Any, ...] = model.number, model.signed, flags
    for _ in range(NEAREST_FRAMES if open_passes else NEAREST_FRAMES_OF_A_FEED):
        nearest += caller.f_code, caller.f_lasti
        if not (caller := caller.f_back):
            break
    if not (site := _state.sites.get(nearest)):
        while len(_state.sites) >= MOST_SITES:
            del _state.sites[next(iter(_state.sites))]
        here = sites.site()
        if (key := (model.number, model.signed, flags, here.line, here.callers)) not in _state.sites:
            ranks.describe()
            checkpoints.note_reads()
            facts = {"line": here.line, "callers": here.callers, "dataset": _innermost_name(module)}
            shapes = [list(tensor.shape) for tensor in tensors[:MOST_INPUTS]] or [[]]
            called = {"model": model.number, "signed": model.signed, "shape": shapes[0], "others": shapes[1:]}
            current().event("site", number=_state.n_sites, **called, **facts)
            _state.sites[key] = _Site(_state.n_sites, facts | {"framework": sites.framework()})
            _state.n_sites += 1
        site = _state.sites[nearest] = _state.sites[key]
    return site


def _innermost_name(module: Any) -> str:
    """Give the model's own class name, whether or not it is wrapped for DDP or for the compiler."""
    own = attributes(module)
    children = list(own["_modules"].values())
    is_wrapper = len(children) == 1 and not type(module).__module__.startswith("torch.nn.modules")
    if is_wrapper and type(module).__module__.startswith(("torch.", "deepspeed.", "lightning")):
        return _innermost_name(children[0])
    return type(module).__name__


def _as_rows(value: Any) -> Any:
    """Give a copy of an array of numbers, a fingerprint of each element of a list, or None."""
    if type(value) is list and value:
        return contents.of_values(value).view(np.int64)
    return value.copy() if type(value) is np.ndarray and value.dtype.kind in "biuf" else None


def _is_derived(tensor: Any) -> bool:
    if tensor.requires_grad:
        return True
    base = base_of(tensor)
    return bool(_state.outputs) and any(output() is base for output in _state.outputs)


def _begins_a_batch(site: _Site, first: Any, inputs: list[Any], flags: int) -> bool:
    """Say whether a call gets new rows beside its own last state, as in truncated backpropagation."""
    own = [output() for output in site.outputs]
    states = (base_of(tensor) for tensor in inputs if _is_derived(tensor))
    if _is_derived(first) or not all(any(state is output for output in own) for state in states):
        return False
    if flags & layout.WITHOUT_GRAD:  # text that is being generated is no slice of a corpus
        return bool(first.ndim > 1 and first.storage_offset() and address_of(first) == site.end)
    return site.backwards != current().backwards


@guarded
def _record_rows(site: _Site, inputs: list[Any], first: Any, flags: int) -> None:
    """Record the input of a call that has no loader, as a batch of a feed of its own."""
    n_rows, start = first.shape[0], address_of(first) or -1
    # A device's allocator also puts one copy right after another.
    adjoins = start == site.end and (first.is_cpu or first.storage_offset() > 0)
    flags, site.end = flags | layout.ADJOINS * adjoins, start + first.nbytes
    plain = [value for value in inputs if not is_a(value, sys.modules["torch"].nn.Module)]
    whole = base_of(first)
    if plain[1:] and whole.ndim > first.ndim and (len(whole), whole.stride(0)) == (n_rows, first.stride(0)):
        plain = [whole]  # a recurrent cell is given a state, and its rows column by column
    parts = [
        part for at, value in enumerate(plain) for part in batches.parts_of_batch(value, n_rows, str(at))
    ]
    fields = [part for part in parts if part.shape[0] == n_rows][: layout.MOST_FIELDS]
    if not site.laps:
        facts = site.facts | {"is_stream": True, "site": site.number}
        site.laps = Laps(OpenPass(facts), bool(flags & layout.WITHOUT_GRAD))
        site.laps.recording.describe(batches.described(fields))
    recording = site.laps.recording
    entry = recording.add(n_rows, flags)
    recording.add_fields(fields)
    recording.add_marks(entry, fields, True)
    recording.add_ids(plain[0] if len(plain) == 1 else tuple(plain))
    gaps.end(site.laps)
    site.laps.add(entry)


@guarded
def _mark_graph(entry: int, output: Any) -> None:
    graphs.mark(entry, tensors_in(output))


@guarded
def _note_output(site: _Site, output: Any) -> None:
    """Note a model's output, and begin the gap in which its feed may be seen to shuffle."""
    # A model may hand its input back, which is a view of the same data as the next one.
    made = [base for base in map(base_of, tensors_in(output)) if id(base) not in site.inputs]
    site.outputs = list(map(weakref.ref, made[:4]))
    _state.outputs.extend(site.outputs)
    if site.laps and site.has_batch:
        gaps.begin(site.laps)


@uncompiled
def run_backward(original: Any, /, *arguments: Any, **options: Any) -> Any:
    if is_in_backward():  # a reentrant checkpoint runs one of its own
        return original(*arguments, **options)
    accumulates = options.get("accumulate_grad", False)
    _note_backward(accumulates)
    result = original(*arguments, **options)
    if accumulates and _state.trained:
        _state.has_gradients = bool(_has_gradient())
    return result


@guarded
def _has_gradient() -> bool:
    weight = _state.trained.weight if _state.trained else None
    return weight is not None and weight.is_leaf and weight.grad is not None


@guarded
def _note_backward(accumulates: bool) -> None:
    process = current()
    if thread.is_fetching or sys.modules["torch"].compiler.is_compiling():
        return
    if thread.captured is not None:
        return thread.captured.append(partial(_note_backward, False))  # type: ignore[no-any-return]
    if accumulates and _state.has_gradients and process.updates and not _has_gradient():
        process.add(layout.DISCARD)
    graphs.note_freed(is_backward=True)
    gaps.end_evaluations()
    _note_training()
    _state.learnt_pass = process.latest_pass
    process.add_backward()
    process.write_what_is_due(is_urgent=True)


@uncompiled
def note_update(*_: Any) -> None:
    if not sys.modules["torch"].compiler.is_dynamo_compiling():
        _note_update()


@guarded
def _note_update() -> None:
    if thread.captured is not None:
        return thread.captured.append(_note_update)  # type: ignore[no-any-return]
    process, model = current(), _state.trained
    _note_training()
    process.updates += 1
    _state.has_gradients = False
    entry = process.add(layout.UPDATE, 0, model.number if model else 0)
    if model:
        model.sign(entry, is_update=True)


def _note_training() -> None:
    checkpoints.note_training()
    limits.note_training()
