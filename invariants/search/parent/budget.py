"""Sharing a subject's time among its searches, so that a slow one is done in about a minute on two cores."""

from dataclasses import dataclass

SECONDS_A_SUBJECT = 65  # over all its jobs
SLOWEST, FASTEST = 0.2, 1.6
FACTOR_FOR_A_QUICK_ONE = 3  # its searches end long before their time is up
MOST_FOR_ONE = 0.4  # of the time that is left


@dataclass
class Budget:
    spent: float = 0  # by jobs that have ended, and at most by those that are running
    wanted: float = 0  # by searches that have not begun, at their usual pace

    def begin(self, seconds: float, is_slow: bool) -> tuple[float, float]:
        """The part of its usual `seconds` that a search gets, and the time reserved until it ends."""
        left = SECONDS_A_SUBJECT - self.spent
        share = left / max(1, self.wanted) * (1 if is_slow else FACTOR_FOR_A_QUICK_ONE)
        pace = max(SLOWEST, min(FASTEST, share, MOST_FOR_ONE * left / seconds))
        self.wanted -= seconds
        self.spent += (held := seconds * pace if is_slow else 0)
        return pace, held

    def end(self, seconds: float, held: float) -> None:
        self.spent += seconds - held
