"""Run our own loops over the user's real data, under the recorder, for `check`, `audit` and `pin`."""
