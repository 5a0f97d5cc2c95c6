"""Work out what a recording means: attempts, feeds, roles, epochs, rows, replicas and checkpoints."""
