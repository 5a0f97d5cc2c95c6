"""A contract says what a subject promises, and where each promise came from."""
