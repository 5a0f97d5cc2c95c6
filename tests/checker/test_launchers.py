"""However a sampler reads a launcher's environment, each rank gets its own."""

import os

import pytest
from outcomes import results

from samplercheck.invariants import run
from samplercheck.invariants.runtime.launchers import launcher_variables

HELPER = """
import functools, os

RANK, WORLD = int(os.getenv("RANK", 0)), int(os.getenv("WORLD_SIZE", 1))

@functools.cache
def cached():
    return int(os.getenv("SLURM_PROCID", 0)), int(os.getenv("SLURM_NTASKS", 1))
"""
SAMPLER = """
import os
{}

class Rows:
    def __init__(self, n):
        self.n, (self.rank, self.world) = n, {}

    def __iter__(self):
        return iter(range({}))
"""
WAYS = {
    "only where there are several": (
        "",
        '(int(os.environ["RANK"]), w) if (w := int(os.getenv("WORLD_SIZE", 1))) > 1 else (0, 1)',
    ),
    "with no default": ("", 'map(int, (os.getenv("SLURM_PROCID"), os.getenv("SLURM_NTASKS")))'),
    "at import, with no default": ('PLACE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])', "PLACE"),
    "at a helper's import": ("from places import RANK, WORLD", "(RANK, WORLD)"),
    "through a helper's cache": ("import places", "places.cached()"),
}


def coverage_of(project, name, *parts):
    project.write("places.py", HELPER)
    project.write(f"{name}.py", SAMPLER.format(*parts))
    report = run(f"{name}.py:Rows", only="coverage", jobs=1, assume=lambda case: case.n < 6)
    return results(report)["coverage"]


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_rank_that_is_ignored_fails_and_one_that_is_used_passes(project, way):
    ignored = coverage_of(project, "ignored", *way, "0, self.n, self.world")
    assert (ignored.status, ignored.case["world_size"]) == ("failed", 2)
    assert "export_rank" not in ignored.reproducer
    assert coverage_of(project, "used", *way, "self.rank, self.n, self.world").status == "passed"
    assert "RANK" not in os.environ


@pytest.mark.slow
def test_a_place_that_is_kept_is_meant_for_sharding_and_one_that_is_logged_is_not(project):
    kept = coverage_of(project, "kept", "from places import *", "(RANK, WORLD)", "self.n")
    logged = coverage_of(project, "logged", "from places import *", "print(RANK, WORLD) or (0, 1)", "self.n")
    assert (kept.status, logged.status) == ("failed", "passed")


@pytest.mark.parametrize("world_size", range(1, 9))
def test_the_variables_of_each_launcher_agree_on_the_rank(world_size):
    ways = [
        ("RANK", "GROUP_RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK", "GROUP_WORLD_SIZE"),
        ("SLURM_PROCID", "SLURM_NODEID", "SLURM_NTASKS_PER_NODE", "SLURM_LOCALID", "SLURM_NNODES"),
    ]
    for rank in range(world_size):
        for names in ways:
            own, node, per_node, local, nodes = (int(launcher_variables(rank, world_size)[k]) for k in names)
            assert (own, node * per_node + local, nodes * per_node) == (rank, rank, world_size)


@pytest.mark.slow
def test_a_library_that_keeps_its_rank_is_not_imported_for_every_build(project):
    parts = [f"part_{number}" for number in range(10)]
    project.write("library/places.py", HELPER + "open('imports', 'a').write('.')")
    project.write("library/__init__.py", f"from . import {', '.join(parts)}")
    for name in parts:
        project.write(f"library/{name}.py", "from .places import RANK, WORLD")
    way = "import library", "(library.part_0.RANK, library.part_0.WORLD)"
    used = coverage_of(project, "used", *way, "self.rank, self.n, self.world")
    assert (used.status, os.path.getsize("imports") < 50) == ("passed", True)
    script = project.write(
        "script.py", coverage_of(project, "ignored", *way, "0, self.n, self.world").reproducer
    )
    assert "AssertionError" in project.python(script, PYTHONPATH=".").stderr
