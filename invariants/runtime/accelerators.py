"""Keep checks away from the GPU, which a forked process cannot use once its parent has asked for it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .import_hooks import after_import

# What torch says where CUDA cannot start: in a fork, with no device or driver, or in a build without it.
_TORCH_REFUSES = (
    "CUDA in forked subprocess",
    "CUDA error: initialization error",
    "No CUDA GPUs are available",
    "Found no NVIDIA driver",
    "CUDA driver version is insufficient",
    "Torch not compiled with CUDA",
    "without ATen_cuda library",
    "not linked with support for cuda",
)
NEEDS_GPU = (
    "it uses the GPU, which the check's processes could not start. That is no fault of its own. "
    "Give it its tensors on the CPU, or have it ask torch.cuda.is_available(). "
    "`samplercheck watch` takes it as it is"
)
_answers: dict[Any, Any] = {}  # torch's own `is_available`, by backend, while it is replaced


def hide_accelerators() -> None:
    """Make torch say that there is no GPU, and pin no memory. Pinning changes no row and no order."""
    if torch := sys.modules.get("torch"):
        _deny(torch)
        torch.Tensor.pin_memory = lambda tensor, *_, **__: tensor
        # `torch.manual_seed` would queue a call for each device with a whole traceback, which takes 6 ms
        # in a new DataLoader worker.
        for device in (torch.cuda, torch.xpu):
            device.manual_seed_all = lambda _: None


def hide_accelerators_from_imports() -> None:
    """Have a module that chooses its device as it is imported choose the CPU."""
    after_import(["torch"], lambda _, torch: _deny(torch))


def _deny(torch: Any) -> None:
    for backend in (torch.cuda, getattr(torch, "accelerator", torch.cuda)):  # torch 2.6 added the second
        _answers.setdefault(backend, backend.is_available)
        backend.is_available = lambda: False


@contextmanager
def accelerators_in_sight() -> Iterator[bool]:
    """Let torch answer for itself meanwhile, and say whether it has a GPU that was hidden."""
    for backend, is_available in _answers.items():
        backend.is_available = is_available
    try:
        yield any(is_available() for is_available in _answers.values())
    finally:
        for backend in _answers:
            backend.is_available = lambda: False


def lacks_a_gpu(message: str) -> bool:
    """Say whether an error's text is torch's refusal to start CUDA."""
    return any(words in message for words in _TORCH_REFUSES)
