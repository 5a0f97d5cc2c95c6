"""Hook each library as it is imported. A process that imports none pays for nothing but this file."""

from __future__ import annotations  # the command may start an older Python too

import os
import sys
from functools import partial
from importlib import import_module
from typing import Any

from ..runtime.import_hooks import after_import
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
        after_import(HOOKS, partial(_hook, os.environ[LAUNCH]))


def _hook(launch: str, name: str, module: Any) -> None:
    file, _, function = HOOKS[name].partition(":")
    try:
        getattr(import_module(f"{__package__}.{file}"), function)(module)
    except Exception as error:
        if name == "torch":
            give_up(launch, error)
        else:
            print(f"samplercheck: this release of {name} is not recorded: {error!r}", file=sys.stderr)
