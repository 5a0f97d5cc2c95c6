"""This package holds the ways in from Python: `run`, `check` and pytest."""
