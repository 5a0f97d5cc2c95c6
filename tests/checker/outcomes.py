"""Reading a report of one subject."""


def results(report):
    (subject,) = report.subjects
    return {each.invariant: each for each in subject.results}


def failed(report):
    return {name: each.message for name, each in results(report).items() if each.status == "failed"}
