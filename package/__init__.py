"""samplercheck checks whatever feeds model training."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any, TypeVar

__all__ = ["watched"]

Feed = TypeVar("Feed", bound=Iterable[Any])


def watched(feed: Feed) -> Feed:
    """Lets `samplercheck watch` record a feed that is no DataLoader. Otherwise it gives the feed back."""
    if "_samplercheck" not in sys.modules:
        return feed
    recorded: Feed = import_module("_samplercheck.recorder.iterables").recorded(feed)
    return recorded
