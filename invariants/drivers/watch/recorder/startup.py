"""Waiting for torch. A process that never imports it pays for nothing more than this file."""

from __future__ import annotations  # the command may start an older Python too

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

from ..layout import LAUNCH
from .failure import give_up


def record_once_torch_is_imported() -> None:
    if LAUNCH in os.environ:
        sys.meta_path.insert(0, _TorchFinder(os.environ[LAUNCH]))


class _TorchFinder:
    def __init__(self, launch: str) -> None:
        self.launch, self.is_searching = launch, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "torch" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: Any) -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    self._hook(module)

            spec.loader.exec_module = execute_and_hook
        return spec  # type: ignore[no-any-return]

    def _hook(self, torch: Any) -> None:
        try:
            from .hooks import install

            install(torch)
        except Exception as error:
            give_up(self.launch, error)
