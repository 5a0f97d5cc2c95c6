"""The register of planted faults: samplers that are one small change away from a sound twin."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass

FAULT_MODULES = (
    "ownership",
    "randomness",
    "one_pass",
    "lifecycle",
    "many_passes",
    "elastic",
    "scale",
    "torch_faults",
    "wild",
    "streams",
    "launched",
)


@dataclass(frozen=True)
class Fault:
    """Under `promises`, `invariant` must name `factory`, and `twin` must pass everything."""

    invariant: str
    factory: Callable
    twin: Callable
    promises: dict
    processes: bool
    severity: str

    @property
    def name(self):
        return self.factory.__name__


FAULTS = []


def planted(invariant, twin=None, processes=False, severity="fault", **promises):
    """Record a faulty class or factory. The twin defaults to the class's first base.

    With PLANTED_MENDED in the environment the decorated name is bound to the twin, so a script that imports
    the fault sees it mended. A fault therefore takes its twin's parameters and never subclasses a fault.
    """

    def record(factory):
        fault = Fault(invariant, factory, twin or factory.__bases__[0], promises, processes, severity)
        if any(other.name == fault.name for other in FAULTS):
            raise ValueError(f"two planted faults are named {fault.name}")
        FAULTS.append(fault)
        return fault.twin if "PLANTED_MENDED" in os.environ else factory

    return record


def every_fault():
    for module in FAULT_MODULES:
        importlib.import_module(f".{module}", __package__)
    return FAULTS
