"""Run `samplercheck audit`, from its arguments to its reports."""

import math
import time
from argparse import Namespace
from dataclasses import replace

from ..errors import CannotCheck
from ..loops.audit.auditing import Audit, audited
from ..loops.audit.inputs import assignments
from ..loops.audit.judging import invariants_of
from ..loops.audit.limits import refuse_above_limit
from ..reports import terminal
from ..reports.assembly import notes_on_left_out, subject_report
from ..reports.audit_figures import figures_of
from ..reports.audit_words import as_lines, note_on_remainders
from ..reports.model import Report
from ..reports.results import SubjectReport
from ..reports.text import visible
from ..search.parent.gate import known_findings
from .choosing import chosen_targets, settings_of
from .delivery import deliver, report_files

ANY_MEMORY = 10**9  # MB
UNSEEN_FIGURES = {
    "index": (),
    "content": ("order_correlation",),
    "count": ("lost", "repeated", "order_correlation", "same_batch_again"),
}


def audit(arguments: Namespace) -> int:
    refuse_above_limit("--epochs", "--epochs", arguments.epochs)
    # The project's report files, its choice of invariants and its limits are those of `check`.
    texts, files = assignments(arguments.set), report_files({}, arguments)
    settings = settings_of(arguments)
    settings = replace(settings, only=arguments.only and settings.only, processes=False)
    timeout, max_memory = arguments.timeout or math.inf, arguments.max_memory or ANY_MEMORY
    limits = replace(settings, timeout=timeout, max_memory=max_memory)
    targets, began = chosen_targets(arguments), time.monotonic()
    asked, parts = invariants_of(settings.only), []
    try:
        with terminal.progress() as watch:
            for target in targets:
                known = known_findings(target.subject)
                done = audited(target.subject, texts, arguments.epochs, asked, settings, limits, watch)
                parts.append((_subject_report(target.name, done, known), done.trace, done.batch_size))
    except MemoryError:
        raise CannotCheck(
            "this machine has too little memory to count the rows, at 12 bytes for each"
        ) from None
    subjects = [subject for subject, *_ in parts]
    seconds = time.monotonic() - began
    report = Report(subjects, settings.seed, seconds, notes_on_left_out(targets), settings.fail_on)
    for subject in subjects:
        if subject.figures:
            print(visible("\n".join([f"{subject.name}, in its first epoch", *as_lines(subject.figures), ""])))

    def page(_: Report) -> str:
        from ..reports.audit_page import as_html  # only this needs jinja2

        return as_html(parts, texts)

    return deliver(report, settings, files, arguments.verbose, page)


def _subject_report(name: str, done: Audit, known: dict[str, str]) -> SubjectReport:
    figures = figures_of(done.trace, done.batch_size) if done.trace else None
    if figures:
        figures |= dict.fromkeys(UNSEEN_FIGURES[done.known_by])
    subject = replace(subject_report(name, done.collected, known), figures=figures, never_varied=[])
    if not done.is_of_real_data and (note := note_on_remainders(subject)):
        subject.notes.append(note)
    return subject
