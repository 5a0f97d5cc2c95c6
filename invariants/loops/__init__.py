"""Our own loops over the user's real data, for `check`, `audit` and `pin`. They run under the recorder."""
