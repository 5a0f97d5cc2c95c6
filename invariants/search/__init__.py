"""Run the invariants: `parent` plans and collects, and each forked `worker` searches."""
