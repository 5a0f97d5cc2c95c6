"""A step that is captured as a CUDA graph runs no Python when it is replayed.

So what a capture sees is no step. It is kept with the graph, and is noted at each replay.
"""

import sys
import weakref
from collections.abc import Callable
from threading import get_ident
from typing import Any

from ..runtime.torch_private import is_in_backward, without_dispatch_modes
from ..trace.plain import base_of
from . import devices
from .guards import around, guarded, thread

ReplayNote = Callable[[], Any]
_notes: "weakref.WeakKeyDictionary[Any, list[ReplayNote]]" = weakref.WeakKeyDictionary()  # by graph


def hook_graphs(torch: Any) -> None:
    around(torch.cuda.CUDAGraph, "capture_begin", _begin)
    around(torch.cuda.CUDAGraph, "capture_end", _end)
    around(torch.cuda.CUDAGraph, "replay", _replay)


def _begin(original: Any, graph: Any, /, *arguments: Any, **options: Any) -> Any:
    _open(graph)
    try:
        return original(graph, *arguments, **options)
    except BaseException:
        _close()
        raise


def _end(original: Any, /, *arguments: Any, **options: Any) -> Any:
    try:
        return original(*arguments, **options)
    finally:
        _close()


@guarded
def _open(graph: Any) -> None:
    devices.capturing.add(get_ident())
    thread.captured = _notes[graph] = []


@guarded
def _close() -> None:
    devices.capturing.discard(get_ident())
    thread.captured = None


def _replay(original: Any, graph: Any, /, *arguments: Any, **options: Any) -> Any:
    """Note the calls first, since the replay changes the weights that they meet."""
    is_seen_outside = thread.depth or thread.is_fetching or is_in_backward()
    calls, effects = _split(() if is_seen_outside else _notes.get(graph, ()))
    for note in calls:
        note()
    result = original(graph, *arguments, **options)
    for note in effects:
        note()
    return result


def _split(notes: Any) -> tuple[Any, Any]:
    """Cut the notes after the last call."""
    at = max((at for at, note in enumerate(notes, 1) if type(note) is CapturedCall), default=0)
    return notes[:at], notes[at:]


class CapturedCall:
    """This is a call of a model in a graph. Its inputs are read from the script's own buffers."""

    def __init__(self, module: Any, tensors: list[Any], note: Callable[[Any, list[Any]], Any]) -> None:
        self.module, self.note = weakref.ref(module), note
        self.has_grad = sys.modules["torch"].is_grad_enabled()
        self.buffers = [(weakref.ref(base_of(tensor)), tensor.dtype, _place(tensor)) for tensor in tensors]

    def __call__(self) -> None:
        if (module := self.module()) is not None:
            with sys.modules["torch"].set_grad_enabled(self.has_grad):
                self.note(module, self._inputs() or [])

    @guarded
    def _inputs(self) -> list[Any]:
        """Give nothing if an input was made inside the graph, since the others may be only its labels."""
        buffers: list[Any] = [(buffer(), dtype, place) for buffer, dtype, place in self.buffers]
        if any(buffer is None or buffer.dtype != dtype for buffer, dtype, _ in buffers):
            return []
        with without_dispatch_modes():
            return [
                buffer if _place(buffer) == place else buffer.as_strided(*place)
                for buffer, _, place in buffers
            ]


def _place(tensor: Any) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()
