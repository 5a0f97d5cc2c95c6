"""The driver of `audit`: one real configuration, run on every rank."""
