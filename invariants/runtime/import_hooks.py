"""Run a function of ours right after a library is imported, if it ever is."""

from __future__ import annotations  # a watched command may start an older Python too

import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any


def after_import(names: Iterable[str], hook: Callable[[str, Any], Any]) -> None:
    """Give `hook` the name and the module of each of these, once."""
    finder = _Finder(names, hook)
    sys.meta_path.insert(0, finder)
    for name in [name for name in names if name in sys.modules]:
        finder.hook(name, sys.modules[name])


class _Finder:
    def __init__(self, names: Iterable[str], hook: Callable[[str, Any], Any]) -> None:
        self.waiting, self.on_import = set(names), hook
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
        self.on_import(name, module)
