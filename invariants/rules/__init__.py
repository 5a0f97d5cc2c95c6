"""The invariants, a file for each family. They are listed and reported in this order."""

# isort: off
from . import ownership, randomness, epochs, one_pass, open_passes, resuming, lifecycle, many_passes, scale  # noqa: F401
