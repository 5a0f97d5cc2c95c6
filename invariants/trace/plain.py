"""Look into a user's objects without running any of their code.

`isinstance`, `getattr`, `len` and indexing may each run a property, a lazy import or a method that draws a
random number. So this goes by `type`, by instance dictionaries, and by the methods of the built-in bases.
"""

import sys
from collections import UserDict, deque
from collections.abc import Callable
from ctypes import c_char
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.torch_private import without_torch_functions

_ENDS_FOLLOWED = 32  # parts at each end of a container, which may be a whole dataset
_SLOTS = (GetSetDescriptorType, MemberDescriptorType)
# numpy has no bfloat16, so its bits are read as whole numbers.
_TYPE_CODES = {
    "torch.bool": "|b1",
    "torch.bfloat16": "<i2",
    **{f"torch.int{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"torch.uint{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"torch.float{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"torch.complex{8 * size}": f"<c{size}" for size in (8, 16)},
}
WHOLE_NUMBERS: dict[int, Any] = {1: "B", 2: "H", 4: "I", 8: "Q"}  # of each size, as a memoryview has them
# A slice of this is the memory at those addresses less one. Making a view for each tensor is far slower.
_ALL_MEMORY = memoryview((c_char * (sys.maxsize // 2)).from_address(1)).cast("B").toreadonly()
_code_of_dtype: dict[Any, str | None] = {}


def is_a(value: Any, kinds: Any) -> bool:
    """Do as `isinstance` does, but never ask the value for its `__class__`."""
    return issubclass(type(value), kinds)


def inherited(kind: type, name: str) -> Any:
    """Give what the class or a base defines under this name, as it stands there, or None."""
    for base in kind.__mro__:
        if name in (members := vars(base)):
            return members[name]
    return None


def library_of(value: Any) -> str:
    """Give the top-level package that defines the value's class."""
    return str(type(value).__module__).partition(".")[0]


def attributes(value: Any) -> dict[str, Any]:
    """Give the instance's own dictionary, or an empty one."""
    slot = inherited(type(value), "__dict__")
    own = slot.__get__(value) if type(slot) in _SLOTS else None
    return own if type(own) is dict else {}


def slots(value: Any) -> dict[str, Any]:
    """Give the values of the instance's `__slots__`, with None for one that is not set."""
    found = {}
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is MemberDescriptorType:
                try:
                    found[name] = slot.__get__(value)
                except AttributeError:
                    found[name] = None
    return found


def parts_of(value: Any, depth: int = 3) -> list[Any]:
    """List the objects that a value holds, and those that the first and last of them hold."""
    inside = [*attributes(value).values(), *slots(value).values()]
    inside += dict.values(value) if is_a(value, dict) else value if type(value) in (list, set, deque) else ()
    followed = inside[:_ENDS_FOLLOWED] + inside[_ENDS_FOLLOWED:][-_ENDS_FOLLOWED:] if depth > 1 else []
    return inside + [part for holder in followed for part in parts_of(holder, depth - 1)]


def as_dict(value: Any) -> dict[Any, Any] | None:
    """Give what a dict, a subclass of it or a UserDict stores."""
    kind = type(value)
    if kind is dict:
        return value  # type: ignore[no-any-return]
    if issubclass(kind, dict):
        return dict(dict.items(value))
    return as_dict(attributes(value).get("data")) if UserDict in kind.__mro__ else None


def as_sequence(value: Any) -> Any:
    """Give what a list, a tuple or a subclass of either stores, or None. Only a subclass is copied."""
    kind = type(value)
    if kind is list or kind is tuple:
        return value
    if issubclass(kind, list):
        return list.copy(value)
    return tuple(tuple.__iter__(value)) if issubclass(kind, tuple) else None


def as_tensor(value: Any) -> Any:
    """Give a dense tensor of torch's own class with the same memory, or None. A DTensor gives its shard."""
    torch, kind = sys.modules.get("torch"), type(value)
    if torch is None or not issubclass(kind, torch.Tensor):
        return None
    if kind is not torch.Tensor and kind is not torch.nn.Parameter:
        if inherited(kind, "__torch_dispatch__") is not inherited(torch.Tensor, "__torch_dispatch__"):
            return as_tensor(attributes(value).get("_local_tensor", slots(value).get("_local_tensor")))
        with without_torch_functions():
            value = torch.Tensor.detach(value)
    return value if value.layout is torch.strided and not value.is_nested else None


def base_of(tensor: Any) -> Any:
    """Give the tensor that this one is a view of, or else itself."""
    return tensor if tensor._base is None else tensor._base


def is_of_jax(value: Any) -> bool:
    return library_of(value) == "jaxlib" and inherited(type(value), "is_ready") is not None


def with_shape(value: Any) -> Any:
    """Give an array or a tensor on any device, of which the shape and the type can be asked, or None."""
    if (tensor := as_tensor(value)) is not None:
        return tensor
    return value if (array := as_array(value)) is None and is_of_jax(value) else array


class _Memory:
    """This lends a tensor's memory to numpy. `tensor.numpy()` would make the storage unresizable for good."""

    __slots__ = ("__array_interface__", "tensor")
    __array_interface__: dict[str, Any]
    tensor: Any


def as_array(value: Any) -> NDArray[Any] | None:
    """Give a view of an array, or of a tensor in main memory.

    Do not keep the view of a tensor: its memory is freed when it is resized, or shared with a worker.
    """
    kind = type(value)
    if kind is np.ndarray:
        return value  # type: ignore[no-any-return]
    if (tensor := as_tensor(value)) is not None:
        return _view(tensor) if tensor.is_cpu else None
    if issubclass(kind, np.ndarray):
        return np.ndarray.view(value, np.ndarray)
    return np.asarray(value) if issubclass(kind, np.generic) else None


def _view(tensor: Any) -> NDArray[Any] | None:
    dtype = tensor.dtype
    if dtype not in _code_of_dtype:
        _code_of_dtype[dtype] = _TYPE_CODES.get(str(dtype))
    if not (code := _code_of_dtype[dtype]):
        return None
    if not tensor.numel():
        return np.zeros(tuple(tensor.shape), code)
    if not (address := address_of(tensor)):
        return None
    memory = _Memory()
    memory.tensor = tensor
    memory.__array_interface__ = {
        "version": 3,
        "data": (address, True),
        "shape": tuple(tensor.shape),
        "strides": None if tensor.is_contiguous() else tuple(n * dtype.itemsize for n in tensor.stride()),
        "typestr": code,
    }
    return np.asarray(memory)


def memory_of(tensor: Any) -> memoryview | None:
    """Give the numbers of a contiguous tensor in main memory, far more quickly than `as_array`."""
    code = WHOLE_NUMBERS.get(tensor.element_size())
    return memory.cast(code) if code and (memory := bytes_of(tensor)) is not None else None


def bytes_of(tensor: Any) -> memoryview | None:
    """Give a view of the same tensor's bytes, which must not be kept."""
    if not (tensor.is_cpu and tensor.is_contiguous() and (start := address_of(tensor))):
        return None
    return _ALL_MEMORY[start - 1 : start - 1 + tensor.nbytes]


def address_of(tensor: Any) -> int:
    """Give 0 where it has no memory, as after FSDP has freed that, or inside a `torch.func` transform."""
    try:
        # The address in a freed storage is the offset alone.
        return tensor.data_ptr() if not tensor.storage_offset() or tensor.untyped_storage().nbytes() else 0
    except RuntimeError:
        return 0


def stored_bytes(array: NDArray[Any]) -> int:
    """Give the size of the whole array or storage that this one is a view of."""
    owner: Any = array
    while is_a(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    if type(owner) is _Memory:
        return int(owner.tensor.untyped_storage().nbytes())
    return int(owner.nbytes if is_a(owner, np.ndarray) else array.nbytes)


def _shape_of(code: CodeType) -> tuple[Any, ...]:
    return code.co_code, len(code.co_names)


def _getters() -> dict[tuple[Any, ...], tuple[int, bool]]:
    """Give the compiled forms of a `__len__` that only returns a stored size, with or without a docstring.

    Each has the place of the attribute among its names, and whether that holds the rows or their number.
    """
    forms = {"self.a": (0, False), "len(self.a)": (1, True), "self.a.shape[0]": (0, True)}
    forms["self.a.size(0)"] = 0, True
    found = {}
    for source, meaning in forms.items():
        for docstring in ("", "'text'; "):
            module = compile(f"def size(self): {docstring}return {source}", "", "exec")
            found[_shape_of(next(constant for constant in module.co_consts if is_a(constant, CodeType)))] = (
                meaning
            )
    return found


_GETTERS = _getters()
_BUILT_IN_LENGTHS = [kind.__len__ for kind in (list, tuple, range, dict, np.ndarray)]
Lengths = Callable[[Any], int | None]


def length_of(value: Any, told: Lengths = lambda _: None, depth: int = 8) -> int | None:
    """Give what `len(value)` would, where that can be read. `told` knows what the run's own calls gave."""
    method = inherited(type(value), "__len__")
    if any(method is built_in for built_in in _BUILT_IN_LENGTHS):
        return None if is_a(value, np.ndarray) and not value.ndim else int(method(value))
    if (tensor := as_tensor(value)) is not None:
        return int(tensor.shape[0]) if tensor.ndim else None
    if method and library_of(value) in ("pandas", "pyarrow"):
        return len(value)
    if (length := told(value)) is not None or type(method) is not FunctionType or not depth:
        return length
    own, code = attributes(value), method.__code__
    if method.__module__ == "torch.utils.data.dataset" and method.__qualname__ == "TensorDataset.__len__":
        return length_of(next(iter(as_sequence(own.get("tensors")) or ()), None))
    if method.__module__ == "torch.utils.data.dataset" and method.__qualname__ == "ConcatDataset.__len__":
        return int(own["cumulative_sizes"][-1])
    at, holds_rows = _GETTERS.get(_shape_of(code), (None, False))
    if at is None or set(code.co_names[:at]) - {"len"} or set(code.co_names[at + 1 :]) - {"shape", "size"}:
        return None
    if any(type(constant) is int and constant for constant in code.co_consts):
        return None
    held = own.get(code.co_names[at])
    return length_of(held, told, depth - 1) if holds_rows else held if type(held) is int else None
