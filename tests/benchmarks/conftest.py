import os
import subprocess
import sys

import pytest


@pytest.fixture
def python_in(tmp_path):
    """Runs a module in a folder, with a home of its own for asv's description of the machine."""
    home = tmp_path / "home"
    home.mkdir()
    variables = {"HOME": str(home), "SAMPLERCHECK_BENCHMARK_SIZE": "small"}

    def run(folder, *arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run
