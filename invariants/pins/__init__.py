"""Pins: what a subject yielded and saved at one commit, for later commits to be held to."""
