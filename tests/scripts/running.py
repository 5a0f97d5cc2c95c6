"""Lay out one run of a script in a folder of its own, and watch it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cache import Pin, installed

# Far above what any run takes, so that only a hang reaches it.
TIMEOUT_SECONDS = 240


@dataclass(frozen=True)
class Fault:
    what: str
    named_by: tuple[str, ...]  # the invariants of which one must fail
    edits: tuple[tuple[str, str, str], ...] = ()  # file, search, replace
    flags: str = ""


@dataclass(frozen=True)
class Script:
    name: str
    files: tuple[str | Path, ...]  # a relative path counts from the folder of the first pin
    command: str  # what follows `python` or `torchrun`
    fault: Fault
    pins: tuple[Pin, ...] = ()
    ranks: int = 1
    data: Callable[[Path], None] | None = None
    edits: tuple[tuple[str, str, str], ...] = ()  # made in both runs
    relaunch: str = ""  # flags for a second launch of the same job


def watch(script, faulty, folder, trace):
    """Return the JSON report of the run's last launch."""
    libraries = [installed(pin) for pin in script.pins]
    shutil.rmtree(trace, ignore_errors=True)
    _lay_out(script, faulty, folder, libraries)
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, [folder, *libraries])),
        "PYTHONDONTWRITEBYTECODE": "",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "USE_HUB_KERNELS": "0",
        "HF_HOME": str(folder / "hub"),
    }
    programs = Path(sys.executable).parent
    launcher = [sys.executable]
    if script.ranks > 1:
        launcher = [programs / "torchrun", "--standalone", "--local-addr=127.0.0.1"]
        launcher.append(f"--nproc-per-node={script.ranks}")
    command = [*launcher, *shlex.split(script.command), *shlex.split(script.fault.flags if faulty else "")]
    watcher = [programs / "samplercheck", "watch", "-v", "--json=report.json", f"--trace={trace}"]
    launches = [[*watcher, "--", *command]]
    if script.relaunch:
        launches.append([*watcher, "--append", "--", *command, *shlex.split(script.relaunch)])
    with (folder / "output.txt").open("w") as output:
        for launch in launches:
            settings = [f"{name}={value}" for name, value in variables.items()]
            line = ["env", *settings, "timeout", str(TIMEOUT_SECONDS), *map(str, launch)]
            print("$", shlex.join(line), file=output, flush=True)
            (folder / "report.json").unlink(missing_ok=True)
            subprocess.run(line, cwd=folder, stdout=output, stderr=subprocess.STDOUT, check=False)
    report = folder / "report.json"
    return json.loads(report.read_text()) if report.exists() else None


def _lay_out(script, faulty, folder, libraries):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "pyproject.toml").touch()  # or the repository's own would count
    for file in map(Path, script.files):
        source = file if file.is_absolute() else libraries[0] / file
        copy = shutil.copytree if source.is_dir() else shutil.copy
        copy(source, folder / source.name)
    for name, search, replace in (*script.edits, *(script.fault.edits if faulty else ())):
        text = (folder / name).read_text()
        if search not in text:
            raise ValueError(f"{script.name}: {name} does not hold {search!r}")
        (folder / name).write_text(text.replace(search, replace))
    if script.data:
        script.data(folder)
