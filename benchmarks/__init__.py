"""The benchmark commands. `benchmarks/run` sets up an environment and starts them."""
