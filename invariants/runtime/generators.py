"""Seed the global random generators, and read their states."""

import random
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from typing import Any

import numpy as np

SECONDS_APART = 34_650_061  # another year, day, hour and minute


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def generator_states() -> Any:
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state()


def restore_generators(states: Any) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])
    if states[2] is not None:
        sys.modules["torch"].set_rng_state(states[2])


def global_draws() -> dict[str, float]:
    draws = {"random": random.random(), "numpy": np.random.random()}
    if torch := sys.modules.get("torch"):
        draws["torch"] = torch.rand((), dtype=torch.float64).item()
    return draws


def clocks(module: str) -> list[tuple[str, str, Any]]:
    """Give each module, name and object by which code may read the time. It may have imported one by name."""
    return [
        (owner, name, value)
        for owner in ("time", "datetime", module)
        for name, value in getattr(sys.modules.get(owner), "__dict__", {}).items()
        if value is time.time or value is time.time_ns or value is datetime
    ]


def on_other_days(passes: Callable[[int], Any], module: str) -> Callable[[int], Any]:
    """Wrap a function of the run's number, so that each run but the first finds the clock moved on."""
    clock, places = time.time, clocks(module)

    def moved(run: int) -> Any:
        def now() -> float:
            return clock() + run * SECONDS_APART

        class Later(datetime):
            now = utcnow = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))

        fakes = {clock: now, time.time_ns: lambda: int(now() * 1e9), datetime: Later}
        with ExitStack() as undoing:
            for owner, name, real in places if run else ():
                undoing.callback(setattr, sys.modules[owner], name, real)
                setattr(sys.modules[owner], name, fakes[real])
            return passes(run)

    return moved
