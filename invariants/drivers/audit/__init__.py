"""One real configuration: what a run will see, and whether the invariants of one pass hold in it."""
