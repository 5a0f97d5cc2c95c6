"""Start `samplercheck bench`, once it is sure that the extra with asv is installed."""

from argparse import Namespace
from importlib.util import find_spec

from ..errors import CannotCheck


def bench_command(arguments: Namespace) -> int:
    if missing := [name for name in ("asv", "psutil") if not find_spec(name)]:
        raise CannotCheck(
            f"bench needs {' and '.join(missing)}; install samplercheck with its `bench` extra, "
            f"or run: pip install {' '.join(missing)}"
        )
    from ..benchmarks import commands

    status: int = getattr(commands, f"{arguments.command}_command")(arguments)
    return status
