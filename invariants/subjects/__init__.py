"""Loads what the user names as a subject, holds its promises, and binds its parameters to roles."""
