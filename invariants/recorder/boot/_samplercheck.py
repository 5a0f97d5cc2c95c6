"""A second name for samplercheck.invariants, so that the watched Python needs no samplercheck installed."""

import os

__path__ = [os.path.abspath(os.path.join(__file__, *[os.pardir] * 3))]
