"""Write a first asv suite, for `samplercheck bench init`."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from ..config import pyproject
from ..errors import CannotCheck
from ..subjects.imports import import_root, importable_name, module_files
from ..subjects.targets import Target, load
from .hook import Workloads
from .origins import is_source_in
from .repository import Repository
from .suite import CONFIG, USUAL_PYTHONPATH, Suite

# Below the defaults, so that a sampler in plain Python takes seconds and not many minutes.
_SIZES = {"rows": (100_000, 1_000_000), "categories": (10, 1_000), "ranges": (100, 10_000)}
_TRIED = {"rows": 100_000, "categories": 10, "layout": "sorted", "ranges": 100}


def write(repository: Repository, here: Path, names: list[str]) -> tuple[list[Path], list[str]]:
    """Write the suite, and return the new files and notes for the user."""
    suite = Suite.nearest(repository, here)
    home = suite.file.parent if suite else here
    paths = suite.pythonpath(repository.root) if suite else [here / entry for entry in USUAL_PYTHONPATH]
    sys.path[:0], sys.dont_write_bytecode = [str(path) for path in paths], True
    targets, notes = _runnable(here, names)
    source = _source(targets, here if names else pyproject.find(here).root)
    needed = [os.path.relpath(top, home) for top in _import_folders(repository.root) if top not in paths]
    folder = suite.benchmarks(repository.root) if suite else _free_folder(here)
    files = {folder / "samplers.py": source}
    if os.path.lexists(folder / "samplers.py"):
        raise CannotCheck(
            f"{folder / 'samplers.py'} exists, and was left as it is. Add this to it:\n\n{source}"
        )
    if not os.path.lexists(folder / "__init__.py"):
        files[folder / "__init__.py"] = ""
    if not suite:
        files[here / CONFIG] = _config(repository, here, folder, needed)
    elif needed:
        paths_text = json.dumps([*suite.config["pythonpath"], *needed])
        notes.append(f'{suite.file.name} was left as it is. Add this to it: "pythonpath": {paths_text}')
    _create(files)
    return list(files), notes


def _runnable(here: Path, names: list[str]) -> tuple[list[tuple[Target, list[str]]], list[str]]:
    """Try one step of each target. Return those that run, with their workloads' axes, and notes."""
    root = here if names else pyproject.find(here).root
    targets = [target for name in names for target in load(name, here)] or pyproject.find(here).targets()
    found, notes = [], []
    for target in {target.name: target for target in targets}.values():
        try:
            # As the suite will import it, without what pyproject.toml adds.
            subject = load(target.name, root)[0].subject
            workloads: Any = type("Tried", (Workloads,), {"subject": subject})
            try:
                workloads().setup(*(_TRIED[axis] for axis in workloads.param_names))
            except NotImplementedError:  # `assume` rules out this workload, but maybe not the others
                notes.append(f"{target.name} was not tried, since its `assume` rules out the first workload")
            found.append((target, workloads.param_names))
        except Exception as error:
            kind = "" if isinstance(error, CannotCheck) else f"{type(error).__name__}: "
            notes.append(f"{target.name} cannot be measured: {kind}{error}")
            if not target.discovered:
                raise CannotCheck(notes[-1]) from None
    if not found:
        raise CannotCheck("\n".join(notes))
    return found, notes


def _source(targets: list[tuple[Target, list[str]]], root: Path) -> str:
    modules = [_module(target.name.rpartition(":")[0], root) for target, _ in targets]
    taken, classes = {"Workloads", *(imported.partition(".")[0] for imported in modules)}, []
    for (target, axes), module in zip(targets, modules, strict=True):
        attribute = target.name.rpartition(":")[2]
        name = "".join(word[:1].upper() + word[1:] for word in re.split("[._]", attribute))
        name = name if name.isidentifier() and name not in ("None", "True", "False") else f"Sampler{name}"
        while name in taken:
            name += "_"
        taken.add(name)
        lines = [f"class {name}(Workloads):", f"subject = {module}.{attribute}"]
        lines += [f"{axis} = ({_SIZES[axis][0]:_}, {_SIZES[axis][1]:_})" for axis in axes if axis in _SIZES]
        classes.append("\n    ".join(lines))
    imports = [f"import {imported}" for imported in sorted(set(modules))]
    imports.append(f"from {__package__} import Workloads")
    return "\n\n\n".join(["\n".join(imports), *classes]) + "\n"


def _module(place: str, root: Path) -> str:
    if not (name := importable_name(place, root)):
        raise CannotCheck(f"a suite cannot import {place}: give the file a name that `import` finds it by")
    return name


def _import_folders(root: Path) -> list[Path]:
    names = [name for name, file in module_files() if is_source_in(root, file)]
    tops = {import_root(name) for name in names if name.partition(".")[0] != "samplercheck"}
    return sorted(top for top in tops if top and top.is_relative_to(root))


def _free_folder(here: Path) -> Path:
    """Choose a folder that has no Python file, since asv imports, and so runs, every file of a suite."""
    for folder in (here / "benchmarks", here / "benchmarks/suite"):
        if not folder.is_file() and not any(folder.rglob("*.py")):
            return folder
    raise CannotCheck(f"{folder} is in use; write an {CONFIG} whose benchmark_dir names the folder to use")


def _config(repository: Repository, here: Path, folder: Path, paths: list[str]) -> str:
    settings = {
        "version": 1,
        "project": here.name,
        "repo": os.path.relpath(repository.root, here),
        "branches": ["HEAD"],
        "benchmark_dir": folder.relative_to(here).as_posix(),
        "pythonpath": [*USUAL_PYTHONPATH, *paths],
        "environment_type": "existing",
        "launch_method": "forkserver",
        "results_dir": ".asv/results",
        "html_dir": ".asv/html",
    }
    return (
        "{\n" + ",\n".join(f'    "{key}": {json.dumps(value)}' for key, value in settings.items()) + "\n}\n"
    )


def _create(files: dict[Path, str]) -> None:
    """Write all of the files, or none if one fails."""
    made = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                made.append(path)
                file.write(text)
    except OSError as error:
        for created in made:
            created.unlink()
        raise CannotCheck(f"{error.filename or path} cannot be written: {error.strerror}") from None
