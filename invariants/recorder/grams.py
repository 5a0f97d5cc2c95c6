"""Fingerprint n-grams, by which a part of a row is recognised in another row."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..trace import layout
from ..trace.fingerprints import mixed, multipliers
from .contents import SHIFT, Fingerprints

GRAM = 12  # tokens. Natural text seldom repeats so many by chance, and a short document still has some
SPARSE_BITS, DENSE_BITS = 8, 2  # one n-gram in 256 is kept, and one in 4 at the start of a feed
READINGS = 8  # of a series, in one n-gram. They must all differ, as flags, ratings and blank pixels do not
_REAL = ("float16", "float32", "float64")
_CHOOSERS, _OFFSETS = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D], np.uint32), np.arange(GRAM)


def of_tokens(tokens: NDArray[Any], is_dense: bool) -> tuple[Fingerprints, Fingerprints]:
    """Give fingerprints of some of the rows' n-grams and, if they are dense, of those that end a row.

    Content chooses them, so any packing keeps the same.
    """
    width, flat = tokens.shape[1], tokens.astype(np.uint32).ravel()
    # The first four tokens choose an n-gram, so only the chosen ones are hashed whole.
    pairs = flat[:-1] * _CHOOSERS[0] + flat[1:] * _CHOOSERS[1]
    marks = pairs[:-2] * _CHOOSERS[2] + pairs[2:] + _CHOOSERS[1]
    starts = np.flatnonzero(marks < 2 ** (32 - (DENSE_BITS if is_dense else SPARSE_BITS)))
    starts = starts[starts % width <= width - GRAM]
    grams = mixed(flat[starts[:, None] + _OFFSETS] @ multipliers(GRAM)) >> SHIFT
    if not is_dense:
        return grams, grams[:0]
    return grams, grams[starts % width + GRAM == _lengths(tokens)[starts // width]]


def _lengths(tokens: NDArray[Any]) -> NDArray[Any]:
    """Give each row's length without its padding.

    Padding is the token that most rows end with, if some row ends with two of it.
    """
    values, counts = np.unique(tokens[:, -1], return_counts=True)
    is_padding = tokens[:, ::-1] == values[counts.argmax()]
    lengths: NDArray[Any] = tokens.shape[1] - is_padding.argmin(1) * is_padding[:, :2].all(1).any()
    return lengths


def may_be_windows(rows: Any) -> bool:
    """Say whether each row may be a window of a series: real numbers, along one axis or two."""
    is_real = type(rows) is not list and str(rows.dtype).removeprefix("torch.") in _REAL
    return is_real and rows.ndim in (2, 3) and len(rows) > 0 and prod(rows.shape[1:]) > READINGS + 1


def starts_of(windows: Any) -> Any:
    """Give the readings of each window that an anchor may lie in, be they in main memory or on a device."""
    most = 2**layout.PLACE_BITS
    return windows[:, : -(-most // prod(windows.shape[2:]))].reshape(len(windows), -1)[:, :most]


def anchors_of(starts: NDArray[Any]) -> Fingerprints:
    """Give a fingerprint that windows are likely to share where they overlap, with its place in each.

    It is of the two n-grams with the least and the greatest hash, and of their distance.
    """
    with np.errstate(all="ignore"):
        grams = sliding_window_view(starts.astype(np.float32).view(np.uint32), READINGS, 1)
    is_varied = np.diff(np.sort(grams)).all(2)
    hashes = mixed(grams @ multipliers(READINGS))
    least, greatest = np.where(is_varied, ~hashes, 0).argmax(1), np.where(is_varied, hashes, 0).argmax(1)
    rows = np.arange(len(starts))
    both = mixed(mixed(hashes[rows, least] + (greatest - least).astype(np.uint64)) + hashes[rows, greatest])
    bits = np.uint64(layout.PLACE_BITS)
    anchors: Fingerprints = ((both >> (SHIFT + bits)) << bits | least.astype(np.uint64))[least != greatest]
    return anchors
