"""Each pinned release in a cached folder of its own, under .field/."""

import fcntl
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".field"


@dataclass(frozen=True)
class Pin:
    requirement: str
    imports: tuple[str, ...] = ()  # light packages that it needs
    # A new __init__.py for each package that would import something heavy. Python prefers a package to a
    # module of the same name, so this replaces modules too. The samplers are untouched.
    slimmed: dict[str, str] = field(default_factory=dict)
    subfolder: str = ""
    folder: str = ""  # where another pin of the same release has other imports


def installed(pin, python=sys.executable):
    """The folder to put on the path. It is installed anew only when the pin has changed."""
    name = pin.folder or pin.requirement.replace("==", "-")
    folder = CACHE / name / pin.subfolder
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against other workers that want this release
        _install(python, pin, folder)
    return folder


def _install(python, pin, folder):
    stamp, wanted = folder / "installed.txt", repr((pin.imports, pin.slimmed))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    # With its dependencies, pip would fetch another torch. Few modules are imported, so none is compiled.
    install = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", f"--target={folder}"]
    subprocess.run([*install, pin.requirement, *pin.imports], check=True)
    for package, text in pin.slimmed.items():
        (folder / package).mkdir(parents=True, exist_ok=True)
        (folder / package / "__init__.py").write_text(text)
    stamp.write_text(wanted)
