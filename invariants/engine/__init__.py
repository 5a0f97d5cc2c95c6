"""Running the invariants: isolating, searching, judging and shrinking."""
