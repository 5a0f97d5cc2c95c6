"""The global random generators."""

import random
import sys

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


def unlike(draws: dict[str, float], others: dict[str, float]) -> str:
    return ", ".join(name for name in draws if draws[name] != others.get(name, draws[name]))
