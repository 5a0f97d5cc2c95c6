"""Finds the loader or trainer that is calling a sampler, since none of them says so.

It reads the call stack, never for a single index, and imports none of the libraries that it knows.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

LIBRARIES = ("torch", "torchdata", "accelerate", "lightning", "lightning_fabric", "pytorch_lightning")
LOADERS = ("torch.utils.data.dataloader", "torchdata.stateful_dataloader.stateful_dataloader")


def _stack(sought: str) -> Iterator[tuple[str, FrameType]]:
    """Each caller's module and frame. Nothing, unless the `sought` module has been imported."""
    frame = sys._getframe(2) if sought in sys.modules else None
    while frame:
        yield str(frame.f_globals.get("__name__")), frame
        frame = frame.f_back


def loading() -> dict[str, Any]:
    """The `self` of each library method through which a DataLoader asks for indices, by qualified name."""
    found: dict[str, Any] = {}
    if not any(module in LOADERS for module, _ in _stack(LOADERS[0])):
        return found
    has_loader = False
    for module, frame in _stack(LOADERS[0]):
        is_library = module.partition(".")[0] in LIBRARIES
        runs_dataset = module == "torch.utils.data._utils.fetch" or frame.f_code.co_name == "_worker_loop"
        if runs_dataset or (has_loader and not is_library):
            break  # what lies further out reads another sampler
        if is_library:
            found.setdefault(frame.f_code.co_qualname, frame.f_locals.get("self"))
            has_loader |= module in LOADERS
    return found if has_loader else {}


def is_loader_saving() -> bool:
    """A StatefulDataLoader saves a sampler as it sends each batch off, and so wants no correction."""
    return any(
        module == LOADERS[1] and frame.f_code.co_name in ("state_dict", "_get_main_state")
        for module, frame in _stack(LOADERS[1])
    )


def announcing_loader() -> Any:
    """accelerate's loader, if it is calling set_epoch by itself and not for the user."""
    for module, frame in _stack("accelerate.data_loader"):
        if module == "accelerate.data_loader" and frame.f_code.co_name != "set_epoch":
            return frame.f_locals.get("self") if frame.f_code.co_name == "__iter__" else None
    return None


def class_for_lightning(sampler: Any, num_replicas: int) -> Any:
    """A sampler's `__class__`. Lightning shards whatever is no instance of torch's DistributedSampler."""
    if num_replicas > 1 and sys._getframe(2).f_code.co_name == "_requires_distributed_sampler":
        return sys.modules["torch.utils.data"].DistributedSampler
    return type(sampler)
