"""Run the commands of `samplercheck bench`. Each returns its exit status."""

import os
import shlex
from argparse import Namespace
from pathlib import Path

from ..errors import CannotCheck
from ..judges.wording import plural
from ..reports.text import visible
from ..stored.files import write_atomically
from . import comparing, history, scaffold, tables
from .hook import is_small
from .repository import Repository
from .running import AsvRunner
from .suite import CONFIG, Suite


def init_command(arguments: Namespace) -> int:
    files, notes = scaffold.write(Repository.around(Path.cwd()), Path.cwd(), arguments.targets)
    wrote = f"wrote {', '.join(sorted(map(os.path.relpath, files)))}"
    print(visible("\n".join([*notes, wrote, "run it with: samplercheck bench compare HEAD"])))
    return 0


def compare_command(arguments: Namespace) -> int:
    markdown = None if arguments.markdown is None else Path(arguments.markdown)
    if markdown and (markdown.is_dir() or any(parent.is_file() for parent in markdown.parents)):
        raise CannotCheck(f"the table cannot be written to {markdown}: give the name of a file in a folder")
    limits = {"bytes": arguments.max_memory}
    if arguments.max_time is not None:
        limits["seconds"] = arguments.max_time
    comparison = comparing.compare(_runner(arguments), arguments.base, arguments.head, limits)
    print(tables.as_text(comparison), flush=True)
    if markdown:
        try:
            write_atomically(markdown, tables.as_markdown(comparison))
        except OSError as error:
            raise CannotCheck(f"the table cannot be written to {markdown}: {error.strerror}") from None
    return int(any(change.fails for change in comparison.changes))


def site_command(arguments: Namespace) -> int:
    try:
        site = history.publish(_runner(arguments, arguments.machine), arguments.range)
    except OSError as error:
        raise CannotCheck(f"the site cannot be built: {error}") from None
    lines = [f"Benchmarks failed on {commit}: {cause}" for commit, cause in site.failed.items()]
    if site.left_out:
        commits, cause = plural(len(site.left_out), "commit"), list(site.left_out.values())[-1]
        lines += [f"Left out {commits} from before the suite, on which it does not run: {cause}"]
    lines += [f"Measured {plural(site.measured, 'commit')}; {site.known:,} had results already."]
    folder = shlex.quote(os.path.relpath(site.folder))
    lines += [f"To see the site: python3 -m http.server --bind 127.0.0.1 --directory {folder}"]
    print(visible("\n".join(lines)))
    return int(bool(site.failed))


def _runner(arguments: Namespace, machine: str | None = None) -> AsvRunner:
    if not (suite := Suite.nearest(Repository.around(Path.cwd()), Path.cwd())):
        raise CannotCheck(
            f"there is no {CONFIG} here; write one with: samplercheck bench init mylib:MySampler"
        )
    return AsvRunner(suite, arguments.small or is_small(), arguments.bench or (), machine)
