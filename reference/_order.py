"""The order of an epoch is a pure function of the size, the seed, the epoch and a position."""

from collections.abc import Callable, Iterator
from hashlib import shake_256

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.uint64]
# Stored states rely on the order, so these two numbers and all of `_shuffled` must never change.
ROUNDS, LARGEST_SORTED = 8, 8192
PER_BLOCK = 6144  # enough to hide numpy's cost per call, too few to show in memory


def indices_at(positions: range, size: int, seed: int | None, epoch: int) -> Iterator[Indices]:
    """Yield the indices at these positions, in blocks. With no seed, the order is not shuffled."""
    order = np.asarray if seed is None else _shuffled(size, seed, epoch)
    for done in range(0, len(positions), PER_BLOCK):
        count = min(PER_BLOCK, len(positions) - done)
        block = np.arange(count, dtype=np.uint64) * positions.step + positions[done]
        # Only the last position can be padding. numpy 1 would take the remainder in floats.
        block[-1] = int(block[-1]) % size
        yield order(block)


def _shuffled(n: int, seed: int, epoch: int) -> Callable[[Indices], Indices]:
    """Return a permutation of range(n) as a function of positions. No release of numpy can change it."""
    secret = shake_256(f"{n} {seed} {epoch}".encode())
    if n <= LARGEST_SORTED:  # a small Feistel network is not uniform
        order = np.frombuffer(secret.digest(8 * n), "<u8").argsort(kind="stable").astype(np.uint64)
        return order.__getitem__  # numpy 1's `take` refuses unsigned positions
    keys = list(zip(*np.frombuffer(secret.digest(16 * ROUNDS), "<u8").reshape(2, -1), strict=True))
    # A Feistel network over a grid that is barely larger than n, so that few values land outside.
    bits = n.bit_length() // 2
    height = -(-n >> bits)

    def permute(low: Indices) -> Indices:
        # In place, since a new array for each operation would cost more than the work.
        high, noise = low >> bits, np.empty_like(low)
        low &= (1 << bits) - 1
        for turn, (factor, offset) in enumerate(keys):
            np.multiply(low if turn % 2 else high, factor, out=noise)
            noise += offset
            noise *= noise
            if turn % 2:
                noise >>= 16  # its lowest bits are poorly mixed
                high += noise
                np.floor_divide(high, height, out=noise)  # numpy's % is several times slower
                noise *= height
                high -= noise
            else:
                noise >>= 64 - bits
                low ^= noise
        high <<= bits
        low |= high
        if (outside := np.flatnonzero(low >= n)).size:
            low[outside] = permute(low[outside])  # walking the cycle keeps it a permutation
        return low

    return permute
