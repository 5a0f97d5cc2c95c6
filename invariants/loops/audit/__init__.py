"""This package drives `audit`, which runs one real configuration on every rank."""
