"""Note what a run says of its loaders before their passes: where each was built, and what `len` gave."""

from typing import Any

from ..trace.plain import attributes
from . import sites
from .datasets import number_of
from .guards import guarded

MOST_KNOWN = 1024  # objects of which a site or a length is remembered
_sites: dict[int, sites.CallPlace] = {}  # of loaders, their datasets and their samplers, by their numbers
_lengths: dict[int, int] = {}  # what the run's own call of len() last gave for each
_is_read: dict[sites.CallPlace, bool] = {}  # for each place where the user builds a loader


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
        if here.is_users and len(_is_read) < MOST_KNOWN:
            _is_read.setdefault(here, False)
        _remember(_sites, loader, here)
        _remember(_sites, value, here)
    elif value is not None and (site := _sites.get(number_of(loader))) and site.is_users:
        _remember(_sites, value, site)


def note_read(site: sites.CallPlace) -> str | None:
    """Note that a loader is read, and give the line of one that the user has built and not read so far."""
    if site in _is_read:
        _is_read[site] = True
    return next((other.line for other, is_read in _is_read.items() if not is_read), None)


def site_of(loader: Any, parts: list[Any]) -> sites.CallPlace:
    found = [site for part in (loader, *parts) if (site := _sites.get(number_of(part)))]
    return next((site for site in found if site.is_users), found[0] if found else sites.site())


def told_length(number: int) -> int | None:
    return _lengths.get(number)
