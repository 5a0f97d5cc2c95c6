"""This package holds what users keep from one commit to the next: saved cases and pins."""
