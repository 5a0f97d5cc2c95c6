"""Compare a report with the verdict that was expected, and count the outcomes."""

from collections import Counter

# The least share of healthy runs that must exit 0, and of faults that must be named.
TARGET_SHARE = 0.9


def invariants_with(status, report):
    results = (result for subject in report["subjects"] for result in subject["results"])
    return sorted({result["invariant"] for result in results if result["status"] == status})


def outcome(script, faulty, report):
    if report is None or report["errors"]:
        return "error"
    failed = invariants_with("failed", report)
    if not faulty:
        return "accused" if failed else "clean" if report["exit_status"] == 0 else "open"
    expected = set(script.fault.named_by)
    if expected.intersection(failed):
        return "named"
    if failed:
        return "misnamed"
    if invariants_with("undecided", report):
        return "open"
    return "passed" if expected.intersection(invariants_with("passed", report)) else "unseen"


def row(script, faulty, report):
    details = [
        f"{status}: {', '.join(invariants)}"
        for status in ("failed", "undecided")
        if report and (invariants := invariants_with(status, report))
    ]
    run = script.fault.what if faulty else "healthy"
    return f"{script.name:<22} {run:<46} {outcome(script, faulty, report):<9} {'; '.join(details)}".rstrip()


def score(healthy, faults):
    return "\n".join(
        f"{len(outcomes)} {kind}: " + ", ".join(f"{n} {name}" for name, n in Counter(outcomes).most_common())
        for kind, outcomes in (("healthy runs", healthy), ("faults", faults))
        if outcomes
    )


def meets_targets(healthy, faults):
    return (
        "accused" not in healthy
        and "passed" not in faults
        and healthy.count("clean") >= TARGET_SHARE * len(healthy)
        and faults.count("named") >= TARGET_SHARE * len(faults)
    )
