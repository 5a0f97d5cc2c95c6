"""From a recording to traces: attempts, feeds, roles, epochs, rows, replicas and checkpoints."""
