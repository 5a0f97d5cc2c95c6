"""What was delivered, as plain data: which rows reached which rank, in which step of which epoch."""
