"""`samplercheck audit`, from its arguments to its reports."""

import math
from argparse import Namespace
from dataclasses import replace

from ..errors import CannotCheck
from ..loops.audit.inputs import assignments
from ..loops.audit.limits import refuse_above_limit
from ..reports import terminal
from ..reports.audit_words import as_lines
from ..reports.text import visible
from ..stored.files import write_atomically
from .auditing import audited
from .commands import prepared
from .delivery import deliver

ANY_MEMORY = 10**9  # MB


def audit(arguments: Namespace) -> int:
    refuse_above_limit("--epochs", "--epochs", arguments.epochs)
    texts = assignments(arguments.set)
    targets, settings, files = prepared(arguments)
    # The project's limits, its choice of invariants and its report files are those of `check`.
    settings = replace(settings, only=arguments.only and settings.only, processes=False)
    limits = replace(
        settings, timeout=arguments.timeout or math.inf, max_memory=arguments.max_memory or ANY_MEMORY
    )
    try:
        with terminal.progress() as watch:
            audits = [audited(target, texts, arguments.epochs, settings, limits, watch) for target in targets]
    except MemoryError:
        raise CannotCheck(
            "this machine has too little memory to count the rows, at 12 bytes for each"
        ) from None
    subjects = [audit.report.subjects[0] for audit in audits]
    report = replace(
        audits[0].report, subjects=subjects, seconds=sum(audit.report.seconds for audit in audits)
    )
    for subject in subjects:
        if subject.figures:
            print(visible("\n".join([f"{subject.name}, in its first epoch", *as_lines(subject.figures), ""])))
    status = deliver(report, settings, {"json": files["json"]} if arguments.json else {}, arguments.verbose)
    if arguments.html:
        from ..reports.audit_page import as_html  # only this needs jinja2

        try:
            write_atomically(
                files["html"],
                as_html(
                    [(audit.report.subjects[0], audit.trace, audit.batch_size) for audit in audits], texts
                ),
            )
        except OSError as error:
            raise CannotCheck(f"the page cannot be written to {files['html']}: {error.strerror}") from None
    return status
