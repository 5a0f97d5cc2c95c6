"""A forked process: it surveys, searches, judges and shrinks."""
