"""The driver for real data: a few passes over the user's own pipeline, whose items carry no index."""
