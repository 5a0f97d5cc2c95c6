"""Model-labelled verdicts on the gate's findings: {"module:Class": {invariant: reason in one line}}."""

# Each was confirmed in plain Python.
TRUE: dict[str, dict[str, str]] = {}

# The sampler does what it means to do.
FALSE: dict[str, dict[str, str]] = {}
