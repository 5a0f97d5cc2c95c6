"""Find other masks that a sampler accepts, for the scenarios that move its mask."""

from ..probe.probe import Probe, once_a_case
from ..probe.record import Crash
from ..runtime.passes import rows_of
from ..runtime.refusals import Refused


@once_a_case
def other_masks(probe: Probe) -> list[slice]:
    """List ranges, other than its own, that a new sampler accepts and can make a pass over."""
    case, found = probe.case, []
    if case.n is None or case.n < 2 or not probe.setup.has_mask:
        return []
    start, stop, _ = (case.mask or slice(None)).indices(case.n)
    middle = (start + stop) // 2
    for low, high in dict.fromkeys([(middle, stop), (start, middle), (0, case.n), (start + 1, stop)]):
        mask = slice(low, high)
        if low >= high or (low, high) == (start, stop) or not case.but(mask=mask).ranges:
            continue
        sampler = probe.scratch().build()
        try:
            if sampler.try_mask(mask).value is not None:
                continue
            sampler.validate()
            rows = rows_of(sampler.full_pass().value)
        except (Refused, Crash):
            continue
        # One that takes no mask may only have inherited the attribute, and never read it.
        if not probe.binding.own_parameters("mask") and not all(row in range(low, high) for row in rows):
            return []
        found += [mask] if rows else []
    return found
