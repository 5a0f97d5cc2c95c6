"""A trace is plain data that says which rows reached which rank, in which step of which epoch."""
