"""Hooking each library as it is imported. A process that imports none pays for nothing but this file."""

from __future__ import annotations  # the command may start an older Python too

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

from ..trace.layout import LAUNCH
from .failure import give_up

# Each module, with the function of the recorder that is given it.
HOOKS = {
    "torch": "hooks:install",
    "safetensors.torch": "checkpoints:hook_safetensors",
    "datasets.arrow_dataset": "adapters:hook_datasets",
    "datasets.iterable_dataset": "adapters:hook_datasets",
    "grain._src.python.data_loader": "adapters:hook_grain",
    "grain._src.python.dataset.dataset": "adapters:hook_grain",
    "ray.data.iterator": "adapters:hook_ray",
    "torchdata.nodes.loader": "adapters:hook_nodes",
}


def hook_libraries_on_import() -> None:
    if LAUNCH in os.environ:
        finder = _Finder(os.environ[LAUNCH])
        sys.meta_path.insert(0, finder)
        for name in [name for name in HOOKS if name in sys.modules]:
            finder.hook(name, sys.modules[name])


class _Finder:
    def __init__(self, launch: str) -> None:
        self.launch, self.waiting = launch, set(HOOKS)
        self.searching: set[str] = set()

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in self.waiting or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching.discard(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: Any) -> None:
                execute(module)
                if module.__name__ == name and name in self.waiting:
                    self.hook(name, module)

            spec.loader.exec_module = execute_and_hook
        return spec  # type: ignore[no-any-return]

    def hook(self, name: str, module: Any) -> None:
        self.waiting.discard(name)
        file, _, function = HOOKS[name].partition(":")
        try:
            getattr(import_module(f"{__package__}.{file}"), function)(module)
        except Exception as error:
            if name == "torch":
                give_up(self.launch, error)
            else:
                print(f"samplercheck: this release of {name} is not recorded: {error!r}", file=sys.stderr)
