"""A worker is a forked process that surveys, searches, judges and shrinks."""
