"""`mixing` needs the labels of a whole real epoch, so generated cases only list it."""

from ..judges.mixing import mixing
from ..probe.probe import Probe
from .needs import NEEDS_REAL_DATA, real_data
from .registry import judged_by


@judged_by(mixing, needs=real_data)
def steady_mix(probe: Probe) -> None:
    probe.skip(NEEDS_REAL_DATA)
