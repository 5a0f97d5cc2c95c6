"""Give samplercheck.invariants a second name, so that the watched Python needs nothing installed."""

import os

__path__ = [os.path.abspath(os.path.join(__file__, *[os.pardir] * 3))]
