"""Undo the ranks that a user's command had set up, or pretended to have, in a fork of that command."""

import gc
import re
import sys
from typing import Any

from .torch_private import forget_process_groups

_OF_RANKS = re.compile(r"(?i)rank|world|dist|initiali[sz]ed")
_FUNCTIONS = ("is_initialized", "get_rank", "get_world_size")
_kept_alive: list[Any] = []  # a group's destructor waits for threads that a fork does not have


def forget_ranks() -> None:
    """Undo the command's rank, which every simulated rank would otherwise be told."""
    if mock := sys.modules.get("unittest.mock"):
        patches = [found for found in gc.get_objects() if type(found) is mock._patch]
        for patch in patches:
            if _OF_RANKS.search(patch.attribute):
                patch.__exit__(None, None, None)
    if c10d := sys.modules.get("torch.distributed.distributed_c10d"):
        for name in _FUNCTIONS:
            setattr(sys.modules["torch.distributed"], name, getattr(c10d, name))
        # The command still uses its groups, so they are left open and only dropped from torch's tables.
        _kept_alive.extend(forget_process_groups())
