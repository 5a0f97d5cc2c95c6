"""Make the contract for an experiment, in which a scenario or the survey has settled one term."""

from dataclasses import replace

from .terms import Contract, Term

USUAL = Contract()  # every term is at its default


def of_order(order: str) -> Contract:
    return Contract(order=Term(order, "observed"))


def with_any_tail(contract: Contract) -> Contract:
    return replace(contract, coverage=Term("rounded"))


def with_sources_by_chance(contract: Contract) -> Contract:
    return replace(contract, shares=Term("by chance", "observed", "other seeds pick other sources"))


def with_drop_last(contract: Contract) -> Contract:
    return replace(contract, equal_steps=Term(True, "assumed", "it is given drop_last"))
