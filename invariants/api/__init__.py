"""The ways in from Python: `run`, `check` and pytest."""
