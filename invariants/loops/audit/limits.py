"""Refuse a run that is too large for an audit. Each limit is above what real runs bring."""

from ...errors import CannotCheck

MOST = {
    "n": 2_000_000_000,  # a row is kept in 32 bits
    "num_samples": 2_000_000_000,
    "world_size": 131_072,
    "num_workers": 1024,
    "--epochs": 100_000,
}
MOST_ROWS, MOST_PASSES = 10**10, 2_000_000  # over all epochs


def refuse_above_limit(name: str, role: str, value: object) -> None:
    if role in MOST and isinstance(value, int) and value > MOST[role]:
        raise CannotCheck(f"{name} is {value:,}, and an audit takes up to {MOST[role]:,}")


def refuse_long_run(n_rows: int, world_size: int, epochs: int) -> None:
    refuse_above_limit("the number of rows", "n", n_rows)
    for size, most, what in ((n_rows, MOST_ROWS, "rows"), (world_size, MOST_PASSES, "ranks")):
        if size * epochs > most:
            raise CannotCheck(
                f"--epochs {epochs:,} of {size:,} {what} is too much: an audit takes up to {most // size:,} "
                "epochs of those"
            )
