"""An environment for each peer. annbatch needs Python 3.12, and has no use for torch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from ..running import ROOT, CannotMeasure
from .contests import ANNBATCH, TORCH

RELEASES = {ANNBATCH: "annbatch==0.3.1", TORCH: "torch==2.13.0"}


def python_with(library: str) -> Path:
    folder = ROOT / f".venv-bench-{library}"
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    wanted = f"{RELEASES[library]}\n{(ROOT / 'pyproject.toml').read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {RELEASES[library]} in {folder.name}", flush=True)
        base = _python_3_12() if library == ANNBATCH else sys.executable
        pip = [str(python), "-m", "pip", "install", "--quiet", "--no-compile"]  # few modules are imported
        install = [*pip, "--editable", str(ROOT), RELEASES[library]]
        if any(subprocess.run(step).returncode for step in ([base, "-m", "venv", str(folder)], install)):
            raise CannotMeasure(f"could not install {RELEASES[library]} in {folder}")
        stamp.write_text(wanted)
    return python


def _python_3_12() -> str:
    if sys.version_info >= (3, 12):
        return sys.executable
    ask = ["-c", "import sys; print(sys.executable)"]
    for program, *arguments in (["python3.12", *ask], ["pyenv", "exec", "python3.12", *ask]):
        if shutil.which(program):
            # pyenv runs only the version that is selected, and picks the latest 3.12 for this prefix.
            variables = os.environ | {"PYENV_VERSION": "3.12"}
            done = subprocess.run([program, *arguments], env=variables, capture_output=True, text=True)
            if not done.returncode:
                return done.stdout.strip()
    raise CannotMeasure("annbatch needs Python 3.12: put python3.12 on PATH, or run `pyenv install 3.12`")
