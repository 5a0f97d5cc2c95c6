"""Note what a run says of its loaders before their passes: where each was built, and what `len` gave."""

from typing import Any

from ..trace.plain import attributes
from . import sites
from .datasets import number_of
from .guards import guarded

MOST_KNOWN = 1024  # objects of which a site or a length is remembered
_sites: dict[int, sites.CallPlace] = {}  # of loaders, their datasets and their samplers, by their numbers
_lengths: dict[int, int] = {}  # what the run's own call of len() last gave for each
# For each place where the user builds a loader: the number of its dataset, or None once that has been read.
_unread: dict[sites.CallPlace, int | None] = {}


def _remember(table: dict[int, Any], owner: Any, value: Any) -> None:
    if len(table) >= MOST_KNOWN:
        del table[next(iter(table))]
    table[number_of(owner)] = value


@guarded
def note_length(owner: Any, length: int) -> None:
    _remember(_lengths, owner, length)


@guarded
def note_attribute(loader: Any, name: str, value: Any) -> None:
    """Note what a loader is built from.

    A loader that a framework builds is named after the user's loader that it replaces.
    """
    if name == "dataset":
        here, inner = sites.site(), attributes(value).get("dataset")
        known = [_sites.get(number_of(data)) for data in (value, inner) if data is not None]
        if (earlier := next(filter(None, known), None)) and not here.is_users:
            here = earlier._replace(is_users=False)
        if here.is_users and len(_unread) < MOST_KNOWN:
            _unread.setdefault(here, number_of(value))
        _remember(_sites, loader, here)
        _remember(_sites, value, here)
    elif value is not None and (site := _sites.get(number_of(loader))) and site.is_users:
        _remember(_sites, value, site)


def note_read(site: sites.CallPlace, dataset: Any) -> None:
    number = number_of(dataset)
    _unread.update({other: None for other, own in _unread.items() if other == site or own == number})


def unread_line() -> str | None:
    """Give the line of a loader that the user has built over a dataset which nothing has read so far."""
    return next((site.line for site, dataset in _unread.items() if dataset is not None), None)


def site_of(loader: Any, parts: list[Any]) -> sites.CallPlace:
    found = [site for part in (loader, *parts) if (site := _sites.get(number_of(part)))]
    return next((site for site in found if site.is_users), found[0] if found else sites.site())


def told_length(number: int) -> int | None:
    return _lengths.get(number)
