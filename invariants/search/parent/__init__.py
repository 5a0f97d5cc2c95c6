"""The gate's own process plans, schedules and collects, and never calls a sampler."""
