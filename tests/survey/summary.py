"""Outcomes against their labels, as a table and as counts."""

from excluded import EXCLUDED
from labels import FALSE, TRUE

HEADER = "| package | class | exit | seconds | failed | against the labels |\n" + "| --- " * 6 + "|"


def compared(outcome):
    true, false = TRUE.get(outcome.target, {}), FALSE.get(outcome.target, {})
    return {
        "true": [each for each in outcome.failed if each in true],
        "false": [each for each in outcome.failed if each in false],
        "open": list(outcome.undecided),
        "unlabelled": [each for each in outcome.failed if each not in true | false],
        "missed": [each for each in true if each not in outcome.failed],
        "no longer false": [
            each for each in false if outcome.is_checked and each not in (*outcome.failed, *outcome.undecided)
        ],
    }


def row(package, outcome):
    verdict = "; ".join(f"{kind}: {' '.join(found)}" for kind, found in compared(outcome).items() if found)
    name, failed = outcome.target.partition(":")[2], " ".join(outcome.failed)
    return f"| {package.name} | {name} | {outcome.status} | {outcome.seconds:.0f} | {failed} | {verdict} |"


def counts(rows):
    """Of (package, outcome) pairs."""
    outcomes = [outcome for _, outcome in rows]

    def having(kind):
        return sum(bool(compared(each)[kind]) for each in outcomes)

    return (
        f"classes: {len(rows)}, packages: {len({package.name for package, _ in rows})}, "
        f"checked: {sum(outcome.is_checked for outcome in outcomes)}, "
        f"given a real call: {sum(bool(package.call) for package, _ in rows)}, "
        f"with a false finding: {having('false')}, with an unlabelled finding: {having('unlabelled')}, "
        f"with an open question: {having('open')}, "
        f"with a true finding missed: {having('missed')}"
    )


def exclusions():
    sizes = {reason: len(" ".join(classes.values()).split()) for reason, classes in EXCLUDED.items()}
    lines = [f"{size:4} {reason}" for reason, size in sizes.items()]
    return "\n".join([f"Left out by the rule: {sum(sizes.values())}", *lines])


def agrees(outcome):
    differences = compared(outcome)
    return not (differences["unlabelled"] or differences["missed"])
