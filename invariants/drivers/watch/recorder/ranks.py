"""Which rank this process is, and which others it trains with."""

import os
import sys
import weakref
from itertools import islice
from typing import Any

from ....runtime import torch_private
from ....trace.fingerprints import as_array, digest, fingerprint
from .process import current

MOST_WEIGHTS = 8
_facts: dict[str, Any] = {"rank": 0, "world_size": 1}
_weights: list[weakref.ref[Any]] = []


def describe() -> int:
    """Writes down what has changed, and gives the world size. A destroyed group still counts."""
    torch = sys.modules.get("torch")
    if torch and torch.distributed.is_available() and torch.distributed.is_initialized():
        world_size = torch.distributed.get_world_size()
        _facts.update(
            rank=torch.distributed.get_rank(),
            world_size=world_size,
            job=digest(os.environ.get("MASTER_PORT", "").encode()) % 997,
            groups=[each for each in torch_private.ranks_of_groups() if 1 < len(each) < world_size],
            is_sharded=torch_private.has_sharded_modules(),
        )
    current().describe("rank", **_facts)
    size: int = _facts["world_size"]
    return size


def note_replicas(model: Any) -> None:
    """Of a DistributedDataParallel: the ranks that it averages gradients with."""
    ranks = sys.modules["torch"].distributed.get_process_group_ranks(model.process_group)
    _facts["replicas"] = "all" if len(ranks) == sys.modules["torch"].distributed.get_world_size() else ranks


def note_activations(losses: Any) -> None:
    """Their sizes show a script that divides each batch among the ranks after the loader."""
    if _facts["world_size"] > 1:
        _facts["leading_sizes"] = torch_private.leading_sizes(losses)
        describe()


def note_join() -> None:
    _facts["joins"] = True
    describe()


def note_optimizer(optimizer: Any) -> None:
    process = current()
    if process.backwards:
        process.fit = process.backwards
    parameters = (each for group in optimizer.param_groups for each in group["params"])
    _weights[:] = map(weakref.ref, islice(parameters, MOST_WEIGHTS))


def weights() -> int | None:
    """Replicas hold equal weights, and the parts of a model do not. Those on an accelerator are not read."""
    if _facts["world_size"] == 1 or "replicas" in _facts:
        return None
    arrays = [as_array(each()) for each in _weights]
    return fingerprint(arrays) if arrays and all(each is not None for each in arrays) else None
