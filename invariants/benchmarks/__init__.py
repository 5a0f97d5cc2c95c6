"""Memory and time of any subject at real sizes, as asv benchmarks."""

from .hook import Workloads

__all__ = ["Workloads"]
