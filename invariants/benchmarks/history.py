"""Measure a range of commits, and build asv's site from the results."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import CannotCheck
from ..stored.files import write_atomically
from .figures import HASH_LENGTH, read_figures, result_files
from .progress import progress
from .running import AsvRun, AsvRunner, OnLine
from .suite import Tree


@dataclass
class Dashboard:
    folder: Path
    measured: int = 0
    known: int = 0
    failed: dict[str, str] = field(default_factory=dict)  # the cause, by commit
    left_out: dict[str, str] = field(default_factory=dict)  # older than the suite, which cannot run on them


class _Store:
    """This keeps asv's folder of results, and a note of the commits that were measured only in part."""

    def __init__(self, runner: AsvRunner) -> None:
        self.runner, self.folder = runner, runner.suite.output("results_dir", runner.small)
        self._note = self.folder / "partly-measured.txt"  # asv would take a .json file for a result
        text = self._note.read_bytes() if self._note.exists() else b"{}"
        try:
            self._patterns: dict[str, list[str]] = json.loads(text)
        except ValueError as error:
            problem = f"{self._note} is damaged ({error}); delete its folder to start afresh"
            raise CannotCheck(problem) from None

    def has(self, commit: str) -> bool:
        """Say whether the commit has results for every benchmark that is asked for."""
        if not result_files(self.folder, commit):
            return False
        wanted = set(self.runner.patterns)
        return commit not in self._patterns or (bool(wanted) and wanted <= set(self._patterns[commit]))

    def measure(self, commit: str, on_line: OnLine) -> tuple[AsvRun, bool]:
        """Measure a commit. Also return whether it is older than the suite, which does not run on it."""
        earlier = result_files(self.folder, commit)
        with self._workplace(commit) as (tree, scratch):
            for file in earlier:
                self._copy(file, self.folder, scratch)
            run = self.runner.measure(tree, scratch, on_line)
            ran = earlier or any(figure.value is not None for figure in read_figures(scratch).values())
            if tree.borrowed and not ran:
                return run, True
            if results := result_files(scratch):
                self._note_patterns(commit, afresh=not earlier)
                # The results go last, since they mark the commit as measured.
                for file in [*scratch.glob("benchmarks.json"), *scratch.glob("*/machine.json"), *results]:
                    self._copy(file, scratch, self.folder)
        return run, False

    def list_benchmarks_of(self, commit: str) -> None:
        """Make the site list this commit's benchmarks, and not those of the one measured last."""
        with self._workplace(commit) as (tree, scratch):
            if replace(self.runner, patterns=["just-discover"]).measure(tree, scratch).succeeded:
                self._copy(scratch / "benchmarks.json", scratch, self.folder)

    @contextmanager
    def _workplace(self, commit: str) -> Iterator[tuple[Tree, Path]]:
        """Check out a commit beside a scratch folder, so that Ctrl-C leaves no half-written result."""
        suite = self.runner.suite
        with suite.checked_out(commit, commit, suite.working_tree) as tree, TemporaryDirectory() as scratch:
            yield tree, Path(scratch)

    def _note_patterns(self, commit: str, afresh: bool) -> None:
        done = self._patterns.pop(commit, [])
        if self.runner.patterns:
            self._patterns[commit] = [*([] if afresh else done), *self.runner.patterns]
        write_atomically(self._note, json.dumps(self._patterns))

    @staticmethod
    def _copy(file: Path, source: Path, destination: Path) -> None:
        write_atomically(destination / file.relative_to(source), file.read_text("utf-8"))


def publish(runner: AsvRunner, commit_range: str) -> Dashboard:
    repository, store = runner.suite.repository, _Store(runner)
    site = Dashboard(runner.suite.output("html_dir", runner.small))
    commits, history = repository.history(commit_range), repository.history("HEAD")
    if not commits:
        raise CannotCheck(
            f"there is no commit in {commit_range}; the older end comes first, as in HEAD~5..HEAD"
        )
    if outside := set(commits) - set(history):
        raise CannotCheck(
            f"the site shows the history of HEAD, and {min(outside)[:HASH_LENGTH]} is not in it"
        )
    _prepare(site.folder, store.folder)
    new = [commit for commit in commits if not store.has(commit)]
    site.known = len(commits) - len(new)
    with progress(len(new) + 1) as step:
        for commit in new:
            run, too_old = store.measure(commit, step(f"measuring {commit[:HASH_LENGTH]}"))
            site.measured += store.has(commit)
            if not run.succeeded:
                (site.left_out if too_old else site.failed)[commit[:HASH_LENGTH]] = run.cause
        if not any(result_files(store.folder, commit) for commit in commits):
            cause = list((site.left_out | site.failed).values())[-1:]
            raise CannotCheck("\n".join([f"no commit in {commit_range} could be measured", *cause]))
        step("building the site")
        newest = next(commit for commit in reversed(history) if result_files(store.folder, commit))
        if new[-1:] != [newest]:
            store.list_benchmarks_of(newest)
        with TemporaryDirectory(dir=site.folder.parent) as scratch:
            if not (run := runner.publish(store.folder, Path(scratch, "site"))).succeeded:
                raise CannotCheck(f"asv could not build the site from {store.folder}\n{run.cause}")
            if site.folder.exists():
                site.folder.rename(Path(scratch, "old"))
            Path(scratch, "site").rename(site.folder)
    return site


def _prepare(site: Path, results: Path) -> None:
    if site.is_file() or (any(site.glob("*")) and not (site / "asv.js").exists()):
        raise CannotCheck(
            f"{site} is not a site of asv's, and would be replaced; set html_dir to another folder"
        )
    if results.is_relative_to(site):
        raise CannotCheck(
            f"the results would be lost each time {site} is replaced; keep results_dir out of it"
        )
    for folder in (site.parent, results.parent):
        if folder.name == ".asv" and not (folder / ".gitignore").exists() and not results.exists():
            write_atomically(folder / ".gitignore", "*\n")
        folder.mkdir(parents=True, exist_ok=True)
