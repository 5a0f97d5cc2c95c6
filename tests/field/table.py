"""The table of findings, with their smallest cases, that docs/accuracy.md sums up."""

from textwrap import shorten

from releases import BY_NAME, successor


def table(reports):
    """From the reports of passed tests. A finding stands once, with the last release that has it."""
    properties = [pair for report in reports for pair in report.user_properties]
    subjects = dict(value for name, value in properties if name == "subjects")
    findings = [value for name, value in properties if name == "finding"]
    lines = ["| release | sampler | finding | smallest case | gone in |", "| --- | --- | --- | --- | --- |"]
    for requirement in filter(subjects.__contains__, BY_NAME):
        release, own = requirement.replace("==", " "), [each for each in findings if each[0] == requirement]
        is_last = not successor(BY_NAME[requirement])
        for _, subject, invariant, case, fixed_in in own:
            if fixed_in or is_last:
                gone = fixed_in.partition("==")[2] if fixed_in else ""
                lines.append(f"| {release} | {subject} | `{invariant}` | {_shown(case)} | {gone} |")
        if is_last and (
            clean := [name for name in subjects[requirement] if all(name != each[1] for each in own)]
        ):
            lines.append(f"| {release} | {', '.join(clean)} | none | | |")
    return lines if subjects else []


def _shown(case):
    operations = [name for name, _ in case.get("operations", ())]
    usual = [("drop_last", False), ("replacement", False), ("seed", 1), ("inner", "in order")]
    values = " ".join(
        f"{k}={shorten(str(v), 30, placeholder=' ...]')}"
        for k, v in case.items()
        if k != "operations" and (k, v) not in usual
    )
    return values + (f", then {', '.join(operations)}" if operations else "")
