"""Give the environment in which torchrun, SLURM and mpirun start a rank."""

import os
import sys
from types import ModuleType

LOCAL_RANKS = ("LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK")


def launcher_variables(rank: int, world_size: int) -> dict[str, str]:
    """Give a rank's environment. From four ranks up, an even number is spread over two nodes."""
    nodes = 2 if world_size >= 4 and world_size % 2 == 0 else 1
    per_node = world_size // nodes
    node, local_rank = divmod(rank, per_node)
    values = {
        "RANK ROLE_RANK SLURM_PROCID OMPI_COMM_WORLD_RANK PMI_RANK": rank,
        "WORLD_SIZE ROLE_WORLD_SIZE OMPI_COMM_WORLD_SIZE PMI_SIZE": world_size,
        "SLURM_NTASKS SLURM_NPROCS SLURM_STEP_NUM_TASKS": world_size,
        " ".join(LOCAL_RANKS): local_rank,
        "LOCAL_WORLD_SIZE SLURM_NTASKS_PER_NODE SLURM_GPUS_ON_NODE OMPI_COMM_WORLD_LOCAL_SIZE": per_node,
        "GROUP_RANK NODE_RANK SLURM_NODEID": node,
        "GROUP_WORLD_SIZE SLURM_NNODES SLURM_JOB_NUM_NODES SLURM_STEP_NUM_NODES": nodes,
        "SLURM_TASKS_PER_NODE SLURM_STEP_TASKS_PER_NODE": f"{per_node}(x{nodes})" if nodes > 1 else per_node,
        "MASTER_ADDR SLURM_NODELIST SLURM_JOB_NODELIST SLURM_STEP_NODELIST": "localhost",
        "MASTER_PORT": 0,  # a usual port could be that of a real run on this machine
        "TORCHELASTIC_RUN_ID SLURM_JOB_ID SLURM_JOBID": 1,
        "TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS": 0,
        "ROLE_NAME": "default",
    }
    return {name: str(value) for names, value in values.items() for name in names.split()}


LAUNCHER_VARIABLES = tuple(launcher_variables(0, 1))


def export_rank(rank: int, world_size: int) -> None:
    os.environ.update(launcher_variables(rank, world_size))


_modules_of_rank: dict[object, dict[str, ModuleType]] = {}
_swapped_in: list[tuple[tuple[str, ...], str, str]] = []  # the key of those in sys.modules, if any


def swap_modules(names: tuple[str, ...]) -> None:
    """Swap in this rank's copy of a library, which takes too long to import for every build."""
    modules = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    if _swapped_in and _swapped_in[0][0] == names:
        _modules_of_rank[_swapped_in[0]] = modules
    _swapped_in[:] = [(names, os.environ["RANK"], os.environ["WORLD_SIZE"])]
    sys.modules.update(_modules_of_rank.get(_swapped_in[0], {}))


def forget_rank() -> None:
    _swapped_in.clear()
    for name in LAUNCHER_VARIABLES:
        os.environ.pop(name, None)


def exporting(names: tuple[str, ...], rank: int | str, world_size: int) -> str:
    """Write a line of plain Python that sets these variables. The rank may be the name of a variable.

    It also sets the launcher's own name for the rank, which a mended sampler may read.
    """
    own = {"SLURM": "SLURM_PROCID", "OMPI": "OMPI_COMM_WORLD_RANK", "PMI": "PMI_RANK"}
    of_rank = (own.get(variable.partition("_")[0], "RANK") for variable in names)
    names = tuple(dict.fromkeys([*names, *of_rank]))
    ranks = [launcher_variables(number, world_size) for number in range(world_size)]

    def text(name: str) -> str:
        values = [variables[name] for variables in ranks]
        if isinstance(rank, int) or len(set(values)) == 1:
            return repr(values[rank if isinstance(rank, int) else 0])
        return f"str({rank})" if values == [*map(str, range(world_size))] else f"{values}[{rank}]"

    return f"os.environ.update({', '.join(f'{name}={text(name)}' for name in names)})"
