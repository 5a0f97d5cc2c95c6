"""Python imports this as it starts, since `watch` and `-- COMMAND` put this folder first on PYTHONPATH."""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

try:
    if "PYTHON_SAMPLERCHECK_WATCH" in os.environ:
        import_module("_samplercheck.recorder.startup").hook_libraries_on_import()
    if "SAMPLERCHECK_CALLS" in os.environ:
        import_module("samplercheck.invariants.cli.listener").listen()
finally:
    # This file hides the environment's own sitecustomize, so it runs that one in its place.
    _here = os.path.dirname(__file__)
    _spec = PathFinder.find_spec("sitecustomize", [each for each in sys.path if each != _here])
    if _spec and _spec.loader:
        sys.modules["sitecustomize"] = module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["sitecustomize"])
