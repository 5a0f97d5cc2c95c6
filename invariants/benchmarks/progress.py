"""Show progress: as a bar on a terminal, and as a line for each step in a log."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ..reports.text import visible
from .running import OnLine

Step = Callable[[str], OnLine]  # begins a run of asv, under a description


@contextmanager
def progress(steps: int) -> Iterator[Step]:
    console = Console(stderr=True, soft_wrap=True, highlight=False, markup=False, emoji=False)
    columns = BarColumn(20), TaskProgressColumn(), TimeElapsedColumn()
    text = TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, text, console=console, transient=True, disable=not console.is_interactive)
    task, done = bar.add_task("", total=steps), -1

    def step(description: str) -> OnLine:
        nonlocal done
        done += 1
        bar.update(task, completed=done, description=visible(description))
        if not console.is_interactive:
            console.print(f"[{done + 1}/{steps}] {visible(description)}")
        return on_line

    def on_line(line: str) -> None:
        if percent := re.match(r"\[ *(\d+\.\d+)%\]", line):
            bar.update(task, completed=done + min(float(percent[1]), 99) / 100)

    if not console.is_interactive:
        yield step
        return
    with bar:
        yield step
