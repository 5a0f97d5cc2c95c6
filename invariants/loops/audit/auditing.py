"""Audit one subject: survey it on small cases, run every rank of the real case, and judge them."""

import math
from dataclasses import dataclass, replace
from typing import Any

from ...config.settings import Settings
from ...contract.loops import epochs_to_settle_tail
from ...errors import CannotCheck
from ...scenarios.registry import Invariant
from ...search.parent.collected import Collected
from ...search.parent.gate import Watch, first_look
from ...subjects.advice import Unfilled
from ...subjects.binding import Binding, bind
from ...subjects.declaration import Subject
from ...trace.model import KnownBy, Trace
from ..examination import Examination
from ..pipeline import Layout
from .judging import judged
from .ranks import Ranks
from .run import for_survey, run_of, values_for

SECONDS_IN_A_SCRIPT = 86_400  # that a script waits for a pass, where the audit had no limit
UNSURVEYED = "it was not tried on small cases first, so nothing was inferred"


@dataclass(frozen=True)
class Audit:
    collected: Collected
    trace: Trace | None  # None where some rank did not reach its end
    batch_size: int | None = None  # in which single rows are cut
    known_by: KnownBy = "index"
    is_of_real_data: bool = False


def audited(
    subject: Subject,
    texts: dict[str, str],
    n_epochs: int,
    asked: list[Invariant],
    usual: Settings,
    limits: Settings,
    watch: Watch,
) -> Audit:
    """Audit one subject. The survey keeps the `usual` limits, which are made for small cases."""
    values = values_for(subject, texts)
    small, can_survey = for_survey(subject, values)
    try:
        binding = bind(small)
    except Unfilled as error:
        names = ", ".join(error.parameters)
        raise CannotCheck(f"no role fills {names}; give each with --set NAME=VALUE") from None
    examination, survey = _examination(binding, values, n_epochs, asked, limits), None
    if can_survey or examination.may_hold_data:
        plan = first_look(examination, usual, watch if examination.may_hold_data else lambda _: None)
        if plan.examined or (plan.error and plan.reading):
            plan.asked = asked
            trace, known_by = (plan.examined and plan.examined.audited) or (None, "count")
            return Audit(plan, trace, None, known_by, is_of_real_data=True)
        binding, survey = plan.binding if plan.survey else binding, plan.survey
    ranks = Ranks(run_of(binding, subject, values, n_epochs), survey, limits).finished(watch)
    if ranks.failure and (listed := ranks.run.with_lists()):
        ranks = Ranks(listed, survey, limits).finished(watch)
    run, trace = ranks.run, ranks.trace()
    if trace and (n_needed := epochs_to_settle_tail(run.case, trace)) > run.epochs:
        note = f"its tail had the same rows in {run.epochs} epochs, so {n_needed} were run"
        run = replace(run, epochs=n_needed, notes=[*run.notes, note])
        ranks = Ranks(run, survey, limits).finished(watch)
        trace = ranks.trace()
    timeout = limits.timeout if math.isfinite(limits.timeout) else SECONDS_IN_A_SCRIPT
    collected = Collected(run.case.binding, asked, replace(limits, timeout=timeout))
    collected.survey, collected.notes = survey, [*run.notes, *([] if survey else [UNSURVEYED])]
    collected.add_examined(judged(ranks, trace, asked))
    return Audit(collected, trace, run.batch_size)


def _examination(
    binding: Binding, values: dict[str, Any], n_epochs: int, asked: list[Invariant], limits: Settings
) -> Examination:
    """Give the examination that is made if the subject's items turn out to carry no index."""
    keys = {parameter.name: parameter.key or parameter.name for parameter in binding.everywhere}
    given = {keys.get(name, name): value for name, value in values.items()}
    layout = replace(Layout(seed=0), **{key: given[key] for key in vars(Layout()) if key in given})
    ids = frozenset(invariant.id for invariant in asked)
    return Examination(binding, ids, limits, own=(layout, n_epochs), set_values=given)
