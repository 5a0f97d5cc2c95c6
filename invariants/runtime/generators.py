"""The global random generators."""

import random
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from typing import Any

import numpy as np


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def global_draws() -> dict[str, float]:
    draws = {"random": random.random(), "numpy.random": np.random.random()}
    if torch := sys.modules.get("torch"):
        draws["torch"] = torch.rand((), dtype=torch.float64).item()
    return draws


def alike(draws: dict[str, float], others: dict[str, float]) -> str:
    return ", ".join(name for name in draws if draws[name] == others.get(name))


def unlike(draws: dict[str, float], others: dict[str, float], but: str = "") -> str:
    return ", ".join(name for name in draws if name != but and draws[name] != others.get(name, draws[name]))


def on_other_days(passes: Callable[[int], Any], module: str) -> Callable[[int], Any]:
    """Each run but the first finds the clock moved on, by another year, day, hour and minute."""

    def moved(run: int) -> Any:
        clock, seconds = time.time, run * 34_650_061

        class Later(datetime):
            now = utcnow = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))

        fakes = [
            (clock, lambda: clock() + seconds),
            (time.time_ns, lambda: int(time.time() * 1e9)),
            (datetime, Later),
        ]
        with ExitStack() as undoing:
            # A module may have imported them by name.
            for names in [
                vars(sys.modules[each])
                for each in ("time", "datetime", module)
                if run and each in sys.modules
            ]:
                for name, real, fake in [
                    (k, v, fake) for k, v in names.items() for real, fake in fakes if v is real
                ]:
                    undoing.callback(names.__setitem__, name, real)
                    names[name] = fake
            return passes(run)

    return moved
