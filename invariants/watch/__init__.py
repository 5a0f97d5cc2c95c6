"""`watch`: record what a real training run is fed, and hand it to the judges."""
