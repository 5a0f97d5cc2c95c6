"""From the lines that a probe recorded to a short script in plain Python. Nothing here runs a sampler."""
