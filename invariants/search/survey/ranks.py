"""Finding out whether a subject takes its rank from somewhere other than its arguments."""

import sys
from itertools import islice
from typing import Any

from ...runtime.passes import rows_of
from .inputs import ASKS_ENVIRONMENT, ASKS_GROUP
from .surveyor import Surveyor, listening

ASKING = ("is_initialized", "get_rank", "get_world_size", "RANK", "LOCAL_RANK", "WORLD_SIZE")


def with_ranks(surveyor: Surveyor, callers: dict[str, set[str]]) -> Surveyor:
    """Many ask for their rank only to log. What counts is whether the answer changes what they yield."""
    binding = surveyor.binding
    if binding.promises.process_group or binding.learned.group or binding.learned.environment:
        return surveyor
    outside = {
        name: {each for each in files if not each.endswith("dataloader.py") or "/torch/" not in each}
        for name, files in callers.items()
    }
    ways = (
        ([("group", ASKS_GROUP)] if any(outside.get(name) for name in ASKING[:3]) else [])
        if "torch" in sys.modules
        else []
    )
    ways += (
        [("environment", ASKS_ENVIRONMENT)]
        if callers.keys() & {"RANK", "LOCAL_RANK"} and "WORLD_SIZE" in callers
        else []
    )
    for way, note in ways:
        ranked = surveyor.learning(note, **dict[str, Any]({way: True}))
        if _depends_on_rank(surveyor, ranked):
            return ranked
        if (dist := sys.modules.get("torch.distributed")) and dist.is_initialized():
            dist.destroy_process_group()
    return surveyor


def _depends_on_rank(plain: Surveyor, ranked: Surveyor) -> bool:
    takes_rank = "world_size" in plain.binding.roles
    recipes = [each | {"world_size": 2} for each in ranked.recipes(6, "even")]
    trials = list(islice(ranked.cases(recipes), 3))
    unranked = [(each, recipe) for _, recipe in trials for each, _ in plain.cases([recipe])]
    alone = [(plain.steps(case, recipe, 1), plain.steps(case, recipe, 1)) for case, recipe in unranked]
    with listening("get_rank", "get_world_size") as callers:
        together = [ranked.steps(case, recipe, 1) for case, recipe in trials]
    own_file = getattr(
        sys.modules.get(getattr(plain.binding.subject.factory, "__module__", "")), "__file__", None
    )
    if not takes_rank and len(callers) == 2 and all(own_file in files for files in callers.values()):
        return True  # its own code asks for both, so it means to shard, whether or not it does
    return any(
        steps is None or (steps != one if one == again else len(rows_of(steps)) < 0.7 * len(rows_of(one)))
        for (one, again), steps in zip(alone, together, strict=False)
        if one
    )
