"""This package reads the options of a run, and the table in pyproject.toml that holds them."""
