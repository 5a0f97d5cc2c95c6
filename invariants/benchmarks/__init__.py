"""Measure a subject's memory and time at real sizes, as asv benchmarks."""

from .hook import Workloads

__all__ = ["Workloads"]
