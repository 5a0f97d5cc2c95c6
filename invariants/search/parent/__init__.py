"""The gate's own process: it plans, schedules and collects, and never calls a sampler."""
