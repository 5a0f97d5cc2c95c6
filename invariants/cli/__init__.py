"""The command line: its grammar, and what each command does."""

from .entry import exit_status, main

__all__ = ["exit_status", "main"]
