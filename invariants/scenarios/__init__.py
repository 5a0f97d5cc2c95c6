"""Each family of invariants has a file. They are listed and reported in this order."""

# ruff: noqa: F401
# isort: off
from . import ownership, randomness, epochs
from . import one_pass, datasets, switches
from . import open_passes, resuming, lifecycle
from . import reach, shares, scale
from . import elastic, pinned
