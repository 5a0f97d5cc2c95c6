"""`watch` records what a real training run is fed, and hands it to the judges."""
