"""The invariants, a file for each family. They are listed and reported in this order."""

# isort: off
from . import ownership, randomness, epochs, one_pass, switches, open_passes, resuming, lifecycle  # noqa: F401
from . import elastic, reach, shares, scale, pinned  # noqa: F401
