"""Show torch's tensors to tracemalloc, as numpy does with its arrays.

Resident memory would see them too, but differs by megabytes from one run to the next.
"""

import ctypes
import gc
import weakref
from typing import Any

import torch

from .torch_private import dispatch_mode

_DOMAIN = 0x5A3C  # any number that Python and numpy do not use
_track = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_size_t, ctypes.c_size_t)(
    ("PyTraceMalloc_Track", ctypes.pythonapi)
)
_untrack = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_size_t)(
    ("PyTraceMalloc_Untrack", ctypes.pythonapi)
)


class TracedTensors(dispatch_mode()):  # type: ignore[misc]
    """While it is entered, each storage that an operator returns is traced until it is freed."""

    def __init__(self) -> None:
        super().__init__()
        self.operators: set[Any] = set()
        self._earlier: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._traced: dict[int, weakref.ref[torch.UntypedStorage]] = {}

    def leave_out_existing(self) -> None:
        """Ignore the storages that exist now, since a view of an argument is no new memory."""
        gc.unfreeze()  # frozen objects are not listed
        tensors = (found for found in gc.get_objects() if issubclass(type(found), torch.Tensor))
        self._earlier.update(storage for tensor in tensors if (storage := _storage(tensor)) is not None)
        self._traced.clear()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operators.add(func)
        result = func(*args, **(kwargs or {}))
        if func.is_view and func is not torch.ops.aten.lift_fresh.default:  # that is how torch.tensor() shows
            return result
        for output in result if isinstance(result, list | tuple) else (result,):
            if isinstance(output, torch.Tensor) and (storage := _storage(output)) is not None:
                self._trace(storage)
        return result

    def _trace(self, storage: torch.UntypedStorage) -> None:
        # One that cannot be resized borrows its bytes, as from a numpy array, which is traced already.
        if storage in self._earlier or not storage.resizable():
            return
        key = id(storage)
        _track(_DOMAIN, key, storage.nbytes())  # a second time replaces the first, as after `resize_`
        if key not in self._traced:
            self._traced[key] = weakref.ref(storage, lambda _: self._forget(key))

    def _forget(self, key: int) -> None:
        _untrack(_DOMAIN, key)
        del self._traced[key]


def _storage(tensor: torch.Tensor) -> torch.UntypedStorage | None:
    return tensor.untyped_storage() if tensor.layout is torch.strided and tensor.is_cpu else None
