"""What a subject promises, and where each promise came from."""
