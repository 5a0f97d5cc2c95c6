"""This package is the command line: its parser, and what each command does."""

from .entry import exit_status, main

__all__ = ["exit_status", "main"]
